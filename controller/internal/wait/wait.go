// Package wait has the two ways in which the controller's loops wait and wake.
package wait

import (
	"context"
	"time"
)

// For sleeps, and says whether the context is still live afterwards.
func For(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

// Signal wakes one listener. Signals that it has not yet taken count as one.
type Signal chan struct{}

// NewSignal makes a Signal.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

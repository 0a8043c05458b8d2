// Package wait is a sleep that Ctrl-C can end.
package wait

import (
	"context"
	"time"
)

// For sleeps until the time is up or the context ends.
func For(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

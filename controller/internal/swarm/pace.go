package swarm

import (
	"context"
	"sync"
	"time"
)

const (
	// paceMemory is how long one slow answer keeps the timeouts long.
	paceMemory = 30 * time.Second
	// longestTimeout bounds a call however slow the Engine has been.
	longestTimeout = time.Minute
)

// pace is how long the Engine has lately taken to answer. A read counts only if answered: one that
// hangs in an election says nothing of how long the next one needs.
type pace struct {
	mu      sync.Mutex
	slowest time.Duration
	at      time.Time
}

func (p *pace) note(took time.Duration, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if took >= p.slowest || now.Sub(p.at) > paceMemory {
		p.slowest, p.at = took, now
	}
}

// Delay is the longest that the Engine has lately taken over a call.
func (c *Client) Delay() time.Duration {
	c.pace.mu.Lock()
	defer c.pace.mu.Unlock()
	return c.pace.slowest
}

// timed bounds a call by its usual timeout, or a longer one on a slow Engine. The lists, whose usual
// timeout is long, find out that it is slow. Call done when the call has ended.
func (c *Client) timed(ctx context.Context, usual time.Duration) (_ context.Context, done func()) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, min(max(usual, 2*c.Delay()), longestTimeout))
	return ctx, func() {
		if ctx.Err() == nil {
			c.pace.note(time.Since(began), time.Now())
		}
		cancel()
	}
}

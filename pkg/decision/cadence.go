package decision

import (
	"slices"
	"time"
)

const (
	// lateness is how far behind its cadence a sample may be and still count.
	lateness = 3 * time.Second
	// slowestSource is the longest time between samples that is taken for a source's pace, and not for an outage.
	slowestSource = time.Minute
)

// cadence follows how often a signal's samples really come. A query that takes 20 s gives one
// every 20 s, whatever the policy asks for, and that is no gap.
type cadence struct {
	asked time.Duration
	gaps  [5]time.Duration // between the latest samples
	next  int
	usual time.Duration // their median, so that a lost sample does not move it

	takenAt time.Time
	// seenAt is the time of the first decision after the latest sample. A sample's own time says
	// when it was taken, which is long before it arrives from a slow source.
	seenAt time.Time
	unseen bool
}

func (c *cadence) sampled(at time.Time) {
	if gap := at.Sub(c.takenAt); !c.takenAt.IsZero() && gap <= slowestSource {
		c.gaps[c.next] = gap
		c.next = (c.next + 1) % len(c.gaps)
		sorted := c.gaps
		slices.Sort(sorted[:])
		c.usual = sorted[len(sorted)/2]
	}
	c.takenAt, c.unseen = at, true
}

func (c *cadence) decided(now time.Time) {
	if c.unseen {
		c.seenAt, c.unseen = now, false
	}
}

// step is the time from one sample to the next. Jitter does not lengthen it.
func (c *cadence) step() time.Duration {
	if c.usual > c.asked+c.asked/4 {
		return c.usual
	}
	return c.asked
}

// patience is the time without a sample from which a source counts as silent.
func (c *cadence) patience() time.Duration { return 2*c.step() + lateness }

func (c *cadence) silent(now time.Time) bool { return now.Sub(c.seenAt) > c.patience() }

// persistence tells a condition that keeps holding from one that comes and goes. The time for which
// it holds adds up, and the time for which it does not is taken off again.
type persistence struct {
	held  time.Duration
	since time.Time // when held last left zero
	at    time.Time
	holds bool
}

// note lets held rise while the condition holds for more than a share of the time. It stops at
// enough and a little more, so that a condition that has ended soon ceases to count.
func (p *persistence) note(now time.Time, holds bool, share float64, enough time.Duration) {
	passed, relief := max(now.Sub(p.at), 0), share/(1-share)
	switch {
	case p.holds:
		p.held = min(p.held+passed, enough+time.Duration(relief*float64(warningLingers)))
	case p.held > 0:
		p.held = max(p.held-time.Duration(relief*float64(passed)), 0)
	}
	if p.held == 0 {
		p.since = now
	}
	p.at, p.holds = now, holds
}

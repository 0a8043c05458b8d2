package history

import (
	"slices"
	"time"
)

// probation is how long a clock must stay ahead before anything is deleted by it.
const probation = time.Hour

// calendar tells the time by which records expire. A deletion cannot be undone, so it is the
// earliest time that any recent look at the clock leads to. Uptime does not jump with the clock.
type calendar struct {
	looks []look
	// vouched is true once the store has had its say. A process that starts under a wrong clock has no other.
	vouched bool
}

type look struct {
	clock  time.Time
	uptime time.Duration
}

func (c *calendar) note(clock time.Time, uptime time.Duration) {
	c.looks = slices.DeleteFunc(c.looks, func(l look) bool { return uptime-l.uptime > probation })
	c.looks = append(c.looks, look{clock.Round(0), uptime})
}

// earliest needs a note before it.
func (c *calendar) earliest(uptime time.Duration) time.Time {
	present := func(l look) time.Time { return l.clock.Add(uptime - l.uptime) }
	return present(slices.MinFunc(c.looks, func(a, b look) int { return present(a).Compare(present(b)) }))
}

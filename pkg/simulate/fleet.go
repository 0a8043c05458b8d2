package simulate

import (
	"slices"
	"time"
)

// Fleet has the time from which each wanted replica runs, oldest first. Times count from any fixed origin.
type Fleet []time.Duration

// Resize adds replicas that run from a time on. It cancels those that are starting before it stops the newest that run.
func (f *Fleet) Resize(count int, runsFrom time.Duration) {
	for len(*f) < count {
		*f = append(*f, runsFrom)
	}
	*f = (*f)[:count]
}

// Running counts the replicas that have started.
func (f Fleet) Running(now time.Duration) int {
	count, _ := slices.BinarySearch(f, now+1)
	return count
}

// Align makes as many run as really did, so that the fleet can take over from a record at any moment.
func (f Fleet) Align(now time.Duration, running int) {
	for i, from := range f {
		if i < running {
			f[i] = min(from, now)
		} else {
			f[i] = max(from, now+1)
		}
	}
}

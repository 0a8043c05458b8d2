package replay

import (
	"slices"
	"time"
)

// fleet is a run's replicas.
type fleet struct {
	startup time.Duration
	// runsFrom has the time from which each wanted replica runs, in Unix nanoseconds and oldest first.
	runsFrom []int64
	// known is true once it has had a count.
	known bool
}

// resize cancels the replicas that are starting before it stops the newest that run.
func (f *fleet) resize(now time.Time, count int) {
	from := now.Add(f.startup).UnixNano()
	if !f.known {
		from, f.known = now.Add(-day).UnixNano(), true // the first ones are past any warm-up
	}
	for len(f.runsFrom) < count {
		f.runsFrom = append(f.runsFrom, from)
	}
	f.runsFrom = f.runsFrom[:count]
}

func (f *fleet) running(now time.Time) int {
	count, _ := slices.BinarySearch(f.runsFrom, now.UnixNano()+1)
	return count
}

// align makes as many run as really did, so that the fleet can take over from the record at any moment.
func (f *fleet) align(now time.Time, running int) {
	for i, from := range f.runsFrom {
		if i < running {
			f.runsFrom[i] = min(from, now.UnixNano())
		} else {
			f.runsFrom[i] = max(from, now.UnixNano()+1)
		}
	}
}

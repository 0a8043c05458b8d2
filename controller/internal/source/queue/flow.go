package queue

import (
	"time"

	"github.com/waggle/waggle/pkg/decision"
)

// RateSpan is the time over which rates are taken.
const RateSpan = 10 * time.Second

// Flow gives a queue's rates from its counts. Its zero value is ready to use.
type Flow struct{ marks []mark }

type mark struct {
	at            time.Time
	entered, held float64
}

// Measure takes how many jobs have entered, from any starting point, and how many of those are still
// held. Whatever entered and is no longer held has been completed.
func (f *Flow) Measure(now time.Time, entered, held float64, into *decision.Work) {
	f.marks = append(f.marks, mark{now, entered, held})
	for len(f.marks) > 2 && now.Sub(f.marks[1].at) >= RateSpan {
		f.marks = f.marks[1:]
	}
	first := f.marks[0]
	if seconds := now.Sub(first.at).Seconds(); seconds > 0 {
		arrived := entered - first.entered
		into.Arriving, into.Completing, into.Rated = max(0, arrived/seconds), max(0, (arrived+first.held-held)/seconds), true
	}
}

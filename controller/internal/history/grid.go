package history

import (
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// grid is the steps of an answer, in Unix seconds, and the tier that it is read from.
type grid struct {
	start, step int64
	length      int
	tier        tier
}

// newGrid depends on the query and the clock alone, so that all controllers make the same one.
func newGrid(q api.Query, now time.Time, finest int64) grid {
	since := nanos(q.Since) / second
	until := max(since, nanos(q.Until)/second)
	for _, t := range tiers() {
		if now.Sub(q.Since) <= t.keep {
			finest = max(finest, t.step)
			break
		}
	}
	step := finest
	for until/step-since/step >= int64(max(q.Limit, 1)) {
		step = coarser(step)
	}
	g := grid{start: since - since%step, step: step, length: int(until/step-since/step) + 1}
	for _, t := range tiers() {
		if step%t.step == 0 {
			g.tier = t
		}
	}
	return g
}

func coarser(step int64) int64 {
	const minute, hour = 60, 3600
	for _, rung := range [...]int64{2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour} {
		if rung > step {
			return rung
		}
	}
	return 2 * step
}

func (g grid) end() int64 { return g.start + g.step*int64(g.length) }

// place gives the step that holds a time, if one does.
func (g grid) place(at int64) (int, bool) {
	return int((at - g.start) / g.step), at >= g.start && at < g.end()
}

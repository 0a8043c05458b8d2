package forecast

import (
	"cmp"
	"slices"
)

const (
	// A window counts if this share of its minutes is known.
	leastKnown = 0.75
	// A saturation of up to this many minutes hid the load that showed when it ended.
	longestHidden = 10
)

// past is one signal's minutes, oldest first.
type past []point

type point struct {
	minute           int64
	mean, peak, each float64
	saturated        bool
}

func pointOf(m Minute) point { return point{numberOf(m.At), m.Mean, m.Peak, m.Each, m.Saturated} }

// uncover gives the minutes in which the replicas were catching up the load that they caught up with.
// Otherwise a step would be learnt as the staircase that the replicas made of it.
func (p past) uncover() {
	for end := range p {
		if p[end].saturated {
			continue
		}
		start := end
		for start > 0 && p[start-1].saturated && p[start-1].minute == p[start].minute-1 {
			start--
		}
		for i := start; i < end && end-start <= longestHidden; i++ {
			p[i].peak = max(p[i].peak, p[end].peak)
			p[i].saturated = false
		}
	}
}

// summary is what a window held.
type summary struct {
	mean, peak, each float64
	saturated        bool
	known            bool
}

func (p past) over(w window) (s summary) {
	first, _ := slices.BinarySearchFunc(p, w.first, func(m point, minute int64) int { return cmp.Compare(m.minute, minute) })
	count := 0.0
	for _, m := range p[first:] {
		if m.minute > w.last {
			break
		}
		count++
		s.mean += m.mean
		s.peak = max(s.peak, m.peak)
		s.each = cmp.Or(m.each, s.each)
		s.saturated = s.saturated || m.saturated
	}
	s.mean /= max(count, 1)
	s.known = count >= leastKnown*float64(w.last-w.first+1)
	return s
}

package policy

import "time"

// Schedule sets other bounds during a recurring window.
type Schedule struct {
	Name     string
	Cron     string        // when a window opens
	Timezone string        // of Cron
	For      time.Duration // elapsed time, whatever the clocks do meanwhile
	// Min and Max are nil where the schedule leaves that bound alone.
	Min, Max *int
}

// Bounds are the fewest and most replicas at some time.
type Bounds struct {
	Min, Max int
	MaxSet   bool // as in Policy
	// MinBy and MaxBy name the schedules that set them. They are empty for the policy's own.
	MinBy, MaxBy string
	// Closed names the schedules that are outside their windows.
	Closed []string
	// Until is the earliest time at which any of this may change, or zero for never.
	Until time.Time
}

// BoundsAt gives the bounds in force, which depend on nothing but the time. It takes some
// microseconds for each schedule, so a caller in a loop keeps the answer up to its Until.
func (p *Policy) BoundsAt(now time.Time) Bounds {
	b := Bounds{Min: p.Min, Max: p.Max, MaxSet: p.MaxSet}
	for _, s := range p.Schedules {
		start := s.Next(now.Add(-s.For))
		if start.IsZero() || start.After(now) {
			b.Closed, b.Until = append(b.Closed, s.Name), earliest(b.Until, start)
			continue
		}
		b.Until = earliest(b.Until, start.Add(s.For))
		if s.Min != nil && (b.MinBy == "" || *s.Min > b.Min) {
			b.Min, b.MinBy = *s.Min, s.Name
		}
		if s.Max != nil && (b.MaxBy == "" || *s.Max > b.Max) {
			b.Max, b.MaxBy, b.MaxSet = *s.Max, s.Name, true
		}
	}
	// A schedule beats a label, and of two schedules the higher wins.
	if b.Min > b.Max && b.MinBy != "" {
		b.Max, b.MaxBy = b.Min, b.MinBy
	} else if b.Min > b.Max {
		b.Min, b.MinBy = b.Max, b.MaxBy
	}
	return b
}

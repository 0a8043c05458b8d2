package replay

import (
	"slices"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// spans tells the scored time apart by what was known of it.
type spans struct {
	covered   []api.ReplaySpan
	saturated saturation
}

func (s *spans) cover(next api.ReplaySpan) {
	if n := len(s.covered); n > 0 {
		switch last := &s.covered[n-1]; {
		case last.Until.Before(next.Since):
			s.covered = append(s.covered, api.ReplaySpan{Kind: api.SpanGap, Since: last.Until, Until: next.Since})
		case last.Kind == next.Kind && last.StepSeconds == next.StepSeconds:
			last.Until = next.Until
			return
		}
	}
	s.covered = append(s.covered, next)
}

// saturation lists the times with tasks at their limit.
type saturation []api.ReplaySpan

func (s *saturation) add(since, until time.Time) {
	// Samples do not follow each other to the nanosecond.
	if n := len(*s); n > 0 && since.Sub((*s)[n-1].Until) < time.Second/2 {
		(*s)[n-1].Until = until
		return
	}
	*s = append(*s, api.ReplaySpan{Kind: api.SpanSaturated, Since: since, Until: until})
}

func (s *spans) bounds() (since, until time.Time) {
	return s.covered[0].Since, s.covered[len(s.covered)-1].Until
}

func (s *spans) list() []api.ReplaySpan {
	all := slices.Concat(s.covered, s.saturated)
	slices.SortStableFunc(all, func(a, b api.ReplaySpan) int { return a.Since.Compare(b.Since) })
	return all
}

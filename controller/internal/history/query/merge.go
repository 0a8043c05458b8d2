package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/history"
	"github.com/waggle/waggle/pkg/api"
)

const (
	// A clean change of leader takes less than shortestGap.
	shortestGap = 2 * time.Second
	// A leader's span trails the present by a moment.
	spanLag = 10 * time.Second
)

func byTime(a, b api.Event) int {
	return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Why, b.Why))
}

// mergeEvents gives the newest events of the answers to one query. A shared store gives each twice.
func mergeEvents(parts []Part, query, limit int) api.History {
	merged := api.History{Events: []api.Event{}}
	for _, part := range parts {
		merged.Events = append(merged.Events, part.Events[query].Events...)
		merged.Truncated = merged.Truncated || part.Events[query].Truncated
	}
	return newest(merged, limit)
}

func newest(h api.History, limit int) api.History {
	slices.SortStableFunc(h.Events, byTime)
	h.Events = slices.CompactFunc(h.Events, func(a, b api.Event) bool { return byTime(a, b) == 0 })
	if extra := len(h.Events) - limit; extra > 0 {
		h.Events, h.Truncated = h.Events[extra:], true
	}
	return h
}

// gaps finds the times since the first record that no leader recorded. It needs the spans up to now,
// to give a gap its true end.
func gaps(parts []Part, since, until, now time.Time, whole bool) (found []api.Event) {
	var spans []history.Span
	for _, part := range parts {
		spans = append(spans, part.Spans...)
	}
	if len(spans) == 0 {
		return nil
	}
	slices.SortFunc(spans, func(a, b history.Span) int { return a.From.Compare(b.From) })
	add := func(from, to time.Time, reason, why string) {
		if to.Sub(from) >= shortestGap && to.After(since) && !from.After(until) {
			found = append(found, api.Event{At: from.UTC(), Until: to.UTC(), Kind: api.Gap, Reason: reason, Why: why})
		}
	}
	uncovered := func(from, to time.Time) {
		if whole {
			add(from, to, api.GapNoLeader, "No controller is known to have led, so nothing was read or scaled.")
		} else {
			add(from, to, api.GapNotRecorded, "No controller that can be reached has a record of this time.")
		}
	}
	covered := spans[0].From
	for _, span := range spans {
		uncovered(covered, span.From)
		if !span.Until.After(covered) {
			continue
		}
		if !span.Recorded {
			add(span.From, span.Until, api.GapNotRecorded, "The history could not be written. Scaling went on.")
		}
		covered = span.Until
	}
	if now.Sub(covered) > spanLag {
		uncovered(covered, now)
	}
	return found
}

// fill puts the values of from where into has none.
func fill[T any](into, from []*T) []*T {
	if into == nil {
		return from
	}
	for i := range min(len(into), len(from)) {
		into[i] = cmp.Or(into[i], from[i])
	}
	return into
}

func mergeSeries(parts []Part, service string) api.Series {
	merged := api.Series{Service: service, Signals: []api.SignalSeries{}}
	for i, part := range parts {
		s := part.Series
		if i == 0 {
			merged.Start, merged.StepSeconds = s.Start, s.StepSeconds
		} else if !s.Start.Equal(merged.Start) || s.StepSeconds != merged.StepSeconds {
			continue // by its clock the time has just been rolled up
		}
		merged.Wanted, merged.Running = fill(merged.Wanted, s.Wanted), fill(merged.Running, s.Running)
		merged.Forecast, merged.Reserve = fill(merged.Forecast, s.Forecast), fill(merged.Reserve, s.Reserve)
		for _, signal := range s.Signals {
			at := slices.IndexFunc(merged.Signals, func(m api.SignalSeries) bool { return m.Signal == signal.Signal && m.Unit == signal.Unit })
			if at < 0 {
				merged.Signals = append(merged.Signals, signal)
				continue
			}
			m := &merged.Signals[at]
			m.Mean, m.Peak = fill(m.Mean, signal.Mean), fill(m.Peak, signal.Peak)
			m.Out, m.In = fill(m.Out, signal.Out), fill(m.In, signal.In)
		}
	}
	if merged.Wanted == nil {
		merged.Wanted, merged.Running = []*int{}, []*int{}
	}
	slices.SortStableFunc(merged.Signals, func(a, b api.SignalSeries) int { return cmp.Compare(a.Signal, b.Signal) })
	return merged
}

func mergeTrends(parts []Part) api.Trends {
	merged := api.Trends{Wanted: map[string][]*int{}}
	for i, part := range parts {
		t := part.Trends
		if i == 0 {
			merged.Start, merged.StepSeconds = t.Start, t.StepSeconds
		} else if !t.Start.Equal(merged.Start) || t.StepSeconds != merged.StepSeconds {
			continue
		}
		for service, wanted := range t.Wanted {
			merged.Wanted[service] = fill(merged.Wanted[service], wanted)
		}
	}
	return merged
}

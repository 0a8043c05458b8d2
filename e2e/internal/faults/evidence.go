package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
)

// Evidence is what a run leaves behind. Every list is in order of time. Only Claims is Waggle's word.
type Evidence struct {
	// From the run itself.
	Services map[string]Service
	Deploys  []Release
	Faults   []Injected

	// From Swarm.
	Writes   []lab.Event // changes of a count
	Specs    []Spec
	Renewals []Renewal

	// Claims are the controllers' "scaled" lines.
	Claims lab.Log
}

// Span is a stretch of time.
type Span struct{ Start, End time.Time }

// near says whether t is in the span, or at most before ahead of it or after behind it.
func (s Span) near(t time.Time, before, after time.Duration) bool {
	return !t.Before(s.Start.Add(-before)) && !t.After(s.End.Add(after))
}

// Service is a service's bounds, and when its true load was low.
type Service struct {
	Min, Max int
	Deployed int // the count that a deploy sets
	Quiet    []Span
}

// Release is a docker stack deploy that succeeded, and stamped each service with Number.
type Release struct {
	Span
	Number int
}

// Injected is a fault as it happened.
type Injected struct {
	Span
	Kind Kind
	Node int
	// Takeover is how long the lease took to reach another controller, for a fault of the leader.
	Takeover time.Duration
}

// Spec is one stored version of a service.
type Spec struct {
	Service string
	At      time.Time
	Release int
	Shape   string // all but the count
}

// Renewal is one stored version of the lease. Node is 0 when it was given up.
type Renewal struct {
	At      time.Time
	Node    int
	Process string
}

// Summary says how much the run did, and how long takeovers took.
func (e *Evidence) Summary() string {
	var text strings.Builder
	scalings, _ := e.scalings()
	grown, unclaimed, terms := 0, 0, slices.CompactFunc(
		slices.DeleteFunc(slices.Clone(e.Renewals), func(r Renewal) bool { return r.Node == 0 }),
		func(a, b Renewal) bool { return a.Process == b.Process })
	for _, s := range scalings {
		if s.To > s.From {
			grown++
		}
		if len(s.nodes) == 0 {
			unclaimed++
		}
	}
	fmt.Fprintf(&text, "%d faults, %d deploys, %d lease holders in turn, %d scalings (%d out, %d in, %d in no log)\n",
		len(e.Faults), len(e.Deploys), len(terms), len(scalings), grown, len(scalings)-grown, unclaimed)
	for _, kind := range kinds() {
		count, takeovers := 0, ""
		for _, fault := range e.Faults {
			if fault.Kind != kind {
				continue
			}
			count++
			if fault.Takeover > 0 {
				takeovers += fmt.Sprintf(" %.1f", fault.Takeover.Seconds())
			}
		}
		if takeovers != "" {
			takeovers = "; takeovers in seconds:" + takeovers
		}
		if count > 0 {
			fmt.Fprintf(&text, "%3d %s%s\n", count, kind, takeovers)
		}
	}
	return text.String()
}

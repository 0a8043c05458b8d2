package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// Longer lists are left to --json.
const shownScalings, shownSpans = 20, 5

func printReplay(p *page, r api.Replay) {
	p.line("%s of %s, from %s to %s.", span(r.Until.Sub(r.Since)), r.Service, stamp(r.Since), stamp(r.Until))
	p.section("Policy", r.Policy)
	var rows [][]string
	for _, c := range coursesOf(r) {
		rows = append(rows, c.row())
	}
	p.table([]string{"", "REPLICA-HOURS", "OVERLOADED", "ACTIONS AN HOUR", "PEAK REPLICAS"}, rows)
	p.gap()
	if r.Recorded.OverloadedSeconds == nil {
		p.line("Overload cannot be told: that takes a cpu signal, and a CPU limit on the tasks.")
	} else {
		p.line("Overloaded is the time with the tasks at their CPU limit. Where time is rolled up, short overloads are lost.")
	}
	printScalings(p, r.Recorded.Scalings, r.Replayed.Scalings)

	var signals []string
	for _, s := range r.Signals {
		signals = append(signals, fmt.Sprintf("%s is %s. %s", s.Signal, strings.ReplaceAll(s.Use, "_", " "), s.Why))
	}
	p.section("Signals", signals)
	printSpans(p, r.Spans, api.SpanExact, "Exact, from every sample")
	printSpans(p, r.Spans, api.SpanRolledUp, "Rolled up, and so approximate")
	printSpans(p, r.Spans, api.SpanGap, "Gaps, which count for no figure")
	printSpans(p, r.Spans, api.SpanSaturated, "Saturated, so the true demand may have been higher")
	p.section("Notes", slices.Concat(r.Notes, r.Missing))
}

type namedCourse struct {
	name string
	api.Course
}

func coursesOf(r api.Replay) []namedCourse {
	courses := []namedCourse{{"What happened", r.Recorded}}
	if r.Unchanged != nil {
		courses = append(courses, namedCourse{"Replay, labels unchanged", *r.Unchanged})
	}
	return append(courses, namedCourse{"Replay", r.Replayed})
}

func (c namedCourse) row() []string {
	overloaded := "-"
	if c.OverloadedSeconds != nil {
		overloaded = span(time.Duration(*c.OverloadedSeconds * float64(time.Second)))
	}
	return []string{c.name, threeDigits(c.ReplicaHours), overloaded, fmt.Sprintf("%.1f", c.ActionsPerHour), strconv.Itoa(c.PeakReplicas)}
}

// printScalings lists the last scalings of both, with those of the same second in one row.
func printScalings(p *page, recorded, replayed []api.Scaling) {
	total := fmt.Sprintf("%d recorded and %d replayed", len(recorded), len(replayed))
	same := slices.EqualFunc(recorded, replayed, func(a, b api.Scaling) bool { return a.At.Equal(b.At) && a.From == b.From && a.To == b.To })
	var rows [][]string
	for len(rows) < shownScalings && len(recorded)+len(replayed) > 0 {
		var at time.Time
		for _, list := range [][]api.Scaling{recorded, replayed} {
			if len(list) > 0 && list[len(list)-1].At.After(at) {
				at = list[len(list)-1].At
			}
		}
		row := []string{stamp(at), "-", "-"}
		for i, list := range []*[]api.Scaling{&recorded, &replayed} {
			if last := len(*list) - 1; last >= 0 && (*list)[last].At.Unix() == at.Unix() {
				s := (*list)[last]
				row[i+1], *list = fmt.Sprintf("%d -> %d %s", s.From, s.To, s.Reason), (*list)[:last]
			}
		}
		rows = append(rows, row)
	}
	slices.Reverse(rows)
	p.table([]string{"TIME", "WHAT HAPPENED", "REPLAY"}, rows)
	p.gap()
	if same && len(rows) > 0 {
		total += ", the very same"
	}
	if len(recorded)+len(replayed) > 0 {
		total += ". These are the last; --json has them all"
	}
	p.line("Scalings: %s.", total)
}

// printSpans lists the longest spans of a kind.
func printSpans(p *page, all []api.ReplaySpan, kind, title string) {
	length := func(s api.ReplaySpan) time.Duration { return s.Until.Sub(s.Since) }
	spans := slices.DeleteFunc(slices.Clone(all), func(s api.ReplaySpan) bool { return s.Kind != kind })
	var total time.Duration
	for _, s := range spans {
		total += length(s)
	}
	slices.SortStableFunc(spans, func(a, b api.ReplaySpan) int { return int(length(b) - length(a)) })
	shown := spans[:min(len(spans), shownSpans)]
	slices.SortFunc(shown, func(a, b api.ReplaySpan) int { return a.Since.Compare(b.Since) })
	var lines []string
	for _, s := range shown {
		line := span(length(s)) + " from " + stamp(s.Since)
		if s.StepSeconds > 0 {
			line += ", in means of " + span(time.Duration(s.StepSeconds)*time.Second)
		}
		lines = append(lines, line)
	}
	if more := len(spans) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which makes %s in all", more, span(total)))
	}
	p.section(title, lines)
}

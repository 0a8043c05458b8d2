package policy

import (
	"fmt"
	"time"
)

const (
	promFamily = "prom."
	maxQuery   = 4096
	// Prometheus seldom has news more often, and a query can cost it much.
	promEvery = 5 * time.Second
)

func promQuery() signalRow {
	query := into(promQL(), func(s *Signal, v string) { s.Query = v })
	query.braces = true
	classes := map[string]Class{"total": Load, "backlog": Backlog, "symptom": Symptom}
	return signalRow{
		Signal:    Signal{Name: promFamily + anyMember, Source: Prometheus, Sample: promEvery},
		meaning:   "the result of a PromQL query; per replica, unless it is a symptom",
		threshold: amount(),
		fit:       fitProm,
		extras: []setting[Signal]{
			{name: "query", absent: "required", meaning: "a query that gives one number", field: query},
			{
				name: "source", absent: "the first Prometheus",
				meaning: "a name from `WAGGLE_SOURCES`",
				field:   into(sourceName(), func(s *Signal, v string) { s.SourceName = v }),
			}, {
				name: "kind", preset: "total",
				meaning: "`total` is a load that the replicas share; `backlog` is work that waits or runs; `symptom` need not fall with more replicas",
				field:   into(oneOf("total", "backlog", "symptom"), func(s *Signal, v string) { s.Class = classes[v] }),
			},
		},
	}
}

func fitProm(sig *Signal, _ Service) (extra, fix string) {
	if sig.Query == "" {
		return "", fmt.Sprintf("give it a query, with %s%s.query", prefix, sig.Name)
	}
	// A symptom, such as a latency, has no value while nothing runs.
	sig.AtZero = sig.Class != Symptom
	return "", ""
}

func promQL() form[string] {
	accepts := fmt.Sprintf("PromQL, up to %d bytes", maxQuery)
	return form[string]{accepts, func(text string) (string, error) {
		if len(text) > maxQuery {
			return "", fmt.Errorf("write %s; a recording rule can hold a longer one", accepts)
		}
		return text, nil
	}}
}

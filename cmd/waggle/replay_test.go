package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

func TestReplayPrintsBothCoursesAndWhatLimitsThem(t *testing.T) {
	at := func(seconds float64) time.Time { return time.Unix(1e9, int64(seconds*1e9)) }
	both := api.Scaling{At: at(1.5), From: 1, To: 2, Reason: "above_out"}
	controller := serving(t, http.StatusOK, api.Replay{
		Service: "web", Since: at(0), Until: at(3.5),
		Signals: []api.ReplaySignal{{Signal: "queue", Use: api.SignalAsRecorded}},
		Spans: []api.ReplaySpan{
			{Kind: api.SpanRolledUp, Since: at(0), Until: at(2), StepSeconds: 60}, {Kind: api.SpanSaturated, Since: at(0), Until: at(1)},
			{Kind: api.SpanGap, Since: at(2), Until: at(3)},
		},
		Load: api.ReplayLoad{StepSeconds: 1, BusyReplicas: []*float64{new(0.5), nil}},
		Recorded: api.Course{
			ReplicaHours: 12.34, OverloadedSeconds: new(90.0), Scalings: []api.Scaling{both},
			Counts: []api.Count{{At: at(0), Replicas: 1}}, Overloads: []api.ReplaySpan{{Since: at(0), Until: at(9)}},
		},
		Replayed: api.Course{
			Scalings: []api.Scaling{both, {At: at(3), From: 2, To: 5, Reason: "saturated"}},
			Counts:   []api.Count{{At: at(0), Replicas: 1}, {At: at(1.5), Replicas: 2}, {At: at(3), Replicas: 5}},
		},
		Missing: []string{"What the controller on m2 recorded is missing."},
	})
	timeline, picture := filepath.Join(t.TempDir(), "counts.csv"), filepath.Join(t.TempDir(), "counts.svg")
	got := waggle(t, "replay", "web", "--since=2026-01-01T00:00:00Z", "--label", "queue.names=a,b", "--label-rm=min", "--timeline", timeline, "--chart", picture)
	for _, want := range []string{
		"What happened 12.3 1m30s", "1 -> 2 above_out 1 -> 2 above_out", " - 2 -> 5 saturated", "1 recorded and 2 replayed.", "queue is as recorded",
		"approximate: 2s from", "means of 1m0s", "no figure: 1s from", "may have been higher: 1s from", "on m2",
	} {
		if !strings.Contains(strings.Join(strings.Fields(got.out), " "), want) {
			t.Errorf("want %q in %+v", want, got)
		}
	}
	if call := controller.taken(); !strings.Contains(call, `"since":"2026-01-01T00:00:00Z","labels":{"queue.names":"a,b"},"remove":["min"]`) {
		t.Errorf("it asked for %s", call)
	}
	if text, err := os.ReadFile(timeline); string(text) != "second,replicas\n0,1\n1,2\n2,5\n3,5\n" {
		t.Errorf("the timeline is %q, %v", text, err)
	}
	if svg, err := os.ReadFile(picture); !strings.Contains(string(svg), "12.3 replica-hours") || strings.Contains(string(svg), "fixed count") {
		t.Errorf("the chart is %s, %v", svg, err)
	}
	if got := waggle(t, "replay", "web", "--label", "max"); !strings.Contains(got.err, "write key=value") {
		t.Errorf("got %+v", got)
	}
}

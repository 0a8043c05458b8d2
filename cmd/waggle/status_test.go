package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

func TestStatusShowsServicesAndThenWhatNeedsAttention(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	cpu := func(value *float64) api.Reading {
		return api.Reading{Signal: "cpu", Value: value, Unit: policy.Percent, In: 45, Out: 70}
	}
	serving(t, http.StatusOK, api.Status{
		At: now, Leader: api.Leader{Node: "node1", Since: now.Add(-50 * time.Hour)}, TotalReplicas: 5, MaxTotalReplicas: 40,
		Services: []api.Service{
			{Name: "api", Running: 2, Wanted: 2, Needed: 2, Decision: api.Decision{
				Min: 1, Max: 4, Reason: "no_agent", Why: "node3 has no agent", Warning: true, Readings: []api.Reading{cpu(nil)},
			}},
			{Name: "idle", DryRun: true, Decision: api.Decision{Max: 2, Reason: "no_signals", Why: "bounds only"}},
			{Name: "web", Running: 1, Wanted: 3, Needed: 8, Decision: api.Decision{
				Min: 1, Max: 10, Reason: "updating", Readings: []api.Reading{cpu(new(0.0))},
			}},
		},
		Overrides: []api.Override{
			{Kind: api.Pause, Scope: api.Scope{Stack: "shop"}, Since: now.Add(-time.Second), Until: now.Add(90 * time.Minute), By: "10.0.0.9"},
			{Kind: api.Pin, Scope: api.Scope{Service: "api"}, Count: new(2), AtLeast: true, Since: now.Add(-61 * time.Second), By: "10.0.0.9"},
		},
		NodesWithoutAgent: []string{"node3"},
		LabelProblems:     []api.LabelProblems{{Service: "db", Problems: []policy.Problem{{Key: "autoscale.max", Value: "x", Fix: "write a number"}}}},
		Warnings:          []string{"a config is damaged"},
	})
	want := `SERVICE   REPLICAS        BOUNDS   READINGS                        REASON
api       2/2             1-4      cpu unknown (in 45%, out 70%)   no_agent
idle      0/0             0-2      -                               no_signals (dry run)
web       1/3 (needs 8)   1-10     cpu 0% (in 45%, out 70%)        updating

Needs attention:
  api: node3 has no agent

Leader: node1, for 2d2h
Total replicas: 5 of at most 40

Overrides:
  stack shop: pause, 1h30m left (set 1s ago from 10.0.0.9)
  api: pin at 2 or more, until lifted (set 1m1s ago from 10.0.0.9)

Nodes without an agent:
  node3

Label problems:
  db: autoscale.max="x": write a number

Warnings:
  a config is damaged
`
	if diff := cmp.Diff(want, waggle(t, "status").out); diff != "" {
		t.Error(diff)
	}
}

func TestOutsideTextCannotDriveTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\r\t\x7f\u009b\u202e\nforged"
	serving(t, http.StatusOK, api.Status{
		Leader:   api.Leader{Node: text},
		Services: []api.Service{{Name: text, Decision: api.Decision{Why: text, Warning: true}}},
		Warnings: []string{text},
	})
	asText, asJSON := waggle(t, "status").out, waggle(t, "status", "--json").out
	for _, out := range []string{asText, asJSON} {
		if strings.ContainsAny(out, "\x1b\r\t\x7f\u009b\u202e") || strings.Contains(out, "\nforged") || !strings.Contains(out, "forged") {
			t.Errorf("got %q", out)
		}
	}
	var status api.Status
	if err := json.Unmarshal([]byte(asJSON), &status); err != nil || status.Leader.Node != text {
		t.Errorf("JSON should keep the text: got %q, %v", status.Leader.Node, err)
	}
}

package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/waggle/waggle/pkg/api"
)

func withRequests(reason string, busy, waiting float64) api.Decision {
	reading := api.Reading{Signal: "http", Value: new(busy + waiting), Busy: &busy, Waiting: &waiting, Reason: reason}
	return api.Decision{Max: 10, Reason: reason, Signal: "http", Why: "Because.", Readings: []api.Reading{reading}}
}

func twoGateways() []api.Gateway {
	return []api.Gateway{{Node: "n1", Task: "a", Healthy: true}, {Node: "n2", Task: "b", Error: "timeout", Fix: "Open the ports."}}
}

func TestStatusShowsSleepersWhatWokeThemAndSilentGateways(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	serving(t, http.StatusOK, api.Status{
		At: now, Leader: api.Leader{Node: "n1", Since: now}, Gateways: twoGateways(),
		Services: []api.Service{
			{Name: "docs", Decision: withRequests("asleep", 0, 0), HTTP: &api.HTTP{Hosts: []string{"a.test", "b.test"}, Path: "/docs", Asleep: true}},
			{Name: "old", Decision: api.Decision{Reason: "paused", Readings: []api.Reading{{Signal: "http"}}}, HTTP: &api.HTTP{Path: "/"}},
			{Name: "shop", Wanted: 1, Running: 1, Decision: withRequests("awake", 2, 3), HTTP: &api.HTTP{
				Hosts: []string{"shop.test"}, Path: "/", Requests: 9, Refused: 1, WokenAt: now.Add(-time.Minute), WokenBy: "GET / from \x1b[2J",
			}},
		},
	})
	want := `SERVICE   REPLICAS   BOUNDS   READINGS                         REASON
docs      0/0        0-10     http 0 in flight                 asleep
old       0/0        0-0      http unknown                     paused
shop      1/1        0-10     http 2 in flight and 3 waiting   awake

Leader: n1, for 0s
Total replicas: 0, with no ceiling

Behind the gateway:
  docs: asleep at a.test/docs, b.test/docs
  old: switched off at no host
  shop: awake at shop.test; 1 of 9 requests refused; last woken 1m0s ago by GET / from \u001b[2J

Gateways:
  n1 (task a): healthy
  n2 (task b): does not answer: timeout. Open the ports.
`
	if diff := cmp.Diff(want, waggle(t, "status").out); diff != "" {
		t.Error(diff)
	}
}

func TestExplainShowsASleepersLastWakeAndNoThresholds(t *testing.T) {
	now := time.Now()
	serving(t, http.StatusOK, api.Explanation{
		Service: "shop", At: now, Decision: new(withRequests("asleep", 0, 0)), Gateways: twoGateways(),
		HTTP: &api.HTTP{Hosts: []string{"shop.test"}, Path: "/", Asleep: true},
		Wake: &api.Event{At: now.Add(-time.Hour), Why: "Woken (GET /cart from curl)."},
	})
	got := waggle(t, "explain", "shop").out
	for phrase, want := range map[string]bool{
		"asleep at shop.test": true, "- http 0 in flight, proposes 0 [asleep]": true, "1h0m before:\n  Woken (GET /cart from curl).": true,
		"n2 (task b): does not answer": true, "n1": false, "target": false, "out 0": false,
	} {
		if strings.Contains(got, phrase) != want {
			t.Errorf("%q: present is %t in\n%s", phrase, !want, got)
		}
	}
}

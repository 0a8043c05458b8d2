package main

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/waggle/waggle/pkg/api"
)

func TestStatusCountsRefusedReportsAndNamesASlowTasksNode(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	status := api.Status{At: now, Reports: api.Reports{
		Services:      []api.Reporter{{Service: "web", Processes: 4, Accepted: 90, Malformed: 2, TooFrequent: 1}},
		Outliers:      []api.Outlier{{Service: "web", Task: "t1", Node: "node3", Since: now.Add(-time.Minute), Seconds: 0.8, SiblingSeconds: 0.02}},
		UnknownSender: 3,
	}}
	want := []string{
		"web: 4 reporting, 90 accepted, 2 malformed, 1 too frequent",
		"3 refused for an unknown task or token",
		"web: task t1 on node3 takes 800ms a request and its siblings 20ms, for 1m0s",
	}
	if diff := cmp.Diff(want, append(reportLines(status.Reports), outlierLines(status)...)); diff != "" {
		t.Error(diff)
	}
}

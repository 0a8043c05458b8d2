package main

import (
	"fmt"

	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

func reportLines(reports api.Reports) []string {
	var lines []string
	for _, r := range reports.Services {
		line := fmt.Sprintf("%s: %d reporting, %d accepted", r.Service, r.Processes, r.Accepted)
		for _, count := range []struct {
			n    int
			what string
		}{
			{r.Repeated, "repeated"}, {r.WrongAddress, "from a wrong address"}, {r.Malformed, "malformed"},
			{r.TooLarge, "too large"}, {r.TooFrequent, "too frequent"}, {r.DroppedValues, "impossible values dropped"},
		} {
			if count.n > 0 {
				line += fmt.Sprintf(", %d %s", count.n, count.what)
			}
		}
		lines = append(lines, line)
	}
	if reports.UnknownSender > 0 {
		lines = append(lines, fmt.Sprintf("%d refused for an unknown task or token", reports.UnknownSender))
	}
	return lines
}

func outlierLines(status api.Status) []string {
	var lines []string
	for _, o := range status.Reports.Outliers {
		lines = append(lines, fmt.Sprintf("%s: task %s on %s takes %s a request and its siblings %s, for %s", o.Service, o.Task, o.Node,
			policy.Seconds.Format(o.Seconds), policy.Seconds.Format(o.SiblingSeconds), span(status.At.Sub(o.Since))))
	}
	return lines
}

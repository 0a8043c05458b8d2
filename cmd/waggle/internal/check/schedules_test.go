package check

import (
	"slices"
	"testing"
	"time"
)

const daily = "schedule.day.cron=@daily schedule.day.timezone=Asia/Tokyo schedule.day.min=3 schedule.day.for="

func TestASchedulesNextStartIsGivenInItsZone(t *testing.T) {
	for length, want := range map[string]string{
		"8h":  "Schedule day next opens on Tue 2026-01-06 00:00 JST.",
		"12h": "Schedule day is open now, and next opens on Tue 2026-01-06 00:00 JST.",
	} {
		report := Stack(Input{Files: []File{{"1.yml", web("", "", daily+length)}}, Now: time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)})
		if len(report.Errors)+len(report.Warnings) > 0 || !slices.Contains(report.Services[0].Policy, want) {
			t.Errorf("got %+v, want %q", report, want)
		}
	}
}

func TestSchedulesThatWouldSurpriseDrawAWarning(t *testing.T) {
	for text, want := range map[string]string{
		web("", "", daily+"8"):              "open for only 8s",
		web("", "replicas: 5,", daily+"8h"): "set autoscale.min=5",
	} {
		if got := checked(nil, text).Warnings; !isOnly(got, want) {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// stepTrace has ten light minutes, 90 heavy seconds, and silence.
const stepTrace = "second,rps\n0,10\n599,10\n600,125\n689,125\n690,0\n1200,0\n"

func simulating(t *testing.T, text string, flags ...string) result {
	t.Helper()
	return waggleReading(t, text, append([]string{"simulate", "--trace=-", "--label=autoscale.cpu.out=70", "--label=max=30"}, flags...)...)
}

func simulationOf(t *testing.T, text string, flags ...string) (s simulation) {
	t.Helper()
	got := simulating(t, text, append(flags, "--json")...)
	if err := json.Unmarshal([]byte(got.out), &s); err != nil {
		t.Fatalf("got %+v", got)
	}
	return s
}

func writtenTimeline(t *testing.T, path string) (wanted []int) {
	t.Helper()
	text, err := readTextFile(path, maxTraceFile)
	rows, headed := strings.CutPrefix(text, "second,replicas\n")
	if err != nil || !headed {
		t.Fatalf("got %.40q (%v)", text, err)
	}
	for row := range strings.Lines(rows) {
		var second, count int
		if _, err := fmt.Sscanf(row, "%d,%d\n", &second, &count); err != nil || second != len(wanted) {
			t.Fatalf("row %d is %q", len(wanted), row)
		}
		wanted = append(wanted, count)
	}
	return wanted
}

func TestTheTimelineAloneGivesThePrintedFigures(t *testing.T) {
	path := filepath.Join(t.TempDir(), "timeline.csv")
	got := simulationOf(t, stepTrace, "--per-second", "--capacity=25", "--startup=10s", "--timeline", path)
	load := slices.Concat(slices.Repeat([]float64{0.4}, 600), slices.Repeat([]float64{5}, 90), make([]float64, 510))
	// Ten copies of the first count stand for the seconds before the start.
	wanted := append(slices.Repeat([]int{2}, 10), writtenTimeline(t, path)...)
	if len(wanted)-10 != len(load) {
		t.Fatalf("got %d rows", len(wanted)-10)
	}
	var offered, paid, late, backlog float64
	for second, work := range load {
		running := float64(slices.Min(wanted[second : second+10]))
		left := max(backlog+work-running, 0)
		if left > running/2 {
			late += work
		}
		offered, paid, backlog = offered+work, paid+float64(wanted[second+9]), min(left, running)
	}
	if late == 0 || math.Abs(got.Waggle.Cost-paid/offered) > 1e-9 || math.Abs(got.Waggle.LatePercent-100*late/offered) > 1e-9 {
		t.Errorf("printed %+v, but the timeline gives %v and %v%%", got.Waggle, paid/offered, 100*late/offered)
	}
}

func TestSimulateSizesTheLoadByItsMeanOrByCapacity(t *testing.T) {
	const minutes = "t,n\n2026-03-02 09:00,600\n2026-03-02 09:01,600\n"
	for flags, want := range map[string][2]float64{
		"": {8, 1.25}, "--mean-load=2": {2, 5}, "--capacity=2": {5, 2}, "--capacity=200 --per-second": {3, 200},
	} {
		if got := simulationOf(t, minutes, strings.Fields(flags)...); math.Abs(got.MeanLoad-want[0])+math.Abs(got.Capacity-want[1]) > 1e-9 {
			t.Errorf("%q: got a mean load of %v and a capacity of %v", flags, got.MeanLoad, got.Capacity)
		}
	}
}

func TestSimulatePrintsTheSameForASpreadsheetsExport(t *testing.T) {
	want := simulating(t, "timestamp,requests\n2026-03-02T08:00:00Z,1200\n2026-03-02T08:05:00Z,300\n", "--timezone=Europe/Berlin")
	for _, name := range []string{"2026-03-02T09:00:00+01:00", "Waggle", "HPA model", "Fixed count"} {
		if !strings.Contains(want.out, name) {
			t.Errorf("no %s in %+v", name, want)
		}
	}
	const export = "Traffic\r\n\r\nTime;n\r\n02/03/2026 09:05;300\r\n02/03/2026 09:00;1.200\r\n"
	for _, text := range []string{"\ufeff" + export, asUTF16(export)} {
		if got := simulating(t, text, "--timezone=Europe/Berlin", "--date-order=dmy", "--decimal=comma"); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestSchedulesFollowTheTracesClock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "timeline.csv")
	simulationOf(t, "t,n\n2026-03-02T07:50:00Z,5\n2026-03-02T08:10:00Z,5\n", "--mean-load=1", "--timeline", path,
		"--label=schedule.open.cron=0 9 * * *", "--label=schedule.open.timezone=Europe/Berlin", "--label=schedule.open.for=1h", "--label=schedule.open.min=20")
	// Second 599 ends at nine in Berlin.
	if first := slices.Index(writtenTimeline(t, path), 20); first != 599 {
		t.Errorf("20 replicas are first wanted in second %d", first)
	}
}

func TestSimulateSaysWhenTheHPAHasNoTarget(t *testing.T) {
	got := waggleReading(t, stepTrace, "simulate", "--trace=-", "--label=schedule.a.cron=@hourly", "--label=schedule.a.for=5m", "--label=schedule.a.min=4")
	if !strings.Contains(got.out, "has no target") || strings.Contains(simulating(t, stepTrace).out, "has no target") {
		t.Errorf("got %+v", got)
	}
}

func TestTheChartsFormatFollowsItsName(t *testing.T) {
	for name, want := range map[string]string{"a.svg": "<svg", "a.PNG": "\x89PNG"} {
		path := filepath.Join(t.TempDir(), name)
		simulationOf(t, stepTrace, "--chart", path)
		if got, err := os.ReadFile(path); !strings.HasPrefix(string(got), want) {
			t.Errorf("%s: got %.20q (%v)", name, got, err)
		}
	}
}

func TestSimulateRefusesBadUsageAndKeepsTheTrace(t *testing.T) {
	path := saved(t, stepTrace)
	for flag, want := range map[string]string{
		"--label=cpu.otu=70":          "did you mean cpu.out",
		"--label=http.host=a.test":    "the model has no gateway",
		"--label=concurrency.out=5":   "the model has no gateway",
		"--label=70":                  "write key=value",
		"--mean-load=0":               "above 0",
		"--mean-load=1e9":             "above the limit",
		"--mean-load=1e-320":          "below the limit",
		"--startup=soon":              "--startup soon",
		"--timezone=Berlin":           "--timezone Berlin",
		"--chart=a.jpg":               ".svg or .png",
		"--timeline=" + path:          "overwrite the trace",
		"--chart=" + path + "2/a.svg": "no such file",
	} {
		if got := simulating(t, "", "--trace", path, flag); got.status != 2 || got.out != "" || !strings.Contains(got.err, want) {
			t.Errorf("%s: got %+v, want %s", flag, got, want)
		}
	}
}

func TestCtrlCEndsASimulationThatWaitsForItsTrace(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	silent, pipe := io.Pipe()
	defer func() { _ = pipe.Close() }()
	var said strings.Builder
	status := execute(ctx, []string{"simulate", "--trace=-", "--label=cpu.out=70"}, console{in: silent, out: &said, err: &said})
	if status != 1 || said.String() != "waggle: interrupted\n" {
		t.Errorf("got %d and %q", status, said.String())
	}
}

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/waggle/waggle/cmd/waggle/internal/chart"
	"github.com/waggle/waggle/pkg/simulate"
)

func printSimulation(p *page, s simulation) {
	p.line("%s of traffic from %s.", span(time.Duration(s.Seconds)*time.Second), s.Start.Format(time.RFC3339))
	p.line("It keeps %.1f replicas busy on average, and %.1f at its peak.", s.MeanLoad, s.PeakLoad)
	p.line("A replica serves %s requests a second, and starts in %.0f s.", threeDigits(s.Capacity), s.StartupSeconds)
	p.section("Policy", s.Policy)
	row := func(name string, o simulate.Outcome) []string {
		return []string{name, fmt.Sprintf("%.2f", o.Cost), threeDigits(o.LatePercent) + "%", fmt.Sprintf("%.1f", o.ActionsPerHour), strconv.Itoa(o.PeakReplicas)}
	}
	p.table([]string{"SCALER", "COST", "LATE REQUESTS", "ACTIONS AN HOUR", "PEAK REPLICAS"},
		[][]string{row("Waggle", s.Waggle), row("HPA model", s.HPA), row("Fixed count", s.Fixed)})
	p.gap()
	p.line("Cost is replica time over the work offered. A request is late when it waits over 0.5 s.")
	p.line("The fixed count is the least that covers the peak, within min and max.")
	if s.signals == 0 {
		p.line("With no cpu or rps label the HPA model has no target, so its row says nothing of the HPA.")
	} else if s.PeakLoad > float64(s.max) && s.Waggle.PeakReplicas <= s.max {
		p.line("The peak needs more than max, which is %d. Try a higher --label max=N.", s.max)
	}
}

// threeDigits rounds to three significant digits, and never writes an exponent.
func threeDigits(value float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func timelineOf(wanted []int32) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.WriteString(out, "second,replicas\n")
		for second := 0; second < len(wanted) && err == nil; second++ {
			_, err = fmt.Fprintf(out, "%d,%d\n", second, wanted[second])
		}
		return err
	}
}

func chartOf(path, tracePath string, s simulate.Scenario, c simulate.Comparison) func(io.Writer) error {
	panel := func(name string, o simulate.Outcome) chart.Panel {
		summary := fmt.Sprintf("cost %.2f, %s%% late, %.1f actions an hour, peak of %d", o.Cost, threeDigits(o.LatePercent), o.ActionsPerHour, o.PeakReplicas)
		return chart.Panel{Name: name, Summary: summary, Replicas: o.Wanted, Late: o.Late}
	}
	drawing := chart.Chart{
		Title: fmt.Sprintf("%.60s: %s of traffic", plain(filepath.Base(traceName(tracePath))), span(time.Duration(len(s.Load))*time.Second)),
		Start: s.Start, Load: s.Load, Fixed: c.Fixed.PeakReplicas,
		Panels: []chart.Panel{panel("Waggle", c.Waggle), panel("HPA model", c.HPA)},
	}
	return pictureOf(path, drawing)
}

// pictureOf draws a PNG or an SVG, as the path's extension says.
func pictureOf(path string, drawing chart.Chart) func(io.Writer) error {
	if hasExtension(path, ".png") {
		return drawing.PNG
	}
	return drawing.SVG
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

// checkOutputs finds before a long run what would spoil its end.
func checkOutputs(timeline, picture, tracePath string) error {
	if picture != "" && !hasExtension(picture, ".svg") && !hasExtension(picture, ".png") && filepath.Ext(picture) != "" {
		return fmt.Errorf("--chart %s: name a .svg or .png file", picture)
	}
	if picture != "" && filepath.Clean(picture) == filepath.Clean(timeline) {
		return errors.New("--chart and --timeline name the same file")
	}
	return errors.Join(checkOutput("--timeline", timeline, tracePath), checkOutput("--chart", picture, tracePath))
}

func checkOutput(flag, path, tracePath string) error {
	if path == "" {
		return nil
	} else if path == "-" {
		return fmt.Errorf("%s needs a file: standard output has the result", flag)
	} else if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s %s: %w", flag, path, withoutPath(err))
	}
	output, noOutput := os.Stat(path)
	input, noInput := os.Stat(tracePath)
	if noOutput == nil && noInput == nil && os.SameFile(input, output) {
		return fmt.Errorf("%s %s would overwrite the trace", flag, path)
	}
	return nil
}

// writeFile writes the file that a flag names, if it names one.
func writeFile(flag, path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err == nil {
		buffered := bufio.NewWriter(file)
		err = write(buffered)
		err = errors.Join(err, buffered.Flush(), file.Close())
	}
	if err != nil {
		return fmt.Errorf("write %s %s: %w", flag, path, withoutPath(err))
	}
	return nil
}

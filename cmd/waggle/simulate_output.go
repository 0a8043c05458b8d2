package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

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
	if s.PeakLoad > float64(s.max) {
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

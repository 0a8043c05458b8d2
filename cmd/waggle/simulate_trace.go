package main

import (
	"fmt"
	"time"

	"github.com/docker/go-units"

	"github.com/waggle/waggle/cmd/waggle/internal/trace"
)

const maxTraceFile = 64 * units.MiB

// traceFlags settle what a trace leaves open.
type traceFlags struct {
	PerSecond bool     `env:"-" help:"The trace holds requests a second, not a count for each row's period."`
	Column    []string `env:"-" sep:"none" placeholder:"NAME" help:"The column of counts, if there are several. Repeat it to add columns up; * is all."`
	Timezone  string   `env:"-" default:"UTC" placeholder:"ZONE" help:"The zone of times that name none, such as Europe/Berlin. The default is ${default}."`
	DateOrder *string  `env:"-" enum:"dmy,mdy" placeholder:"dmy|mdy" help:"Whether 01/02/2026 has its day or its month first."`
	Decimal   *string  `env:"-" enum:"point,comma" placeholder:"point|comma" help:"The decimal mark, which tells 1.200 from 1,200."`
}

func (f traceFlags) read(path string, c console) (trace.Trace, error) {
	zone, err := time.LoadLocation(f.Timezone)
	if err != nil {
		return trace.Trace{}, usageError{fmt.Errorf("--timezone %s: write a zone's name, such as Europe/Berlin", f.Timezone)}
	}
	options := trace.Options{Columns: f.Column, Zone: zone, DayFirst: chose(f.DateOrder, "dmy"), DecimalComma: chose(f.Decimal, "comma")}
	var recorded trace.Trace
	text, err := readInput(path, c.in, maxTraceFile)
	if err == nil {
		recorded, err = trace.Read(text, options)
	}
	if err != nil {
		return trace.Trace{}, fmt.Errorf("read %s: %w", traceName(path), err)
	}
	for _, note := range recorded.Notes {
		c.tell(traceName(path) + ": " + note)
	}
	recorded.PerSecond = recorded.PerSecond || f.PerSecond
	return recorded, nil
}

// chose is nil for a flag that was left out.
func chose(flag *string, choice string) *bool {
	if flag == nil {
		return nil
	}
	return new(*flag == choice)
}

func traceName(path string) string {
	if path == "-" {
		return "the trace"
	}
	return path
}

// Package trace reads recorded traffic from CSV, as spreadsheets and Grafana export it.
//
// What one cell leaves open, such as the order of day and month or the decimal mark, is settled
// by the rest of the file or by an option. It is never guessed.
//
// encoding/csv splits the rows, and package time parses the dates. The rest finds the table among
// titles and totals, and settles those questions. A date library does not serve: araddon/dateparse
// refuses 31.01.2026 14:05, and reads 2026-01-31 14:05 UTC+2 as 2 January with no error.
package trace

import (
	"slices"
	"time"
)

// Trace has at least two rows, in the order of time and at least a second apart from first to last.
type Trace struct {
	// PerSecond is true when the cells have a unit such as req/s.
	PerSecond bool
	// Notes tell the user what was left out or bridged.
	Notes []string

	rows []row
	zone *time.Location
}

type row struct {
	at    int64 // Unix milliseconds
	value float64
	line  int
}

func (r row) since(earlier row) time.Duration {
	return time.UnixMilli(r.at).Sub(time.UnixMilli(earlier.at))
}

// Start is the time of the first row.
func (t Trace) Start() time.Time { return time.UnixMilli(t.rows[0].at).In(t.zone) }

// Period is the usual time between rows: the median, which missing rows do not move.
func (t Trace) Period() time.Duration {
	gaps := make([]time.Duration, len(t.rows)-1)
	for i := range gaps {
		gaps[i] = t.rows[i+1].since(t.rows[i])
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}

// EachSecond interpolates a value for each second from the first row until, but not at, the last.
func (t Trace) EachSecond() []float64 {
	first := t.rows[0]
	values := make([]float64, 0, t.rows[len(t.rows)-1].since(first)/time.Second+1)
	for i, to := range t.rows[1:] {
		from := t.rows[i]
		begin, end := from.since(first).Seconds(), to.since(first).Seconds()
		for second := float64(len(values)); second < end; second++ {
			values = append(values, max(0, from.value+(to.value-from.value)*(second-begin)/(end-begin)))
		}
	}
	return values
}

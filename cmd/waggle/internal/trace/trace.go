// Package trace reads recorded traffic from CSV, as spreadsheets and Grafana export it.
package trace

import (
	"slices"
	"time"
)

// Trace has at least two rows, in the order of time and at least a second apart from first to last.
type Trace struct{ rows []row }

type row struct {
	at    time.Time
	value float64
	line  int
}

// Start is the time of the first row.
func (t Trace) Start() time.Time { return t.rows[0].at }

// Period is the usual time between rows: the median, which missing rows do not move.
func (t Trace) Period() time.Duration {
	gaps := make([]time.Duration, len(t.rows)-1)
	for i := range gaps {
		gaps[i] = t.rows[i+1].at.Sub(t.rows[i].at)
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}

// EachSecond interpolates a value for each second from the first row until, but not at, the last.
func (t Trace) EachSecond() []float64 {
	values := make([]float64, 0, t.rows[len(t.rows)-1].at.Sub(t.Start())/time.Second+1)
	for i, to := range t.rows[1:] {
		from := t.rows[i]
		begin, end := from.at.Sub(t.Start()).Seconds(), to.at.Sub(t.Start()).Seconds()
		for second := float64(len(values)); second < end; second++ {
			values = append(values, from.value+(to.value-from.value)*(second-begin)/(end-begin))
		}
	}
	return values
}

package replay

import (
	"math"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

const mostSteps = 2048

// outline keeps the highest load of each step, for a chart. Its steps double as the time grows.
type outline struct {
	doublings int
	peaks     []*float64
}

func (o *outline) add(elapsed time.Duration, load float64) {
	// A sample describes the time before it.
	second := max(int(elapsed.Round(time.Second).Seconds())-1, 0)
	for second>>o.doublings >= mostSteps {
		finer := o.peaks
		o.peaks, o.doublings = nil, o.doublings+1
		for i, peak := range finer {
			if peak != nil {
				o.raise(i/2, *peak)
			}
		}
	}
	o.raise(second>>o.doublings, math.Round(load*100)/100)
}

func (o *outline) raise(i int, load float64) {
	for len(o.peaks) <= i {
		o.peaks = append(o.peaks, nil)
	}
	if o.peaks[i] == nil {
		o.peaks[i] = new(float64)
	}
	*o.peaks[i] = max(*o.peaks[i], load)
}

func (o *outline) steps() api.ReplayLoad {
	return api.ReplayLoad{StepSeconds: 1 << o.doublings, BusyReplicas: append([]*float64{}, o.peaks...)}
}

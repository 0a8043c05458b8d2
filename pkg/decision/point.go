package decision

import (
	"cmp"
	"math"
	"time"

	"github.com/waggle/waggle/pkg/policy"
)

// point is a sample, or a window of samples, reduced to what decisions need.
//
// Tasks without a value leave the truth in doubt, so a point has two values:
// growth must be justified by the low one and shrinking by the high one. For a
// Load they are totals over all replicas, which stay comparable when the count
// changes; for a Symptom they are means.
type point struct {
	at, asOf  time.Time
	low, high float64
	newest    float64 // the high value of the last sample, which a window lags behind
	mean      float64 // of the measured tasks: the value that people are shown
	older     float64 // mean of the measured tasks that are past their warm-up
	tasks     int
	measured  int
	gap       Cause
	known     bool
	partial   bool // the value is a lower bound
}

func missing(at time.Time, gap Cause) point {
	return point{at: at, gap: gap, high: math.Inf(1)}
}

func usable(value float64) bool { return value >= 0 && !math.IsInf(value, 0) }

func (t Task) usable() bool { return t.Measured && usable(t.Value) }

// reduceWhole is reduce for a signal that has one value for the whole service.
func reduceWhole(sample Sample, signal *policy.Signal) point {
	if !sample.Known || !usable(sample.Value) {
		return missing(sample.At, cmp.Or(sample.Gap, Cause{Reason: NoData}))
	}
	v := sample.Value
	p := point{at: sample.At, asOf: sample.AsOf, low: v, high: v, newest: v, older: v, tasks: sample.Running, measured: sample.Running, gap: sample.Gap, known: true}
	if signal.Class != policy.Symptom {
		p.older /= float64(max(sample.Running, 1))
	}
	p.mean, p.partial = p.older, sample.Gap.Reason != ""
	return p
}

func reduce(sample Sample, signal *policy.Signal, warmup time.Duration) point {
	if !signal.PerTask {
		return reduceWhole(sample, signal)
	}
	var older bucket
	measured, highest := 0, 0.0
	for _, task := range sample.Tasks {
		if !task.usable() {
			continue
		}
		measured++
		highest = max(highest, task.Value)
		if task.Age >= warmup {
			older.sum += task.Value
			older.n++
		}
	}
	if measured == 0 || (older.n == 0 && signal.BootSpike) {
		p := missing(sample.At, whyUnread(sample, measured, warmup))
		p.tasks, p.measured = len(sample.Tasks), measured
		return p
	}

	p := point{at: sample.At, tasks: len(sample.Tasks), measured: measured, gap: sample.Gap, known: true}
	p.low, p.older = older.sum, highest
	if older.n > 0 {
		p.older = older.mean()
	}
	for _, task := range sample.Tasks {
		if task.usable() && task.Age < warmup {
			p.low += min(task.Value, p.older)
		}
	}
	p.mean = p.low / float64(measured)
	full := max(signal.Ceiling, signal.Out, highest)
	p.high = p.low + full*float64(p.tasks-measured)
	if signal.Class == policy.Symptom {
		p.low /= float64(p.tasks)
		p.high /= float64(p.tasks)
	}
	p.newest = p.high
	return p
}

func whyUnread(sample Sample, measured int, warmup time.Duration) Cause {
	if len(sample.Tasks) == 0 && sample.Gap.Reason == "" {
		return Cause{NoData, "no task is running"}
	}
	anyOlder := false
	for _, task := range sample.Tasks {
		anyOlder = anyOlder || task.Age >= warmup
	}
	switch {
	case measured > 0 && !anyOlder:
		return Cause{Reason: WarmingUp}
	case sample.Gap.Reason != "":
		return sample.Gap
	default:
		return Cause{Reason: Collecting}
	}
}

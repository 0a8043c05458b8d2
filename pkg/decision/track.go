package decision

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/waggle/waggle/pkg/policy"
)

const (
	// longestBlip is the most high load that default timing lets pass.
	longestBlip = 2 * time.Second
	// A window this long has smoothed blips away already.
	smoothWindow = 5 * time.Second
	// quietPeriod is the default in.streak. A load that is measured in each task shows at once when
	// a scale-in was too much, so it needs less.
	quietPeriod      = 2 * time.Minute
	quietPeriodTasks = time.Minute
	// lateness is how far behind its cadence a reading may be and still count.
	lateness = 3 * time.Second
)

// track follows one signal of one service, from samples to readings and streaks.
type track struct {
	signal policy.Signal
	timing timing

	lows, highs series    // the samples in the window
	reading     point     // the latest; its time is zero before the first
	gapSince    time.Time // since when it has given too little to shrink on
	unreadSince time.Time // since when it has given nothing, for a cause other than a fresh start
	work        workMemory

	run     []point // the latest readings since the count changed, oldest first
	rising  series  // low values over the scale-out period
	falling series  // high values over the scale-in period

	load    loadMemory
	backlog backlogMemory
	symptom symptomMemory
}

// timing is a policy's timing as it applies to one signal.
type timing struct {
	every   time.Duration // between readings
	fresh   time.Duration // between those that count for a streak
	out, in policy.Streak
	tuned   bool // the policy leaves scale-in timing to us
}

func timingOf(p *policy.Policy, signal *policy.Signal) timing {
	t := timing{every: max(p.Interval, signal.Sample), out: p.Out.Streak, in: p.In.Streak}
	t.fresh = max(t.every, signal.Lag)
	if t.out == (policy.Streak{}) {
		t.out.Readings = 1
		if signal.Window < smoothWindow && signal.Deadline == 0 && signal.Lag == 0 {
			// A blip touches one more sample than it fills; one more again outlasts it.
			t.out.Readings = int(math.Ceil(float64(longestBlip)/float64(t.every))) + 2
		}
	}
	if t.tuned = t.in == (policy.Streak{}); t.tuned {
		t.in.Period = quietPeriod
		if signal.Class == policy.Load && signal.PerTask {
			t.in.Period = quietPeriodTasks
		}
	}
	return t
}

// period is the time that a streak spans. That of a count ends between two
// readings, so that jitter cannot bring an older one into it.
func (t timing) period(s policy.Streak) time.Duration {
	return cmp.Or(s.Period, time.Duration(s.Readings)*t.fresh-t.fresh/2)
}

// follow adopts the present policy. Readings outlive a change of thresholds,
// so that it takes effect at once, but not a change in what is measured.
func (t *track) follow(p *policy.Policy, signal *policy.Signal) {
	if t.signal != *signal {
		was := t.signal
		was.Out, was.In, was.Target = signal.Out, signal.In, signal.Target
		if was != *signal {
			*t = track{}
		}
		t.signal = *signal
	}
	timing := timingOf(p, signal)
	if timing.out != t.timing.out {
		t.rising.reset()
	}
	if timing.period(timing.in) > t.timing.period(t.timing.in) {
		t.falling.reset()
	}
	t.timing = timing
}

// observe takes in a sample, and makes a reading when one is due.
func (t *track) observe(p *policy.Policy, sample Sample) {
	next := reduce(sample, &t.signal, p.Warmup)
	if !t.signal.PerTask {
		t.work.observe(sample, next)
	}
	if t.signal.Deadline > 0 {
		next = t.backlog.pace.inSeconds(next, sample.Work, t.signal.Deadline)
	}
	// Half a sample of slack keeps jitter from moving a sample across an edge.
	slack := t.signal.Sample / 2
	if next.known && t.signal.Stat == "" {
		t.lows.add(next.at, next.low, t.signal.Window-slack)
		t.highs.add(next.at, next.high, t.signal.Window-slack)
		var n int
		next.low, n = t.lows.mean()
		next.high, _ = t.highs.mean()
		if float64(n) < p.Coverage*float64(t.signal.Window/t.signal.Sample) {
			next = missing(next.at, Cause{Reason: Collecting})
		} else if n > 1 && t.signal.PerTask {
			next.mean = t.perReplica(next.low, next.tasks) * float64(next.tasks) / float64(next.measured)
		} else if n > 1 {
			next.mean = t.perReplica(next.low, next.tasks)
		}
	}
	// A window that has just filled or failed, or a new cause of that, is news at any interval.
	news := next.known != t.reading.known || (!next.known && next.gap.Reason != t.reading.gap.Reason)
	if news || next.at.Sub(t.reading.at) >= t.timing.every-slack {
		t.record(p, next)
	}
}

func (t *track) record(p *policy.Policy, next point) {
	if t.stale(next.at) {
		t.restart()
	}
	if next.known && t.covered(p, next) {
		t.gapSince = time.Time{}
	} else {
		next.high = math.Inf(1)
		t.gapSince = cmp.Or(t.gapSince, next.at)
	}
	if reason := next.gap.Reason; next.known || reason == WarmingUp || reason == Measuring {
		t.unreadSince = time.Time{}
	} else {
		t.unreadSince = cmp.Or(t.unreadSince, next.at)
	}
	t.reading = next

	t.extendRun(next)
	if t.timing.out.Period > 0 {
		t.rising.add(next.at, next.low, t.timing.out.Period)
	}
	t.falling.add(next.at, next.high, t.timing.period(t.timing.in))
	if t.signal.Class == policy.Symptom {
		t.recordSymptom()
	} else {
		t.recordLoad()
	}
}

// extendRun counts a reading once, however often its source repeats it.
func (t *track) extendRun(next point) {
	// Reports come a little early or late.
	if last := len(t.run) - 1; last >= 0 && !next.asOf.IsZero() && next.asOf.Sub(t.run[last].asOf) < t.signal.Lag*4/5 {
		next.asOf = t.run[last].asOf
		t.run[last] = next
		return
	}
	if keep := max(t.timing.out.Readings, t.timing.in.Readings, saturatedReadings); len(t.run) >= keep {
		t.run = slices.Delete(t.run, 0, len(t.run)-keep+1)
	}
	t.run = append(t.run, next)
}

func (t *track) covered(p *policy.Policy, r point) bool {
	return !r.partial && float64(r.measured) >= p.Coverage*float64(r.tasks)
}

func (t *track) stale(now time.Time) bool {
	return now.Sub(t.reading.at) > t.timing.every+t.signal.Sample+lateness
}

// restart forgets the streaks.
func (t *track) restart() {
	t.run = t.run[:0]
	t.rising.reset()
	t.falling.reset()
}

// perReplica is what each of n replicas would show of a point's value.
func (t *track) perReplica(value float64, n int) float64 {
	if t.signal.Class == policy.Symptom {
		return value
	}
	return value / float64(max(n, 1))
}

func (t *track) above(low float64, n int) bool  { return t.perReplica(low, n) > t.signal.Out }
func (t *track) below(high float64, n int) bool { return t.perReplica(high, n) < t.signal.In }

// confirmedOut says whether n replicas have been above out for a whole streak,
// or else how much longer that takes at least.
func (t *track) confirmedOut(n int) (time.Duration, bool) {
	return t.confirmed(t.timing.out, &t.rising,
		func(r point) float64 { return r.low }, func(v float64) bool { return t.above(v, n) })
}

// confirmedIn is confirmedOut for readings below in.
func (t *track) confirmedIn(n int) (time.Duration, bool) {
	return t.confirmed(t.timing.in, &t.falling,
		func(r point) float64 { return r.high }, func(v float64) bool { return t.below(v, n) })
}

func (t *track) confirmed(s policy.Streak, past *series, value func(point) float64, beyond func(float64) bool) (time.Duration, bool) {
	if s.Period > 0 {
		wait, broken := past.against(s.Period, beyond)
		wait = max(wait, past.remaining(t.reading.at, s.Period))
		return wait, !broken && wait == 0
	}
	need := s.Readings
	for i := len(t.run) - 1; i >= 0 && need > 0 && beyond(value(t.run[i])); i-- {
		need--
	}
	return time.Duration(need) * t.timing.fresh, need == 0
}

// latest gives up to n of the newest readings since the count changed.
func (t *track) latest(n int) []point { return t.run[max(0, len(t.run)-n):] }

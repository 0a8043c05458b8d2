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
	// quietPeriod is the default in.streak.
	quietPeriod = 2 * time.Minute
	// lateness is how far behind its cadence a reading may be and still count.
	lateness = 3 * time.Second
)

// track follows one signal of one service, from samples to readings and streaks.
type track struct {
	signal policy.Signal
	timing timing

	lows, highs series // the samples in the window
	reading     point  // the latest; its time is zero before the first
	gapSince    time.Time

	run     []point // the latest readings since the count changed, oldest first
	rising  series  // low values over the scale-out period
	falling series  // high values over the scale-in period

	load    loadMemory
	symptom symptomMemory
}

// timing is a policy's timing as it applies to one signal.
type timing struct {
	every   time.Duration // between readings
	out, in policy.Streak
}

func timingOf(p *policy.Policy, signal *policy.Signal) timing {
	t := timing{every: max(p.Interval, signal.Sample), out: p.Out.Streak, in: p.In.Streak}
	if t.out == (policy.Streak{}) {
		t.out.Readings = 1
		if signal.Window < smoothWindow {
			// A blip touches one more sample than it fills; one more again outlasts it.
			t.out.Readings = int(math.Ceil(float64(longestBlip)/float64(t.every))) + 2
		}
	}
	t.in = cmp.Or(t.in, policy.Streak{Period: quietPeriod})
	return t
}

// period is the time that a streak spans. That of a count ends between two
// readings, so that jitter cannot bring an older one into it.
func (t timing) period(s policy.Streak) time.Duration {
	return cmp.Or(s.Period, time.Duration(s.Readings)*t.every-t.every/2)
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
	// Half a sample of slack keeps jitter from moving a sample across an edge.
	slack := t.signal.Sample / 2
	if next.known {
		t.lows.add(next.at, next.low, t.signal.Window-slack)
		t.highs.add(next.at, next.high, t.signal.Window-slack)
		var n int
		next.low, n = t.lows.mean()
		next.high, _ = t.highs.mean()
		if float64(n) < p.Coverage*float64(t.signal.Window/t.signal.Sample) {
			next = missing(next.at, Cause{Reason: Collecting})
		} else if n > 1 {
			next.mean = t.perReplica(next.low, next.tasks) * float64(next.tasks) / float64(next.measured)
		}
	}
	// A window that has just filled, or just failed, is news at any interval.
	if next.at.Sub(t.reading.at) >= t.timing.every-slack || next.known != t.reading.known {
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
	t.reading = next

	if keep := max(t.timing.out.Readings, t.timing.in.Readings, saturatedReadings); len(t.run) >= keep {
		t.run = slices.Delete(t.run, 0, len(t.run)-keep+1)
	}
	t.run = append(t.run, next)
	if t.timing.out.Period > 0 {
		t.rising.add(next.at, next.low, t.timing.out.Period)
	}
	t.falling.add(next.at, next.high, t.timing.period(t.timing.in))
	if t.signal.Class == policy.Load {
		t.recordLoad()
	} else {
		t.recordSymptom()
	}
}

func (t *track) covered(p *policy.Policy, r point) bool {
	return float64(r.measured) >= p.Coverage*float64(r.tasks)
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
	return time.Duration(need) * t.timing.every, need == 0
}

// latest gives up to n of the newest readings since the count changed.
func (t *track) latest(n int) []point { return t.run[max(0, len(t.run)-n):] }

// propose gives this signal's view of the service.
func (t *track) propose(p *policy.Policy, s *situation) Reading {
	r := Reading{
		Signal: t.signal.Name, Unit: t.signal.Unit,
		Out: t.signal.Out, In: t.signal.In, Target: t.signal.Target,
		Proposal: s.Wanted, Reason: Steady,
	}
	switch {
	case t.reading.at.IsZero():
		t.gapSince = cmp.Or(t.gapSince, s.Now)
		r.Reason = Collecting
		return r
	case t.stale(s.Now):
		t.gapSince = cmp.Or(t.gapSince, t.reading.at)
		r.Reason, r.Detail = NoData, "its source has stopped answering"
		return r
	}
	r.Measured, r.Tasks = t.reading.measured, t.reading.tasks
	if !t.reading.known {
		r.Reason, r.Detail = t.reading.gap.Reason, t.reading.gap.Detail
		return r
	}
	r.Value, r.Known = t.reading.mean, true

	if t.signal.Class == policy.Load {
		t.proposeLoad(p, s, &r)
	} else {
		t.proposeSymptom(p, s, &r)
	}
	if r.Reason == Steady && !t.covered(p, t.reading) {
		r.Reason, r.Detail = Unmeasured, t.reading.gap.Detail
	}
	return r
}

// mayShrink checks what every class needs before a scale-in, and otherwise
// leaves the reason in r.
func (t *track) mayShrink(p *policy.Policy, s *situation, r *Reading) bool {
	// A replica that did not run when the reading was taken is not an idle one.
	serving := s.Wanted
	if t.signal.PerTask {
		serving = min(serving, s.Running, t.reading.tasks)
	}
	if !t.below(t.reading.high, serving) || s.Wanted <= p.Min {
		return false
	}
	// Few running tasks say little about the load that all of them would meet.
	if float64(serving) < p.Coverage*float64(s.Wanted) {
		r.Reason, r.Detail = s.shortfall()
		return false
	}
	wait, ok := t.confirmedIn(serving)
	if !ok {
		r.Reason, r.Wait = ConfirmingIn, wait
	}
	return ok
}

// replicasFor is the count at which a total comes to the given share each.
func replicasFor(total, each float64) int {
	// The epsilon keeps 3 × 0.1 / 0.1 from rounding up to 4, and the bound keeps a wild value an int.
	return int(min(math.Ceil(total/each-1e-9), math.MaxInt32))
}

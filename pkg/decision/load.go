package decision

import (
	"math"
	"time"

	"github.com/waggle/waggle/pkg/policy"
)

const (
	// SaturatedShare is the share of its ceiling at which a task is saturated.
	SaturatedShare = 0.95
	// It must be there over this many readings.
	saturatedReadings = 3
	// Old tasks still work off their queues after new ones have started. That hides
	// no demand unless the new ones are busy too, and all together are at this share.
	saturatedShareOfAll = 0.85
	// A saturated service hides its demand, so it grows by a multiple, and a
	// small one by at least a handful: 1 becomes 6, 20 at least 30.
	saturatedFactor   = 1.5
	saturatedReplicas = 5
	// While replicas are starting, load must rise by this factor to count as new.
	newLoadFactor = 1.1
	// New tasks get this many readings to take up their share before a surge can end.
	surgeGrace = 3
)

// loadMemory is what a Load signal keeps besides its readings.
type loadMemory struct {
	// lasting holds, over the scale-in period, the load that lasted long enough
	// to have caused a growth, had there been fewer replicas.
	lasting series
	// surge is true from a growth until the overload is seen to be over. Growth
	// within it needs no new confirmation.
	surge bool
	grace int
	// answered is the load for which replicas were last asked. It is infinite
	// when that load was hidden by saturation.
	answered float64
	// grewFor is that load as it was at the last growth.
	grewFor float64
	rises   rises
	// lead is that of the last decision.
	lead time.Duration
	// rushing is the load of the latest rush, and rushedFor that of the last growth if a rush caused it.
	rushing, rushedFor float64
	cost               cost
}

func (t *track) recordLoad() {
	t.load.lasting.add(t.reading.at, t.lastingLoad(), t.timing.period(t.timing.in))
	if t.timing.tuned && !math.IsInf(t.reading.high, 1) {
		t.noteRise()
	}
}

// lastingLoad is the least load of the readings that make up a scale-out streak.
func (t *track) lastingLoad() float64 {
	least := t.reading.low
	for _, r := range t.latest(max(t.timing.out.Readings, 1)) {
		least = min(least, r.low)
	}
	return least
}

func (t *track) saturated() bool {
	readings := t.latest(min(saturatedReadings, max(t.timing.out.Readings, 1)))
	if t.signal.Ceiling == 0 || len(readings) == 0 || t.reading.mean < saturatedShareOfAll*t.signal.Ceiling {
		return false
	}
	sum := 0.0
	for _, r := range readings {
		sum += r.older
	}
	return sum/float64(len(readings)) >= SaturatedShare*t.signal.Ceiling
}

// loadChanged notes that the count has changed.
func (t *track) loadChanged(now time.Time, grew bool, by Reason) {
	ours := by != ""
	t.load.rushedFor = 0
	t.load.rises.sizedFor = t.load.rises.load
	t.load.surge, t.load.grace = grew && ours, surgeGrace
	if grew {
		t.load.answered = t.presentLoad()
		t.load.grewFor, t.warmup.coldSince = t.load.answered, time.Time{}
		t.restart()
		if by == Rush {
			t.rushed()
		}
		return
	}
	// Totals do not depend on the count, so the quiet time served still stands.
	t.run = t.run[:0]
	t.rising.reset()
}

func (t *track) presentLoad() float64 {
	if !t.reading.known || t.saturated() {
		return math.Inf(1)
	}
	return max(t.reading.low, t.reading.newest)
}

func (t *track) proposeLoad(p *policy.Policy, s *situation, r *Reading) {
	t.learnCost(s)
	t.load.lead = s.lead
	least, keep := t.reserved()
	r.Reserve = keep
	serving := t.reading.tasks
	if serving >= s.Wanted {
		t.load.answered = t.presentLoad()
		t.followSurge(s)
	}
	switch {
	case t.above(t.reading.low, serving):
		t.growLoad(p, s, r)
	case least > s.Wanted && s.Unplaceable == 0 && t.load.rises.risen():
		r.Proposal, r.Reason = least, Reserve
	case t.mayShrink(p, s, r):
		t.shrinkLoad(s, r)
	}
}

func (t *track) followSurge(s *situation) {
	if !t.load.surge || !t.reading.at.After(s.previous) {
		return
	}
	t.load.grace--
	t.load.surge = t.load.grace >= 0 || t.reading.older > t.signal.Out
}

// onlyBooting says whether the warm tasks still carry just the load that the last growth was for.
// The new ones have then taken none of it, and what they burn is their boot.
func (t *track) onlyBooting() bool {
	warm, before := t.reading.low-t.reading.booting, t.load.grewFor
	return t.reading.booting > 0 && warm <= before*newLoadFactor && warm >= before/newLoadFactor && !t.saturated()
}

func (t *track) growLoad(p *policy.Policy, s *situation, r *Reading) {
	serving, load := t.reading.tasks, t.lastingLoad()
	// Tasks that have just reached their limit cannot show a much higher load. A window, though, may only have caught up.
	swamped := t.saturated() && t.signal.Window <= t.signal.Sample && !math.IsInf(t.load.answered, 1)
	news := swamped || load > t.load.answered*newLoadFactor
	if serving < s.Wanted && (s.Unplaceable > 0 || t.load.answered == 0 || !news) {
		r.Reason, r.Detail = s.shortfall()
		return
	}
	tuned := p.Out.Streak == (policy.Streak{})
	if tuned && t.onlyBooting() {
		r.Reason = WarmingUp
		return
	}
	hidden := math.IsInf(t.load.grewFor, 1) || t.saturated()
	if t.load.surge && hidden && serving >= s.Wanted && len(t.run) > 0 && tuned {
		load = t.reading.low
	} else if wait, ok := t.confirmedOut(serving); !ok {
		r.Reason, r.Wait = ConfirmingOut, wait
		return
	}

	least, _ := t.reserved()
	count, reason := max(serving+1, replicasFor(load, t.signal.Target), least, t.trending(s.lead)), AboveOut
	if t.saturated() {
		// A slow starter waits longer for each wrong guess, so it guesses higher.
		handful := saturatedReplicas * math.Sqrt(max(1, s.lead.Seconds()/Lead(0).Seconds()))
		count = max(count, serving+int(handful), int(math.Ceil(saturatedFactor*float64(serving))))
		reason = Saturated
	}
	if count <= s.Wanted {
		r.Reason, r.Detail = s.shortfall()
		return
	}
	r.Proposal, r.Reason = count, reason
}

func (t *track) shrinkLoad(s *situation, r *Reading) {
	keep := r.Reserve
	if float64(keep) > worthShrinking*float64(s.Wanted) {
		r.Reason = Headroom
		return
	}
	load := max(t.falling.usual(), t.reading.high, t.reading.newest)
	count := min(replicasFor(load, t.signal.Target), s.Wanted-1)
	// Never a count that this load, or any that lasted in the period, would grow again.
	safe := func(peak float64) int { return max(count, 1, keep, replicasFor(max(load, peak), t.signal.Out)) }
	// A streak is served a little before the load that came ahead of it is forgotten. A small
	// step now would put the real one off by a whole cooldown.
	now, soon := safe(t.load.lasting.peak()), safe(t.load.lasting.peakSoon())
	if now >= s.Wanted || s.Wanted-now < now-soon {
		r.Reason = WouldRegrow
		return
	}
	r.Proposal, r.Reason = now, BelowIn
}

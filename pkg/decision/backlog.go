package decision

import (
	"time"

	"github.com/waggle/waggle/pkg/policy"
)

// backlogMemory is what a Backlog signal keeps besides its readings.
type backlogMemory struct {
	probes   probes
	pace     pace
	futility futility
	// answered is the backlog for which replicas were last asked.
	answered float64
}

// backlogChanged notes that the count has changed.
func (t *track) backlogChanged(now time.Time, from, to int, by Reason) {
	m := &t.backlog
	t.restart()
	m.answered = max(t.reading.low, t.reading.newest)
	if by == Wake && t.signal.Deadline == 0 {
		m.answered = t.work.value // newer than any reading
	}
	m.probes.changed(now, from, to, by)
}

func (t *track) proposeBacklog(p *policy.Policy, s *situation, r *Reading) {
	if t.above(t.reading.low, s.Wanted) {
		t.growBacklog(p, s, r)
		return
	}
	// Without a band, a backlog can be below in and still too much for one replica fewer.
	fewerWillDo := func(high float64) bool { return t.below(high, s.Wanted) && !t.above(high, s.Wanted-1) }
	if s.Wanted <= max(p.Min, 1) || !fewerWillDo(t.reading.high) {
		return
	}
	if wait, ok := t.confirmedLow(fewerWillDo); !ok {
		r.Reason, r.Wait = ConfirmingIn, wait
		return
	}
	formula := max(1, replicasFor(max(t.falling.usual(), t.reading.high), t.signal.Target))
	if p.In.Step.Percent == 100 {
		r.Proposal, r.Reason = min(formula, s.Wanted-1), BelowIn
		return
	}
	t.backlog.probes.propose(p, s, formula, r)
}

// verdictTime is how long replicas must have run without effect to count as useless.
func (t *track) verdictTime(p *policy.Policy) time.Duration {
	return max(p.Warmup+t.timing.period(t.timing.in), shortestMemory)
}

func (t *track) growBacklog(p *policy.Policy, s *situation, r *Reading) {
	backlog := t.lastingLoad()
	if keep, evidence := t.backlog.futility.verdict(t.reading.at, s.Wanted, t.verdictTime(p)); evidence != "" {
		r.Proposal, r.Reason, r.Detail = keep, NotHelping, evidence
	} else if s.Running < s.Wanted && (s.Unplaceable > 0 || backlog <= t.backlog.answered*newLoadFactor) {
		r.Reason, r.Detail = s.shortfall()
	} else if wait, ok := t.confirmedOut(s.Wanted); !ok {
		r.Reason, r.Wait = ConfirmingOut, wait
	} else {
		r.Proposal, r.Reason = max(s.Wanted+1, replicasFor(backlog, t.signal.Target)), AboveOut
	}
}

package decision

import (
	"time"

	"github.com/waggle/waggle/pkg/policy"
)

// backlogMemory is what a Backlog signal keeps besides its readings.
type backlogMemory struct {
	probes probes
	pace   pace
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
		t.growBacklog(s, r)
		return
	}
	// Without a band, a backlog can be below in and still too much for one replica fewer.
	fewerWillDo := func(high float64) bool { return t.below(high, s.Wanted) && !t.above(high, s.Wanted-1) }
	if s.Wanted <= max(p.Min, 1) || !fewerWillDo(t.reading.high) {
		return
	}
	if wait, ok := t.confirmed(t.timing.in, &t.falling, func(r point) float64 { return r.high }, fewerWillDo); !ok {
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

func (t *track) growBacklog(s *situation, r *Reading) {
	backlog := t.lastingLoad()
	if s.Running < s.Wanted && (s.Unplaceable > 0 || backlog <= t.backlog.answered*newLoadFactor) {
		r.Reason, r.Detail = s.shortfall()
	} else if wait, ok := t.confirmedOut(s.Wanted); !ok {
		r.Reason, r.Wait = ConfirmingOut, wait
	} else {
		r.Proposal, r.Reason = max(s.Wanted+1, replicasFor(backlog, t.signal.Target)), AboveOut
	}
}

package decision

import (
	"math"
	"time"

	"github.com/waggle/waggle/pkg/policy"
)

const (
	// A growth helped when the symptom fell to this share of what it was.
	helpedShare = 0.9
	// It also helped when the added replicas did this share of what the others do.
	usefulShare = 0.25
	// After this many growths in a row that did not help, growing stops.
	futileGrowths = 2
	// New replicas get their warm-up to show an effect, up to this long.
	longestSettling = 30 * time.Second
)

// symptomMemory is what a Symptom signal keeps besides its readings.
type symptomMemory struct {
	probes probes

	// A trial runs from a growth until the symptom has been gone for a while. It
	// looks at the older tasks: a new one is small at first, whatever the load.
	trial    bool
	before   float64   // the symptom at the last growth
	progress float64   // how fast work got done then
	added    float64   // that growth, as a share of the count before it
	after    bucket    // the symptom since that growth took effect
	judgeAt  time.Time // when it takes effect; zero until its replicas run
	futile   int       // earlier growths in a row that did not help
	lastHigh time.Time
}

func (t *track) recordSymptom() {
	m, r := &t.symptom, t.reading
	if !m.trial || !r.known {
		return
	}
	if !m.judgeAt.IsZero() && !r.at.Before(m.judgeAt) {
		m.after.sum += r.older
		m.after.n++
	}
	if r.older > t.signal.Out {
		m.lastHigh = r.at
	} else if r.at.Sub(m.lastHigh) > t.timing.period(t.timing.in) {
		m.trial, m.futile = false, 0
	}
}

// futileSoFar counts the growths in a row, the last included, that did not help.
// A deep backlog keeps a wait rising long after enough replicas have come, so
// more work getting done counts as help too.
func (t *track) futileSoFar() int {
	m := &t.symptom
	progress, _ := t.work.progress.mean()
	if !m.trial || m.after.mean() < helpedShare*m.before || progress-m.progress > usefulShare*m.added*math.Abs(m.progress) {
		return 0
	}
	return m.futile + 1
}

// symptomChanged notes that the count has changed.
func (t *track) symptomChanged(now time.Time, from, to int, by Reason) {
	m := &t.symptom
	t.restart()
	m.probes.changed(now, from, to, by)
	if by == "" {
		return
	}
	progress, _ := t.work.progress.mean()
	*m = symptomMemory{
		probes: m.probes, trial: by == AboveOut, futile: t.futileSoFar(),
		before: t.reading.older, progress: progress, added: float64(to-from) / float64(max(from, 1)), lastHigh: now,
	}
}

func (t *track) proposeSymptom(p *policy.Policy, s *situation, r *Reading) {
	m := &t.symptom
	if m.trial && m.judgeAt.IsZero() && s.Running >= s.Wanted {
		m.judgeAt = s.Now.Add(max(t.signal.Window+t.signal.Lag, min(p.Warmup, longestSettling)))
	}
	switch {
	case t.above(t.reading.low, s.Wanted):
		t.growSymptom(p, s, r)
	case t.mayShrink(p, s, r):
		level := max(t.falling.usual(), t.reading.high)
		m.probes.propose(p, s, max(1, replicasFor(level*float64(s.Wanted), t.signal.Target)), r)
	}
}

func (t *track) growSymptom(p *policy.Policy, s *situation, r *Reading) {
	m := &t.symptom
	wait, confirmed := t.confirmedOut(s.Wanted)
	switch {
	case s.Running < s.Wanted:
		r.Reason, r.Detail = s.shortfall()
	case m.trial && m.after.n == 0:
		r.Reason, r.Wait = Settling, max(0, m.judgeAt.Sub(s.Now))
	case t.futileSoFar() >= futileGrowths:
		r.Reason, r.Detail = NotHelping, "two growths did not lower it"
	case !confirmed:
		r.Reason, r.Wait = ConfirmingOut, wait
	default:
		count := replicasFor(t.reading.low*float64(s.Wanted), t.signal.Target)
		if p.Out.Step == (policy.Step{}) {
			// A symptom can be a hundred times its target at a slight overload.
			count = min(count, 2*s.Wanted)
		}
		r.Proposal, r.Reason = max(count, s.Wanted+1), AboveOut
	}
}

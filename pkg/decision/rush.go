package decision

import (
	"fmt"
	"math"
	"time"

	"github.com/waggle/waggle/pkg/policy"
)

// A rush is an overload that the gateway sees before any counter of CPU does. A growing queue alone
// does not show that replicas would help, since a slow database makes one too. So the requests
// that arrive must also cost more CPU than the replicas have.
const (
	// costSpan is how long the cost of a request is averaged over, and leastRequests how many it takes to know it.
	costSpan      = time.Minute
	leastRequests = 20
	// A rush is sized from a few tenths of a second, so another must be this much larger to count as new.
	newRushFactor = 1.4
)

// cost learns how much of a Load one request a second makes. Older samples weigh less.
type cost struct {
	load, requests float64
	at             time.Time
}

func (c *cost) add(at time.Time, load, rate float64, step time.Duration) {
	keep := math.Exp(-float64(at.Sub(c.at)) / float64(costSpan))
	*c = cost{keep*c.load + load*step.Seconds(), keep*c.requests + rate*step.Seconds(), at}
}

// learnCost takes only calm readings of warm tasks. What is burnt with no request is no request's cost.
func (t *track) learnCost(s *situation) {
	r, news := &t.reading, s.requests
	calm := news.Rated && !news.Swelling && news.Completing > 0 && r.booting == 0 && r.measured == r.tasks
	if t.signal.PerTask && calm && r.at.After(t.load.cost.at) {
		t.load.cost.add(r.at, r.low, news.Completing, t.step())
	}
}

// rushLoad is the load that the arriving requests will make, or 0 if they are no rush.
func (t *track) rushLoad(s *situation) float64 {
	news, serving := s.requests, float64(max(s.Running, 1))
	if !t.signal.PerTask || !news.Swelling || s.Running == 0 {
		return 0
	}
	// What was completed took no more than the tasks have, which bounds a cost that idle time has inflated.
	each := math.Inf(1)
	if news.Completing > 0 && t.signal.Ceiling > 0 {
		each = serving * t.signal.Ceiling / news.Completing
	}
	switch c := t.load.cost; {
	case c.requests >= leastRequests:
		each = min(each, c.load/c.requests)
	case t.reading.known && t.above(t.reading.low, t.reading.tasks) && news.Completing > 0:
		each = min(each, max(t.reading.low, serving*t.signal.Ceiling)/news.Completing)
	default:
		return 0
	}
	return each * news.Arriving
}

// proposeRush grows for a rush at once, and says whether it did. A policy with its own out.streak asks for patience.
func (t *track) proposeRush(p *policy.Policy, s *situation, r *Reading) bool {
	load := t.rushLoad(s)
	if p.Out.Streak != (policy.Streak{}) || !t.above(load, s.Wanted) {
		return false
	}
	if s.Running < s.Wanted && (s.Unplaceable > 0 || load <= t.load.rushedFor*newRushFactor) {
		return false
	}
	t.load.rushing, t.readAt = load, s.Now
	r.Proposal, r.Reason = max(s.Wanted+1, replicasFor(load, t.signal.Target)), Rush
	r.Detail = fmt.Sprintf("%.0f requests a second arrive, and %.0f are answered", s.requests.Arriving, s.requests.Completing)
	return true
}

// rushed notes a growth for a rush. Its load is known, so the saturated readings that follow hide nothing.
func (t *track) rushed() {
	m := &t.load
	m.surge, m.answered, m.grewFor, m.rushedFor = false, m.rushing, m.rushing, m.rushing
}

package simulate

import (
	"math"
	"slices"

	"github.com/waggle/waggle/pkg/policy"
)

const (
	hpaPeriod    = 15 // seconds between decisions
	hpaTolerance = 0.1
	hpaMemory    = 20 // recommendations, which make its five minutes of stabilisation
	// One growth reaches at most hpaFactor times the count, or hpaAtLeast.
	hpaFactor, hpaAtLeast = 2, 4
)

// hpa models Kubernetes' Horizontal Pod Autoscaler.
type hpa struct {
	// target is the share of the time for which a replica should be busy. It is infinite without a signal.
	target      float64
	least, most int

	cleared     float64 // since the last decision
	recommended [hpaMemory]int
}

func newHPA(p *policy.Policy, s *Scenario) *hpa {
	h := &hpa{target: math.Inf(1), least: max(p.Min, 1), most: p.Max}
	for i := range p.Signals {
		h.target = min(h.target, p.Signals[i].Target/full(&p.Signals[i], s))
	}
	return h
}

func (h *hpa) decide(second int, s *service) int {
	h.cleared += s.cleared
	if (second+1)%hpaPeriod != 0 {
		return s.wanted()
	}
	needed, count := h.cleared/hpaPeriod/h.target, s.wanted()
	h.cleared = 0
	if math.Abs(needed/float64(max(s.running, 1))-1) > hpaTolerance {
		count = max(h.least, int(min(math.Ceil(needed), float64(h.most))))
	}
	h.recommended[second/hpaPeriod%hpaMemory] = count
	if count > s.wanted() {
		return min(count, max(hpaFactor*s.wanted(), hpaAtLeast))
	}
	return min(slices.Max(h.recommended[:]), s.wanted())
}

package decision

import "github.com/waggle/waggle/pkg/policy"

// scale turns a Load's total into a Demand's.
func (t *track) scale() float64 {
	if t.signal.Cores > 0 {
		return t.signal.Cores / 100
	}
	return 1
}

// demand needs a whole reading.
func (t *track) demand() Demand {
	switch {
	case t.signal.Class == policy.Load:
		// Were the CPU of a boot counted, each forecast would teach the next to come earlier.
		total := max(t.lastingLoad()-t.reading.booting, 0)
		return Demand{Total: total * t.scale(), Known: true, Each: t.signal.Out * t.scale(), Saturated: t.saturated()}
	case t.signal.Class == policy.Backlog && t.work.last.Rated:
		return Demand{Total: t.work.last.Arriving, Known: usable(t.work.last.Arriving), Each: t.backlog.pace.each}
	default:
		return Demand{}
	}
}

// demandAtZero is not missing: nothing runs, so nothing is used.
func (t *track) demandAtZero() Demand {
	return Demand{Known: t.signal.Class == policy.Load, Each: t.signal.Out * t.scale()}
}

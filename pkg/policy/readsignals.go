package policy

import (
	"cmp"
	"slices"
)

func (p *parser) hasOwnSignal() bool {
	return slices.ContainsFunc(signals(), func(row signalRow) bool { return p.own.hasAny(row.labelNames()) })
}

// readSignals adds every signal that has a threshold, the service's or a default.
func (p *parser) readSignals(o *options) {
	atZero := false
	for _, row := range signals() {
		before := len(p.problems)
		sig, ok := p.readSignal(row)
		// A default that does not suit this service must not cost it its own signals.
		if !ok && !p.own.hasAny(row.labelNames()) && p.hasOwnSignal() {
			p.hints = append(p.hints, p.problems[before:]...)
			p.problems = p.problems[:before]
		}
		if ok {
			sig.Sample = max(o.Sample, row.Sample)
			sig.Window = max(cmp.Or(o.window, row.Window), sig.Sample)
			o.Signals = append(o.Signals, sig)
			atZero = atZero || row.atZero
		}
	}
	slices.SortFunc(o.Signals, func(a, b Signal) int { return cmp.Compare(a.Name, b.Name) })
	if o.Min == 0 && !atZero {
		p.report(p.inForce("min"), "no signal of this policy can be read at zero replicas, so nothing would start the service again; write min=1")
	}
}

// readSignal returns false for a signal that is absent or faulty.
func (p *parser) readSignal(row signalRow) (Signal, bool) {
	sig, before := row.Signal, len(p.problems)
	apply(p, &sig, row.Name+".", row.extras)
	given := p.readThresholds(row)
	if len(given) == 0 {
		if len(p.problems) == before {
			p.reportIdleExtras(row)
		}
		return Signal{}, false
	}

	sig.Unit = given[0].unit
	if !p.checkThresholds(row, given) {
		return Signal{}, false
	}
	if extra, fix := row.fit(&sig, p.service); extra != "" {
		p.report(p.inForce(row.Name+"."+extra), "%s", fix)
	} else if fix != "" {
		p.report(given[len(given)-1].label, "%s", fix)
	}
	if p.readable(row.labelNames()...) {
		p.checkReachable(sig, given)
	}
	derive(&sig, given)
	return sig, len(p.problems) == before
}

// reportIdleExtras names labels such as cpu.base on a signal without a threshold.
func (p *parser) reportIdleExtras(row signalRow) {
	for _, extra := range row.extras {
		if l, ok := p.own[row.Name+"."+extra.name]; ok {
			p.report(l, "this needs a threshold; add %s%s.out, .in or .target", prefix, row.Name)
		}
	}
}

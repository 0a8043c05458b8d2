package policy

import "cmp"

// A threshold is an in, target or out that somebody wrote.
type threshold struct {
	quantity
	which string
	label label
}

// readThresholds returns a signal's readable thresholds in the order in, target,
// out. They come from one layer, since a mix of two could be out of order.
func (p *parser) readThresholds(row signalRow) []threshold {
	for _, labels := range []layer{p.own, p.defaults} {
		var given []threshold
		found := false
		for _, which := range thresholdNames() {
			l, ok := labels[row.Name+"."+which]
			if !ok {
				continue
			}
			found = true
			p.read(l, false, func(text string) error {
				q, err := row.threshold.parse(text)
				if err == nil {
					given = append(given, threshold{q, which, l})
				}
				return err
			})
		}
		if found {
			return given
		}
	}
	return nil
}

// checkThresholds reports thresholds out of order, and returns false if they
// cannot even be compared.
func (p *parser) checkThresholds(row signalRow, given []threshold) bool {
	for i, low := range given {
		for _, high := range given[i+1:] {
			other := row.Name + "." + high.which + " (" + high.unit.Format(high.value) + ")"
			if low.unit != high.unit {
				p.report(low.label, "not in the same unit as %s; write both as percentages or both as sizes", other)
				return false
			}
			// A target may sit on either threshold, but in and out need a gap.
			if low.value > high.value || low.value == high.value && low.which == "in" && high.which == "out" {
				p.report(low.label, "must be below %s; lower it, or leave it out to have it derived", other)
				p.outOfOrder = true
				break
			}
		}
	}
	return true
}

// checkReachable reports thresholds that no reading can pass. Those in cores
// are exempt: they are absolute, and shared by services with different limits.
func (p *parser) checkReachable(sig Signal, given []threshold) {
	if sig.Ceiling == 0 || sig.Base == BaseCore {
		return
	}
	for _, t := range given {
		if t.value >= sig.Ceiling {
			p.report(t.label, "can never be passed, since a task at its limit reads %s; write a lower value", sig.Unit.Format(sig.Ceiling))
		}
	}
}

// derive fills in the thresholds that were left out, in the proportions
// 45:60:70 from in or out, and 55:70:80 from a target.
func derive(sig *Signal, given []threshold) {
	values := map[string]float64{}
	for _, t := range given {
		values[t.which] = t.value
	}
	in, target, out := values["in"], values["target"], values["out"]
	capped := func(v float64) float64 { return min(v, cmp.Or(sig.Ceiling, v)) }
	// Growth needs a reading above out, so a derived out stops half way to the ceiling.
	outAbove := func(from, wanted float64) float64 {
		if sig.Ceiling == 0 {
			return wanted
		}
		return max(from, min(wanted, (from+sig.Ceiling)/2))
	}

	switch {
	case target > 0 && sig.Class == Backlog:
		in, out = cmp.Or(in, target), cmp.Or(out, target)
	case target > 0:
		in = cmp.Or(in, capped(target)*55/70)
		out = cmp.Or(out, outAbove(target, target*80/70))
	case in > 0 && out > 0:
		target = max(in, capped((in+out)/2))
	case out > 0:
		in, target = capped(out)*45/70, capped(out)*60/70
	default:
		out = outAbove(in, in*70/45)
		target = in + (out-in)*(60-45)/(70-45)
	}
	sig.In, sig.Target, sig.Out = in, target, out
}

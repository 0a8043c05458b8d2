package report

import "testing"

// round has each task report in turn over ten seconds, with the given app times.
// It gives the highest responsetime that was read meanwhile.
func (r *rig) round(work ...int) (highest float64) {
	for second := range 10 {
		if task := second / 2; second%2 == 0 && task < len(work) {
			r.send(task, 7, r.traffic(10, 0, work[task]))
		}
		highest = max(highest, r.sample("responsetime").Value)
		r.pass(1)
	}
	return highest
}

func TestSlowTaskAmongFourNeverRaisesTheReadingAndIsNamedOnce(t *testing.T) {
	for _, stat := range []string{"avg", "p95"} {
		r := newRig(t, "rps.target=50 responsetime.out=100ms responsetime.stat="+stat, 4)
		for round := range 6 {
			if highest := r.round(800, 20, 22, 18); highest > 0.025 {
				t.Errorf("%s: read %v in round %d", stat, highest, round)
			}
			if got := r.store.Outliers(); round >= 2 && (len(got) != 1 || got[0].TaskID != "0" || got[0].ServiceID != "web") {
				t.Errorf("outliers in round %d: %+v", round, got)
			}
		}
		r.want("rps", 40)
		if lines := r.logs.FilterMessage("outlier").All(); len(lines) != 1 || lines[0].ContextMap()["node"] != "node0" {
			t.Errorf("logged %+v", lines)
		}
		if highest := max(r.round(20, 20, 22, 18), r.round(20, 20, 22, 18)); highest > 0.025 || len(r.store.Outliers()) > 0 {
			t.Errorf("%s: after it recovered, read %v with %+v", stat, highest, r.store.Outliers())
		}
	}
}

func TestOneSlowReportNamesNobody(t *testing.T) {
	r := newRig(t, "responsetime.out=100ms", 4)
	for _, last := range []int{20, 20, 900, 20, 20, 20} {
		if highest := r.round(20, 20, 20, last); highest > 0.025 || r.logs.Len() > 0 {
			t.Errorf("read %v, and logged %+v", highest, r.logs.All())
		}
	}
}

func TestWhatIsNoOutlierCountsInFull(t *testing.T) {
	for name, c := range map[string]struct {
		labels string
		work   []int
		want   float64
	}{
		"half are slow":    {"", []int{500, 500, 20, 20}, 0.26},
		"all are slow":     {"", []int{500, 500, 500, 500}, 0.5},
		"all are quick":    {"", []int{1, 1, 1, 5}, 0.002},
		"too few":          {"", []int{20, 500}, 0.26},
		"still warming up": {"warmup=2h", []int{20, 20, 20, 500}, 0.14},
		"switched off":     {"outlier=off", []int{20, 20, 20, 500}, 0.14},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "responsetime.out=100ms "+c.labels, len(c.work))
			for range 5 {
				r.round(c.work...)
			}
			r.want("responsetime", c.want)
			if r.logs.Len() > 0 {
				t.Errorf("logged %+v", r.logs.All())
			}
		})
	}
}

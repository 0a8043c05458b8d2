package policy

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestThresholdsLeftOutAreDerived(t *testing.T) {
	for _, c := range []struct {
		service Service
		want    []float64 // in, target, out, ceiling
	}{
		{service("cpu.out=70"), []float64{45, 60, 70, 100}},
		{service("cpu.target=70"), []float64{55, 70, 80, 100}},
		{service("cpu.in=45"), []float64{45, 60, 70, 100}},
		{service("cpu.in=30 cpu.out=70"), []float64{30, 50, 70, 100}},
		{service("cpu.in=30 cpu.target=70"), []float64{30, 70, 80, 100}},
		{service("cpu.target=70 cpu.out=70"), []float64{55, 70, 70, 100}},
		{service("cpu.target=98"), []float64{77, 98, 99, 100}},
		{service("cpu.out=140 cpu.base=reservation"), []float64{90, 120, 140, 200}},
		{service("cpu.out=70 cpu.in=30 cpu.base=core"), []float64{30, 50, 70, 50}},
		{service("cpu.out=70 cpu.base=core"), []float64{50 * 45.0 / 70, 50 * 60.0 / 70, 70, 50}},
		{unlimited("cpu.target=140"), []float64{110, 140, 160, 0}},
		{service("memory.target=98"), []float64{77, 98, 99, 100}},
		{unlimited("memory.out=700MiB"), []float64{450 << 20, 600 << 20, 700 << 20, 0}},
	} {
		t.Run(fmt.Sprint(c.service.Labels), func(t *testing.T) {
			s := mustParse(t, c.service).Signals[0]
			same(t, c.want, []float64{s.In, s.Target, s.Out, s.Ceiling})
		})
	}
}

func TestAcceptedThresholdsAreOrderedAndReachable(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		s := service("cpu.base=" + []string{"limit", "reservation", "core"}[random.IntN(3)])
		s.CPULimit = float64(random.IntN(5)) / 4
		for _, which := range thresholdNames() {
			if random.IntN(2) == 0 {
				s.Labels[prefix+"cpu."+which] = fmt.Sprint(1 + random.IntN(150))
			}
		}
		p := Parse(s, Defaults{}).Policy
		if p == nil {
			continue
		}
		accepted++
		sig := p.Signals[0]
		ordered := 0 < sig.In && sig.In <= sig.Target && sig.Target <= sig.Out
		if !ordered || sig.Ceiling > 0 && sig.Base != BaseCore && sig.Out >= sig.Ceiling {
			t.Fatalf("%+v gave %+v", s, sig)
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d policies were accepted", accepted)
	}
}

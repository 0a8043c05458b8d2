package simulate_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/simulate"
)

const defaults = "cpu.target=70 max=2000"

// madeUp starts on a Monday. Each ten seconds have their own count of requests, of which a replica serves 25 a second.
func madeUp(days int, startup time.Duration, level func(at time.Time, random *rand.Rand) float64) simulate.Scenario {
	s, random := traffic(), rand.New(rand.NewPCG(7, 7))
	s.Startup = startup
	for at := s.Start; at.Before(s.Start.AddDate(0, 0, days)); at = at.Add(10 * time.Second) {
		mean := level(at, random)
		load := max(0, mean+random.NormFloat64()*math.Sqrt(mean/250))
		for range 10 {
			s.Load = append(s.Load, load)
		}
	}
	return s
}

func officeHours(at time.Time, _ *rand.Rand) float64 {
	if day := at.Weekday(); day != time.Saturday && day != time.Sunday && at.Hour() >= 9 && at.Hour() < 17 {
		return 16
	}
	return 4
}

// wandering has no rhythm. It drifts, and now and then doubles for some minutes.
func wandering() func(time.Time, *rand.Rand) float64 {
	drift, burst := 0.0, 0.0
	return func(_ time.Time, random *rand.Rand) float64 {
		drift += -drift/200 + 0.04*random.NormFloat64()
		burst *= 0.95
		if random.IntN(500) == 0 {
			burst = 1
		}
		return 7 * math.Exp(drift) * (1 + burst)
	}
}

// These guard the defaults in pkg/decision/tuning.go. The bounds are shares of the HPA model's figures.
func TestTheDefaultsCostNoMoreThanTheHPAAndAreLateLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		traffic simulate.Scenario
		late    float64
	}{
		"three weeks of office hours": {madeUp(21, time.Minute, officeHours), 0.25},
		"no rhythm, a slow start":     {madeUp(2, time.Minute, wandering()), 0.9},
		"no rhythm, a quick start":    {madeUp(2, 10*time.Second, wandering()), 0.6},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := simulated(t, defaults, c.traffic)
			cost, late := got.Waggle.Cost/got.HPA.Cost, got.Waggle.LatePercent/got.HPA.LatePercent
			t.Logf("%.3f of the cost, %.3f of the late requests", cost, late)
			if cost > 1.05 || late > c.late {
				t.Errorf("want at most 1.05 and %g", c.late)
			}
		})
	}
}

func TestAForecastAddsLittleToTheCostOfTrafficWithNoRhythm(t *testing.T) {
	t.Parallel()
	s := madeUp(8, time.Minute, wandering())
	cost := func(labels string) float64 {
		outcome, err := simulate.Try(t.Context(), labelled(t, labels), s)
		if err != nil {
			t.Fatal(err)
		}
		return outcome.Cost
	}
	added := cost(defaults)/cost(defaults+" forecast=off") - 1
	t.Logf("it adds %.2f%%", 100*added)
	if added >= 0.02 {
		t.Error("want under 2%")
	}
}

func TestGivenCountsAreScoredAsTheyAre(t *testing.T) {
	got, err := simulate.Follow(t.Context(), []int{2, 2, 1, 1}, traffic(phase{4, 2}))
	if err != nil || got.Cost != 0.75 || got.LatePercent != 50 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := simulate.Follow(t.Context(), []int{2}, traffic(phase{4, 2})); err == nil {
		t.Error("one count was taken for four seconds")
	}
}

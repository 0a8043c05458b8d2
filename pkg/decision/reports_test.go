package decision_test

import (
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/decision"
)

// reported is a signal whose source has news every 10 s, of the count that ran then.
func reported(signal string, of func(running int) (value, rate float64)) feed {
	var last decision.Sample
	return func(r *rig) (string, decision.Sample) {
		if r.input.Now.Sub(last.AsOf) >= 10*time.Second {
			running := len(r.running())
			value, rate := of(running)
			last = decision.Sample{
				AsOf: r.input.Now, Value: value, Known: true, Running: running,
				Work: decision.Work{Arriving: rate, Completing: rate, Rated: true},
			}
		}
		return signal, last
	}
}

// overload needs the given count to serve 10 requests a second each.
func overload(needed int) feed {
	return reported("requestwait", func(running int) (float64, float64) {
		if running < needed {
			return 2, 10 * float64(running)
		}
		return 0.001, 10 * float64(needed)
	})
}

func TestFirstReportOfAnOverloadGrowsTheService(t *testing.T) {
	r := newRig(t, "requestwait.out=50ms", 1)
	r.step(overload(3))
	r.expect(2, decision.AboveOut, "requestwait is 2s, above 50ms")
}

func TestDeepOverloadKeepsGrowingWhileMoreRequestsGetServed(t *testing.T) {
	r := newRig(t, "requestwait.out=50ms max=40", 1)
	r.run(3*time.Minute, overload(14))
	r.expect(16, decision.ConfirmingIn)
}

func TestLockedDatabaseStopsTheGrowthAndSaysSo(t *testing.T) {
	r := newRig(t, "responsetime.out=200ms max=40", 2)
	r.run(20*time.Minute, reported("responsetime", func(int) (float64, float64) { return 5, 30 }))
	r.expect(8, decision.NotHelping, "replicas are not helping")
}

func TestStreakCountsEachReportOnce(t *testing.T) {
	r := newRig(t, "requestwait.out=50ms out.streak=3", 1)
	if took := r.untilChange(time.Minute, overload(3)); took != 21*time.Second {
		t.Errorf("three reports took %v", took)
	}
}

func TestNoWaitUnderTrafficShrinksByProbesAndNoTrafficGoesToMin(t *testing.T) {
	for rate, want := range map[float64]int{80: 6, 0: 1} {
		r := newRig(t, "requestwait.out=50ms", 8)
		r.untilChange(3*time.Minute, reported("requestwait", func(int) (float64, float64) { return 0, rate }))
		r.expect(want, r.last.Reason)
	}
}

func TestRequestRateSizesTheServiceInOneStep(t *testing.T) {
	r := newRig(t, "rps.target=50 max=40", 2)
	r.run(time.Minute, reported("rps", func(int) (float64, float64) { return 480, 480 }))
	r.expect(10, decision.Steady, "48 per replica")
	r.expectChanges(1)
}

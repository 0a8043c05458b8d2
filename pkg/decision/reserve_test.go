package decision_test

import (
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/decision"
)

// bursts is a load of 4 replicas for half a minute, and next to none for three minutes.
func bursts(r *rig, n int) {
	for range n {
		r.run(30*time.Second, demand(400))
		r.run(3*time.Minute, demand(20))
	}
}

func TestOneBurstIsForgottenWithinMinutes(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=50", 1)
	bursts(r, 1)
	r.expect(1, decision.Steady)
}

func TestRecurringBurstsAreLeftRoomUntilTheyStop(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=50", 1)
	bursts(r, 12)
	settled := len(r.changes)
	bursts(r, 10)
	r.expectChanges(settled)
	r.expect(r.wanted(), decision.Headroom, "keeps jumping")
	if r.wanted() < 4 || r.wanted() > 8 {
		t.Errorf("kept %d for bursts of 4:\n%s", r.wanted(), r.story())
	}
	r.run(45*time.Minute, demand(20))
	r.expect(1, decision.Steady)
}

func TestOwnScaleInStreakIsFollowedWhateverTheLoadDoes(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=50 in.streak=1m", 1)
	bursts(r, 15)
	r.expect(1, decision.Steady)
}

func TestBlipsAreNoJumps(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=50", 1)
	bursts(r, 3)
	for range 50 {
		r.run(28*time.Second, demand(20))
		r.run(2*time.Second, each("cpu", 100))
	}
	if r.wanted() != 1 {
		t.Errorf("got:\n%s", r.story())
	}
}

// burstsFrom gives every change under the same bursts, from a time on.
func burstsFrom(t *testing.T, start time.Time) string {
	r := newRig(t, "cpu.target=70 max=50", 8)
	r.began, r.input.Now = start, start
	for i := range r.starts {
		r.starts[i] = start.Add(-time.Hour)
	}
	r.run(70*time.Second, demand(300))
	r.run(30*time.Second, demand(700))
	r.run(3*time.Minute, demand(20))
	bursts(r, 4)
	r.run(20*time.Minute, demand(20))
	return r.story()
}

// A trace may count its seconds from 0, and a Scenario may have no Start.
func TestTheDateHasNoBearingOnTheRoom(t *testing.T) {
	want := burstsFrom(t, time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))
	for _, start := range []time.Time{time.Unix(0, 0), time.Unix(-300, 0), time.Unix(-86400, 0), {}} {
		if got := burstsFrom(t, start); got != want {
			t.Errorf("from %v:\n%s\nwant:\n%s", start.UTC(), got, want)
		}
	}
}

func TestTasksThatAreUnreadForAWhileMakeNoJumps(t *testing.T) {
	settled := func(unread float64) int {
		r := newRig(t, "cpu.target=70 max=50 coverage=50%", 1)
		bursts(r, 3)
		r.run(time.Minute, demand(2000))
		for _, total := range []float64{2000, 2000, 400} {
			for range 8 {
				r.run(70*time.Second, demand(total))
				r.run(5*time.Second, perTask("cpu", func(i, n int) float64 {
					if total > 400 && float64(i+1) <= unread*float64(n) {
						return -1
					}
					return total / float64(n)
				}))
			}
		}
		return r.last.Reserve
	}
	if want, got := settled(0), settled(0.4); got > want {
		t.Errorf("the reserve takes %d, and %d when every task was read", got, want)
	}
}

func TestAnIdleServiceIsNotGrownAgainForItsReserve(t *testing.T) {
	r := newRig(t, "prom.load.query=q prom.load.target=70 max=50", 1)
	for range 15 {
		r.run(30*time.Second, whole("prom.load", 400))
		r.run(3*time.Minute, whole("prom.load", 20))
	}
	r.expect(r.wanted(), decision.Headroom)
	settled := len(r.changes)
	r.run(30*time.Minute, whole("prom.load", 0))
	r.expectChanges(settled + 1)
	if r.wanted() != 1 {
		t.Errorf("got:\n%s", r.story())
	}
}

func TestAFadingMemoryOfAnOverloadGrowsNothing(t *testing.T) {
	for _, overload := range []time.Duration{time.Minute, 4 * time.Minute, 18 * time.Minute} {
		for _, after := range []float64{0, 3, 50} {
			r := newRig(t, "cpu.target=60 max=6", 1)
			r.run(2*time.Minute, demand(0))
			r.run(6*time.Minute, demand(220))
			r.run(overload, demand(540))
			settled := len(r.changes)
			r.run(time.Hour, demand(after))
			for _, change := range r.changes[settled:] {
				if change.To > change.From {
					t.Fatalf("grew under a steady load of %v:\n%s", after, r.story())
				}
			}
			r.expect(1, decision.Steady)
		}
	}
}

func TestALoadThatUsesUpTheReserveGrowsTheServiceBelowItsThreshold(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=50", 1)
	bursts(r, 15)
	kept, settled := r.wanted(), len(r.changes)
	r.run(20*time.Minute, demand(75*float64(kept)))
	if len(r.changes) == settled || r.changes[settled].Reason != decision.Reserve {
		t.Errorf("got:\n%s", r.story())
	}
}

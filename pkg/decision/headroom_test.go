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
	bursts(r, 4)
	settled := len(r.changes)
	bursts(r, 10)
	r.expectChanges(settled)
	if r.expect(r.wanted(), decision.Headroom, "keeps jumping"); r.wanted() < 5 || r.wanted() > 8 {
		t.Errorf("kept %d for bursts of 4:\n%s", r.wanted(), r.story())
	}
	r.run(15*time.Minute, demand(20))
	r.expect(1, decision.Steady)
}

func TestOwnScaleInStreakIsFollowedWhateverTheLoadDoes(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=50 in.streak=1m", 1)
	bursts(r, 6)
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

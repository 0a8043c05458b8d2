package decision_test

import (
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/decision"
)

func TestMemoryThatGrowthDoesNotLowerStopsAfterTwoGrowths(t *testing.T) {
	filling := func(r *rig) (string, decision.Sample) {
		signal, sample := each("memory", 78)(r)
		for i, task := range sample.Tasks {
			sample.Tasks[i].Value = min(78, 2*task.Age.Seconds())
		}
		return signal, sample
	}
	for _, memory := range []feed{each("memory", 78), filling} {
		r := newRig(t, "memory.out=70", 1)
		r.run(time.Hour, memory)
		r.expect(3, decision.NotHelping, "not helping")
		r.expectChanges(2)
		if !r.last.Warning {
			t.Fatal("giving up is no warning")
		}
	}
}

func TestMemoryKeepsGrowingWhileThatHelps(t *testing.T) {
	r := newRig(t, "memory.out=70 max=20 out.step=1", 1)
	r.run(time.Hour, perTask("memory", func(_, n int) float64 { return 400 / float64(n) }))
	r.expect(6, decision.Steady)
}

func TestGivingUpEndsOnceTheSymptomHasGone(t *testing.T) {
	r := newRig(t, "memory.out=70", 1)
	r.run(10*time.Minute, each("memory", 78))
	r.run(5*time.Minute, each("memory", 68))
	r.untilChange(time.Minute, each("memory", 78))
	r.expect(4, decision.AboveOut)
}

func TestSymptomShrinksByProbes(t *testing.T) {
	r := newRig(t, "memory.out=70", 8)
	r.untilChange(5*time.Minute, each("memory", 5))
	r.expect(6, decision.Probe)
	r.run(time.Hour, each("memory", 5))
	r.expect(1, decision.Steady)
}

func TestCountThatProvedTooSmallIsTriedEverMoreRarely(t *testing.T) {
	cliff := perTask("memory", func(_, n int) float64 {
		if n < 3 {
			return 80
		}
		return 20
	})
	r := newRig(t, "memory.out=70", 3)
	r.run(10*time.Minute, cliff)
	r.expect(3, decision.TooSmall)
	r.run(110*time.Minute, cliff)
	r.expectChanges(8) // probes after 2, 17, 47 and 107 minutes, each undone
}

func TestUnreadableSignalBlocksOnlyScaleIn(t *testing.T) {
	r := newRig(t, "cpu.out=70 memory.out=70", 4)
	r.run(10*time.Minute, each("cpu", 1), each("memory", -1))
	r.expectChanges(0)
	r.untilChange(5*time.Second, each("cpu", 90), each("memory", -1))
	r.expect(6, decision.AboveOut)
}

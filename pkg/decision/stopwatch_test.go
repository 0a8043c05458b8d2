package decision_test

import (
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/decision"
)

func TestTheStartupIsMeasuredFromAGrowthUntilItsReplicasCarryLoad(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=50", 2)
	r.startup = 40 * time.Second
	if d := r.run(time.Minute, demand(100)); d.Startup != 0 {
		t.Errorf("before any growth it is %v", d.Startup)
	}
	if d := r.run(2*time.Minute, demand(175)); (d.Startup - r.startup).Abs() > 2*time.Second {
		t.Errorf("got %v:\n%s", d.Startup, r.story())
	}
}

func TestATaskThatRunsAndTakesNoLoadIsStillStarting(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=3", 2)
	d := r.run(2*time.Minute, func(r *rig) (string, decision.Sample) {
		tasks := r.running()
		for i := range tasks {
			tasks[i].Measured = true
			if tasks[i].Age > 25*time.Second {
				tasks[i].Value = 85
			}
		}
		return "cpu", decision.Sample{Tasks: tasks}
	})
	if d.Startup < 25*time.Second || d.Startup > 29*time.Second {
		t.Errorf("got %v", d.Startup)
	}
}

func TestAWaitForANodeIsNoStartup(t *testing.T) {
	r := newRig(t, "cpu.target=70 max=3", 2)
	r.startup, r.input.Startup = 5*time.Minute, 20*time.Second
	r.untilChange(time.Minute, demand(175))
	r.input.Unplaceable = 1
	r.run(4*time.Minute, demand(175))
	r.input.Unplaceable = 0
	if d := r.run(3*time.Minute, demand(175)); d.Startup != 20*time.Second {
		t.Errorf("got %v", d.Startup)
	}
}

func TestAForecastIsOnlyAFloorWithinMax(t *testing.T) {
	for labels, want := range map[string]int{"max=50": 12, "max=8": 8, "max=50 forecast=observe": 2, "max=50 forecast=off": 2} {
		r := newRig(t, "cpu.target=70 "+labels, 2)
		r.input.Forecast = decision.Expectation{Signal: "cpu", Replicas: 12, Why: "ahead of 09:00"}
		if r.run(5*time.Minute, demand(130)); r.wanted() != want {
			t.Errorf("with %s:\n%s", labels, r.story())
		}
		r.input.Forecast = decision.Expectation{Signal: "cpu", Replicas: 1}
		if r.run(5*time.Minute, demand(130)); r.wanted() != 2 {
			t.Errorf("after the rise, with %s:\n%s", labels, r.story())
		}
	}
}

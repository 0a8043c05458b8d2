package e2e

import (
	"testing"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
)

func TestLabelsTakeEffectWhenAddedChangedAndRemoved(t *testing.T) {
	s := parallel(t).CPUService(lab.Spec{Name: "relabel"})
	s.Reaches(1, 1)
	first := s.TaskIDs()

	s.Update("--label-add=autoscale.enable=true", "--label-add=autoscale.min=2")
	s.Reaches(2, 2)

	s.Update("--label-add=autoscale.min=3")
	s.Reaches(3, 3)
	assertSubset(t, first, s.TaskIDs())

	s.Update("--label-rm=autoscale.enable", "--label-rm=autoscale.min", "--replicas=1")
	s.Stays(1, 15*time.Second)
}

func TestDryRunLogsOnceAndNeverWrites(t *testing.T) {
	s := parallel(t).CPUService(lab.Spec{Name: "dry", Labels: "cpu.out=70 min=3 dry-run=true"})

	if line := s.Logs("would scale"); line.From != 1 || line.To != 3 {
		t.Errorf("want from 1 to 3: %s", line.Text)
	}
	s.Stays(1, 10*time.Second)
	if lines := s.Log("would scale"); len(lines) != 1 {
		t.Errorf("said so %d times, want once", len(lines))
	}
}

func TestBadLabelIsNamedOnceAndHarmsNoService(t *testing.T) {
	x := parallel(t)
	bad := x.CPUService(lab.Spec{Name: "typo", Labels: quick + "cpu.otu=70 cpu.in=30", Flags: []string{"--replicas=2"}})
	good := x.CPUService(lab.Spec{Name: "neighbour", Labels: quick + "cpu.out=70 max=2", Demand: lab.Demand{Each: 90}})

	bad.Logs("invalid policy", "cpu.otu", "70", "cpu.out")
	good.Reaches(2, 2)
	good.Set(lab.Demand{})
	good.Reaches(1, 1)

	bad.Stays(2, 5*time.Second) // it has now been idle for longer than its neighbour needed to shrink
	if lines := bad.Log("invalid policy"); len(lines) != 1 {
		t.Errorf("reported %d times, want once", len(lines))
	}
}

package e2e

import (
	"errors"
	"testing"

	"github.com/waggle/waggle/e2e/internal/lab"
)

func TestOneControllerWritesAndAnotherTakesOver(t *testing.T) {
	x := alone(t)
	first, err := shared.Leader()
	x.Must(err)
	s := x.CPUService(lab.Spec{Name: "takeover", Labels: quick + "cpu.out=70 max=2", Demand: lab.Demand{Each: 90}})
	s.Reaches(2, 2)
	s.Logs("scaled")

	x.Docker(first.Node, "kill", first.Container)
	s.Set(lab.Demand{})
	var second lab.Line
	x.Until("a new leader", func() error {
		if second, err = shared.Leader(); err == nil && second.Container == first.Container {
			return errors.New("the killed controller was the last to lead")
		}
		return err
	})
	s.Reaches(1, 1)
	s.Logs("scaled", `"to":1`)

	writes := s.Log("scaled")
	if len(writes) != 2 || writes[0].Container != first.Container || writes[1].Container != second.Container {
		t.Errorf("want one write by node %d and then one by node %d, got:\n%s", first.Node, second.Node, writes)
	}
	for _, line := range shared.Log().Where("leading", "") {
		if line.Time.After(first.Time) && line.Container != second.Container {
			t.Errorf("node %d led as well: %s", line.Node, line.Text)
		}
	}
}

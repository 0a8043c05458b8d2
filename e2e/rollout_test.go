package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
)

// The delay keeps the update running for minutes, so a growth that waits for its end fails the test.
func TestARushInARolloutIsAnsweredOnceANewTaskHasProvedItself(t *testing.T) {
	const monitor = 12 * time.Second
	x := parallel(t)
	s := x.Example("app.yml", lab.Spec{
		Name: "midrollout", Labels: "min=2 max=4",
		Compose: "healthcheck: {test: [CMD, /workload, pass], interval: 5s}, " +
			"deploy: {replicas: 2, update_config: {delay: 10m, monitor: " + monitor.String() + "}}",
	})
	s.Reaches(2, 2)
	old, record := s.TaskIDs(), s.Record()
	s.Redeploy(x.Override("environment: [RELEASE=2]"))
	s.Stays(2, 10*time.Second)
	s.Set(lab.Demand{Each: 100})

	provedAt := awaitNewTask(x, s, old).Status.Timestamp.Add(monitor)
	s.Logs("scaled", `"from":2`)
	events := record()
	growth := events[slices.IndexFunc(events, func(e lab.Event) bool { return e.To > e.From })]
	t.Logf("grew %s after the first new task had proved itself", growth.At.Sub(provedAt).Round(10*time.Millisecond))
	if growth.At.Before(provedAt) {
		t.Errorf("grew at %s, before the proof at %s", growth.At, provedAt)
	}
	s.Reaches(3, 4)
}

func awaitNewTask(x *lab.Test, s *lab.Service, old []string) (task lab.Task) {
	x.Until("a new task to run", func() error {
		tasks, err := x.Lab.Running(s.Name)
		if i := slices.IndexFunc(tasks, func(t lab.Task) bool { return !slices.Contains(old, t.ID) }); i >= 0 {
			task = tasks[i]
			return nil
		}
		return fmt.Errorf("only old ones do (error: %w)", err)
	})
	return task
}

// fragileRollout is an update under failure_action: rollback whose first task runs. The new spec
// mounts a folder, so its tasks start for only as long as that is there.
type fragileRollout struct {
	*lab.Service
	x            *lab.Test
	good, folder string
}

func beginFragileRollout(x *lab.Test, name string, replicas int, updateConfig string) fragileRollout {
	s := x.Example("app.yml", lab.Spec{
		Name: name, Labels: fmt.Sprintf("min=%d max=9", replicas),
		Compose: fmt.Sprintf("deploy: {replicas: %d, update_config: {parallelism: 0, failure_action: rollback}}", replicas),
	})
	s.Reaches(replicas, replicas)
	r := fragileRollout{Service: s, x: x, good: s.Inspect().Shape(), folder: x.Lab.DemandDir(name + "-release")}
	x.Must(os.MkdirAll(r.folder, 0o755))
	old := s.TaskIDs()
	s.Redeploy(x.Override(fmt.Sprintf(`volumes: ["%s:/release"], deploy: {update_config: {parallelism: 1, %s}}`, r.folder, updateConfig)))
	awaitNewTask(x, s, old)
	return r
}

func (r fragileRollout) wantGoodSpec(t *testing.T, count int) {
	t.Helper()
	r.Logs("rolled back", `"by":"waggle"`, fmt.Sprintf(`"replicas":%d`, count))
	awaitUpdate(r.x, r.Service, "completed")
	r.Reaches(count, count)
	if got := r.Inspect().Shape(); got != r.good {
		t.Errorf("ended on\n%s\nwant\n%s", got, r.good)
	}
}

// With a failure ratio Waggle leaves the verdict to Swarm. That "rolls back" to the new spec, and
// only a leader that did not make the growth can mend that.
func TestARolloutWhoseThirdTaskFailsAfterAGrowthEndsOnTheGoodSpec(t *testing.T) {
	x := alone(t)
	leader, err := shared.Leader()
	x.Must(err)
	r := beginFragileRollout(x, "third", 4, "delay: 30s, max_failure_ratio: 0.1")
	record := r.Record()
	x.Waggle(1, "pin", r.Name, "6")
	r.Logs("scaled", `"from":4`, `"to":6`)
	r.Reaches(6, 6)
	takeOver(t, x, leader, "KILL")
	x.Must(os.Remove(r.folder))

	r.wantGoodSpec(t, 6)
	if got, want := countChanges(record()), []string{"4>6", "6>4", "4>6"}; !slices.Equal(got, want) {
		t.Errorf("the count went %v, want %v", got, want)
	}
}

// Swarm does not watch the tasks that a growth adds, and here no other is left to fail.
func TestARolloutWhoseAddedTaskFailsEndsOnTheGoodSpec(t *testing.T) {
	x := parallel(t)
	r := beginFragileRollout(x, "added", 1, "delay: 10m")
	x.Must(os.Remove(r.folder))
	x.Waggle(1, "pin", r.Name, "2")
	r.wantGoodSpec(t, 2)
}

package swarm

import (
	"testing"
	"time"

	dockerswarm "github.com/docker/docker/api/types/swarm"
)

func TestANewTaskLacksAnAddressOnlyIfItStaysNew(t *testing.T) {
	for age, want := range map[time.Duration]Phase{3 * time.Second: Waiting, time.Minute: Unplaceable} {
		raw := taskJSON{DesiredState: dockerswarm.TaskStateRunning}
		raw.Status.State, raw.Status.Timestamp = dockerswarm.TaskStateNew, time.Now().Add(-age)
		if task := raw.task(&Service{}); task.Phase != want || (task.Error != "") != (want == Unplaceable) {
			t.Errorf("after %s: phase %d with error %q, want phase %d", age, task.Phase, task.Error, want)
		}
	}
}

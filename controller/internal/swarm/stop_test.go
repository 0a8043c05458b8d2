package swarm

import (
	"testing"
	"time"
)

func TestASpecSaysHowItsTasksStopAndWhetherTheyAreReplaced(t *testing.T) {
	for template, want := range map[string]Stopping{
		`{}`: {Grace: 10 * time.Second},
		`{"ContainerSpec":{"StopGracePeriod":90000000000}}`:     {Grace: 90 * time.Second},
		`{"ContainerSpec":{"StopGracePeriod":0}}`:               {},
		`{"RestartPolicy":{"Condition":"any","MaxAttempts":0}}`: {Grace: 10 * time.Second},
		`{"RestartPolicy":{"Condition":"none"}}`:                {10 * time.Second, "condition: none"},
		`{"RestartPolicy":{"Condition":"on-failure"}}`:          {10 * time.Second, "condition: on-failure"},
		`{"RestartPolicy":{"Condition":"any","MaxAttempts":3}}`: {10 * time.Second, "max_attempts: 3"},
	} {
		raw := serviceJSON{Spec: []byte(`{"TaskTemplate":` + template + `}`)}
		service, err := raw.service()
		if err != nil {
			t.Fatal(err)
		}
		if service.Stopping != want {
			t.Errorf("%s gave %+v, want %+v", template, service.Stopping, want)
		}
	}
}

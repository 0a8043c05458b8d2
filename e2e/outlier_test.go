package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
)

func TestASlowTaskIsNamedGrowsNothingAndIsReplacedOnRequest(t *testing.T) {
	x := parallel(t)
	// At 100 ms a request, and 1 s in the slow task, the mean of all four is over the threshold.
	x.Stack("noisy", x.File("stack.yml", fmt.Sprintf(`
version: "3.8"
services:
  web:
    image: workload:latest
    command: [slots, "20"]
    environment: {JUDOSCALE_URL: "http://waggle:7071/report/{{.Task.ID}}"}
    networks: [waggle]
    deploy: {replicas: 4, endpoint_mode: dnsrr, labels: [%s]}
  load:
    image: workload:latest
    command: [load, "noisy_web:8080", "20:10m"]
    networks: [waggle]
    deploy: {endpoint_mode: dnsrr}
networks: {waggle: {external: true}}
`, stackLabels(quick+"responsetime.out=250ms min=4 max=6"))))
	s := x.Service("noisy_web")
	s.Reaches(4, 4)
	readsBetween(x, s, "responsetime", 0.09, 0.2)
	before := s.TaskIDs()
	slow := before[0]
	node, hostname, container := whereIs(x, slow)

	x.Must(x.Lab.Signal(node, container, "USR1"))
	s.Logs("outlier", slow, fmt.Sprintf(`"node":%q`, hostname))
	s.Stays(4, 5*time.Second)
	if now := s.TaskIDs(); !slices.Equal(now, before) {
		t.Fatalf("under outlier=report the tasks went from %v to %v", before, now)
	}

	s.Update("--label-add=autoscale.outlier=restart")
	s.Logs("outlier replaced", slow)
	after := s.TaskIDs()
	kept := slices.DeleteFunc(slices.Clone(after), func(id string) bool { return !slices.Contains(before, id) })
	if len(after) != 4 || !slices.Equal(kept, before[1:]) {
		t.Errorf("the tasks went from %v to %v, want only %s replaced", before, after, slow)
	}
	if state := x.Docker(1, "inspect", "--type=task", "--format={{.Status.State}}", slow); state != "complete" {
		t.Errorf("the slow task ended as %q, want a clean exit", state)
	}
	if scaled := s.Log("scaled"); len(scaled) > 0 {
		t.Errorf("one slow task scaled the service:\n%s", scaled)
	}
}

func whereIs(x *lab.Test, task string) (node int, hostname, container string) {
	nodeID, container, _ := strings.Cut(x.Docker(1, "inspect", "--type=task", "--format={{.NodeID}} {{.Status.ContainerStatus.ContainerID}}", task), " ")
	for node = 1; node <= managers+workers; node++ {
		var info struct {
			Name  string
			Swarm struct{ NodeID string }
		}
		x.Must(x.Lab.Get(node, "/info", &info))
		if info.Swarm.NodeID == nodeID {
			return node, info.Name, container
		}
	}
	x.Must(fmt.Errorf("task %s is on no node of the lab", task))
	return 0, "", ""
}

func TestARestarterRefusesOtherServicesOnThePrivateNetwork(t *testing.T) {
	x := parallel(t)
	x.Stack("bystander", x.File("stack.yml", fmt.Sprintf(`
version: "3.8"
services:
  caller:
    image: workload:latest
    entrypoint: [/usr/bin/env, node, -e]
    command:
      - |
        fetch("http://waggle_restarter:7073/v1/stop", {method: "POST"})
          .then(reply => reply.text())
          .then(text => process.exit(text.includes("only controllers") ? 0 : 1))
    volumes: [%s]
    networks: [waggle_private]
    deploy: {endpoint_mode: dnsrr, restart_policy: {condition: on-failure}}
networks: {waggle_private: {external: true}}
`, machinePrograms)))
	caller := x.Service("bystander_caller")
	x.Until("the caller to be refused", func() error {
		time.Sleep(time.Second) // each look starts a process
		if states := x.Docker(1, "service", "ps", "--format={{.CurrentState}}", caller.Name); !strings.Contains(states, "Complete") {
			return fmt.Errorf("its tasks are: %s", states)
		}
		return nil
	})
}

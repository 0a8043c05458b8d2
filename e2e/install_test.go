package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/waggle/waggle/e2e/internal/lab"
)

const withSocket = "--volume=/var/run/docker.sock:/var/run/docker.sock"

func TestAgentRunsUnprivileged(t *testing.T) {
	x := parallel(t)
	agent := x.Docker(firstWorker, "ps", "--quiet", "--filter=label=com.docker.swarm.service.name=waggle_agent")

	got := x.Docker(firstWorker, "inspect", agent, "--format",
		"{{.Config.User}} {{.HostConfig.CapDrop}} {{range .Mounts}}{{.Source}} {{.RW}}{{end}}")
	if want := "65534:65534 [ALL] /sys/fs/cgroup false"; got != want {
		t.Errorf("user, dropped capabilities and mounts are %q, want %q", got, want)
	}
	if x.Docker(firstWorker, "exec", agent, "waggle", "version") == "" {
		t.Error("waggle version printed nothing")
	}
}

func TestStartInTheWrongPlaceNamesTheCause(t *testing.T) {
	x := parallel(t)
	assertRefusesToStart(t, x, firstWorker, "manager", withSocket)
	assertRefusesToStart(t, x, 1, "docker.sock")
	assertRefusesToStart(t, x, 1, "permission", withSocket, "--user=65534")
}

func assertRefusesToStart(t *testing.T, x *lab.Test, node int, want string, flags ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), lab.Patience)
	defer cancel()
	run := []string{"docker", "-H", x.Lab.Host(node), "run", "--rm", "--network=none"}
	out, err := x.Lab.Command(ctx, node, slices.Concat(run, flags, []string{"waggle:latest", "run"})...).CombinedOutput()

	var exit *exec.ExitError
	if !errors.As(err, &exit) || exit.ExitCode() != 1 {
		t.Errorf("with %v it ended with %v, want status 1", flags, err)
	}
	_, message, _ := strings.Cut(strings.TrimSpace(string(out)), "\n") // after the "starting" line
	if !strings.Contains(message, want) || strings.Contains(message, "\n") {
		t.Errorf("with %v, want one line about %q, got:\n%s", flags, want, out)
	}
}

func TestControllerAloneServesAOneNodeSwarm(t *testing.T) {
	x := apart(t, "solo", 1)
	x.Docker(1, "swarm", "leave", "--force")
	assertRefusesToStart(t, x, 1, "swarm init", withSocket)

	x.Docker(1, "swarm", "init", "--advertise-addr=eth0")
	controller := x.Docker(1, "run", "--detach", withSocket, "waggle:latest", "run")

	s := x.CPUService(lab.Spec{Name: "solo", Labels: quick + "cpu.out=70 max=2", Demand: lab.Demand{Each: 90}})
	s.Reaches(2, 2)
	s.Set(lab.Demand{})
	s.Reaches(1, 1)

	x.Docker(1, "exec", controller, "waggle", "healthcheck")
	x.Docker(1, "stop", controller)
	if status := x.Docker(1, "wait", controller); status != "0" {
		t.Errorf("stopped with status %s, want 0:\n%s", status, x.Lab.Log())
	}
}

// The controller runs outside a container here, since a container goes down with its engine.
func TestControllerRidesOutAnEngineRestart(t *testing.T) {
	x := apart(t, "restart", 1)
	startOnHost(t, x)
	s := x.CPUService(lab.Spec{Name: "restart", Labels: quick + "cpu.out=70 max=2", Demand: lab.Demand{Each: 90}})
	s.Reaches(2, 2)

	x.Must(x.Lab.Disturb("crash", 1))
	x.Must(x.Lab.Disturb("boot", 1))

	s.Reaches(2, 2)
	s.Update("--label-add=autoscale.max=3")
	s.Reaches(3, 3)
}

// startOnHost runs the image's binary as a plain process on node 1, and expects a clean stop.
func startOnHost(t *testing.T, x *lab.Test) {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "waggle")
	x.Docker(1, "cp", x.Docker(1, "create", "waggle:latest")+":/usr/local/bin/waggle", binary)

	var log strings.Builder
	cmd := x.Lab.Command(context.Background(), 1, binary, "run")
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+x.Lab.Host(1))
	cmd.Stdout, cmd.Stderr = &log, &log
	x.Must(cmd.Start())
	t.Cleanup(func() {
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
			t.Error(err)
		}
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("the controller ended with error %v; its log:\n%s", err, &log)
		}
	})
}

package lab

import (
	"encoding/json"
	"fmt"

	"github.com/waggle/waggle/pkg/api"
)

// The services of examples/waggle.yml.
const (
	Controller = "waggle_waggle"
	Agent      = "waggle_agent"
)

// Container waits for a service to have a container on a node, healthy or not, and gives its ID.
func (l *Lab) Container(node int, service string) (string, error) {
	filter := filtered("label", "com.docker.swarm.service.name="+service)
	var found []struct{ ID string }
	err := l.Until(fmt.Sprintf("%s on node %d", service, node), func() error {
		if err := l.Get(node, "/containers/json"+filter, &found); err != nil || len(found) == 1 {
			return err
		}
		return fmt.Errorf("it has %d containers", len(found))
	})
	if err != nil {
		return "", err
	}
	return found[0].ID, nil
}

// Signal sends a signal such as STOP to a container. Unlike docker pause, that one leaves a process
// that can still be killed when the lab is removed.
func (l *Lab) Signal(node int, container, signal string) error {
	_, err := l.Docker(node, "kill", "--signal="+signal, container)
	return err
}

// Waggle runs a waggle command inside a node's controller, with input on its stdin, and returns its output.
func (l *Lab) Waggle(node int, input string, args ...string) (string, error) {
	container, err := l.Container(node, Controller)
	if err != nil {
		return "", err
	}
	return l.run(l.ctx, input, "docker", append([]string{"-H", l.Host(node), "exec", "-i", container, "waggle"}, args...)...)
}

// Waggle runs a waggle command inside a node's controller, and returns its output.
func (x *Test) Waggle(node int, args ...string) string {
	x.t.Helper()
	out, err := x.Lab.Waggle(node, "", args...)
	x.Must(err)
	return out
}

// Status is what waggle status says on the first manager.
func (l *Lab) Status() (status api.Status, err error) {
	out, err := l.Waggle(1, "", "status", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(out), &status)
	}
	return status, err
}

// Status waits for the service to have a row in waggle status, and returns it.
func (s *Service) Status() (row api.Service) {
	s.x.t.Helper()
	s.x.Until(s.Name+" to be managed", func() error {
		status, err := s.x.Lab.Status()
		if err != nil {
			return err
		}
		for _, row = range status.Services {
			if row.Name == s.Name {
				return nil
			}
		}
		return fmt.Errorf("it is not among %d services", len(status.Services))
	})
	return row
}

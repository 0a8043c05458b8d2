package swarm

import (
	"context"
	"fmt"
	"path"
	"time"

	"github.com/docker/docker/api/types/container"
	dockerswarm "github.com/docker/docker/api/types/swarm"
)

const (
	taskLabel = "com.docker.swarm.task.id"
	// defaultGrace is Docker's, for a service without a stop_grace_period.
	defaultGrace = 10 * time.Second
	// killBudget is how long Docker may take over a stop after the grace period.
	killBudget = 30 * time.Second
)

// Stopping is how a service's tasks are stopped, and what follows.
type Stopping struct {
	// Grace is only in the service's spec. Swarm does not copy it to the container.
	Grace time.Duration
	// Final names the part of the restart_policy under which Swarm might not
	// replace a task that has stopped. It is empty if Swarm always does.
	Final string
}

func stoppingOf(grace *time.Duration, restart dockerswarm.RestartPolicy) Stopping {
	s := Stopping{Grace: defaultGrace}
	if grace != nil {
		s.Grace = *grace
	}
	switch {
	case restart.Condition != "" && restart.Condition != dockerswarm.RestartPolicyConditionAny:
		s.Final = "condition: " + string(restart.Condition) // a graceful stop is no failure
	case restart.MaxAttempts != nil && *restart.MaxAttempts > 0:
		s.Final = fmt.Sprintf("max_attempts: %d", *restart.MaxAttempts) // Swarm does not tell how many are left
	}
	return s
}

// Container is a container on the Engine's own node.
type Container struct {
	ID string
	// TaskID is empty unless it is a Swarm task.
	TaskID string
	// Program is the file name of its first process.
	Program string
	Running bool
}

// Container reads a local container. Docker also finds one by its name, or by the start of its ID.
func (c *Client) Container(ctx context.Context, id string) (Container, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raw, err := c.docker.Load().ContainerInspect(ctx, id)
	if err == nil && (raw.ContainerJSONBase == nil || raw.Config == nil || raw.State == nil) {
		err = ErrNotFound
	}
	if err != nil {
		return Container{}, fmt.Errorf("read container: %w", classify(err))
	}
	return Container{ID: raw.ID, TaskID: raw.Config.Labels[taskLabel], Program: path.Base(raw.Path), Running: raw.State.Running}, nil
}

// StopContainer sends a local container its stop signal, kills it if it outlasts
// grace, and returns when it has ended. Docker carries on if the context ends first.
func (c *Client) StopContainer(ctx context.Context, id string, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, grace+killBudget)
	defer cancel()
	if err := c.docker.Load().ContainerStop(ctx, id, container.StopOptions{Timeout: new(int(grace / time.Second))}); err != nil {
		return fmt.Errorf("stop container: %w", classify(err))
	}
	return nil
}

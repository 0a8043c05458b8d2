package swarm

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"time"

	dockerswarm "github.com/docker/docker/api/types/swarm"
)

// Phase is where a task stands.
type Phase int

// Only a task that is both wanted and running is Running.
const (
	Waiting     Phase = iota // wanted, and on its way or between two crashes
	Unplaceable              // wanted, and no node fits
	Running
	Ended // no longer wanted
)

// Task is one replica.
type Task struct {
	ID          string
	ServiceID   string
	NodeID      string
	ContainerID string
	Phase       Phase
	Since       time.Time // of its last change of state, by its node's clock
	Error       string
	Addresses   []Address
	// Outdated is true when the task runs another spec than its service has.
	// It is worked out only while the service's update runs or is paused.
	Outdated bool
}

// Address is a task's address on one network.
type Address struct {
	NetworkID string
	IP        netip.Addr
}

type taskJSON struct {
	ID, ServiceID, NodeID string
	DesiredState          dockerswarm.TaskState
	Spec                  json.RawMessage
	Status                struct {
		Timestamp       time.Time
		State           dockerswarm.TaskState
		Err             string
		ContainerStatus struct{ ContainerID string }
	}
	NetworksAttachments []struct {
		Network struct {
			ID   string
			Spec struct{ Ingress bool }
		}
		Addresses []string
	}
}

// Tasks lists all tasks of the given services, ended ones included, or for no
// services the wanted tasks of all. One removed service makes it ErrNotFound.
func (c *Client) Tasks(ctx context.Context, serviceIDs []string, serviceOf func(id string) *Service) ([]Task, error) {
	query := filter("service", serviceIDs...)
	if query == nil {
		query = filter("desired-state", "running", "ready")
	}
	var tasks []Task
	err := list(ctx, c, "/tasks", query, func(raw *taskJSON) error {
		if service := serviceOf(raw.ServiceID); service != nil {
			tasks = append(tasks, raw.task(service))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list tasks: %w", err)
	}
	return tasks, nil
}

func (raw *taskJSON) task(service *Service) Task {
	task := Task{
		ID: raw.ID, ServiceID: service.ID, NodeID: raw.NodeID,
		ContainerID: raw.Status.ContainerStatus.ContainerID,
		Phase:       raw.phase(), Since: raw.Status.Timestamp, Error: raw.Status.Err,
	}
	task.Outdated = service.Rollout != Done && task.Phase != Ended && templateOf(raw.Spec) != service.Template
	if raw.lacksAddress() && task.Error == "" {
		task.Error = "a task is waiting for an address; its overlay network may have run out"
	}
	for _, attachment := range raw.NetworksAttachments {
		for _, address := range attachment.Addresses {
			if prefix, err := netip.ParsePrefix(address); err == nil && !attachment.Network.Spec.Ingress {
				task.Addresses = append(task.Addresses, Address{attachment.Network.ID, prefix.Addr()})
			}
		}
	}
	return task
}

// Every task is new for a moment, and for seconds on a busy manager. One that stays new has no address.
const newAtMost = 10 * time.Second

func (raw *taskJSON) lacksAddress() bool {
	return raw.Status.State == dockerswarm.TaskStateNew && time.Since(raw.Status.Timestamp) > newAtMost
}

func (raw *taskJSON) phase() Phase {
	state := raw.Status.State
	switch {
	case raw.DesiredState != dockerswarm.TaskStateRunning && raw.DesiredState != dockerswarm.TaskStateReady:
		return Ended
	case raw.DesiredState == dockerswarm.TaskStateRunning && state == dockerswarm.TaskStateRunning:
		return Running
	case raw.lacksAddress(), state == dockerswarm.TaskStatePending && strings.Contains(raw.Status.Err, "no suitable node"):
		return Unplaceable
	default:
		return Waiting
	}
}

// Node is one machine of the Swarm.
type Node struct {
	ID       string
	Hostname string
	Address  string
	// Active nodes are up and not drained.
	Active  bool
	Manager bool
}

// Nodes lists the Swarm's nodes.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	type nodeJSON struct {
		ID          string
		Description struct{ Hostname string }
		Spec        struct {
			Availability dockerswarm.NodeAvailability
			Role         dockerswarm.NodeRole
		}
		Status dockerswarm.NodeStatus
	}
	var nodes []Node
	err := list(ctx, c, "/nodes", nil, func(raw *nodeJSON) error {
		active := raw.Status.State == dockerswarm.NodeStateReady && raw.Spec.Availability != dockerswarm.NodeAvailabilityDrain
		nodes = append(nodes, Node{raw.ID, raw.Description.Hostname, raw.Status.Addr, active, raw.Spec.Role == dockerswarm.NodeRoleManager})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return nodes, nil
}

package nodes

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/nodes/plan"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/decision"
)

// deployLingers covers the time between a deploy's writes, and until Swarm shows its updates.
const deployLingers = 30 * time.Second

// observe reads the Swarm afresh. The model would not do: it has the tasks of managed services only.
func (m *Manager) observe(ctx context.Context, meter *meter, state plan.State) (plan.Input, error) {
	world := m.Model.Snapshot()
	if world.Err != nil {
		return plan.Input{}, world.Err
	}
	view, err := m.Scaler.View(ctx)
	if err != nil {
		return plan.Input{}, err
	}
	// Tasks come first: one that waits must not be judged against nodes older than itself.
	tasks, err := m.Docker.Tasks(ctx, nil, world.Spec)
	if err != nil {
		return plan.Input{}, err
	}
	nodes, err := m.Docker.Nodes(ctx)
	if err != nil {
		return plan.Input{}, err
	}
	containers := map[string][]string{}
	for _, t := range tasks {
		if t.Phase == swarm.Running {
			containers[t.NodeID] = append(containers[t.NodeID], t.ContainerID)
		}
	}
	usage := meter.read(ctx, world.Agents(), containers)

	in := plan.Input{Now: time.Now(), Listings: map[string]plan.Listing{}}
	m.addServices(&in, world, view.Services)
	addTasks(&in, tasks, usage)
	for _, node := range nodes {
		measured := plan.Node{Node: node, Measured: usage.measured[node.ID]}
		if slices.ContainsFunc(state.Machines, func(m plan.Machine) bool { return m.NodeID == node.ID && m.Phase == plan.Draining }) {
			measured.Occupied, err = m.Docker.Occupied(ctx, node.ID)
			if err != nil {
				return plan.Input{}, err
			}
		}
		in.Nodes = append(in.Nodes, measured)
	}
	for _, pool := range m.Pools {
		in.Pools = append(in.Pools, pool.Pool)
	}
	for name, s := range m.suppliers {
		in.Listings[name] = s.latest()
	}
	return in, nil
}

func addTasks(in *plan.Input, tasks []swarm.Task, usage usage) {
	for _, t := range tasks {
		service := in.Services[t.ServiceID]
		unallocated := t.Stage == swarm.Unallocated && in.Now.Sub(t.CreatedAt) > model.UnallocatedAtMost
		switch {
		case t.Phase == swarm.Running:
			service.Running++
		case t.Stage == swarm.Completed || t.Stage == swarm.Failed:
			continue // it keeps its slot, and no room
		case t.Phase == swarm.Unplaceable || unallocated:
			in.Tasks = append(in.Tasks, plan.Task{Service: service, NoAddress: unallocated})
			continue
		default:
			service.Starting++
		}
		if t.NodeID != "" {
			in.Tasks = append(in.Tasks, plan.Task{Service: service, Node: t.NodeID, Used: usage.used[t.ContainerID]})
		}
	}
}

func (m *Manager) addServices(in *plan.Input, world *model.Snapshot, managed []api.Service) {
	rows := make(map[string]*api.Service, len(managed))
	for i := range managed {
		rows[managed[i].Name] = &managed[i]
	}
	overrides := m.Overrides.Now()
	_, in.PausedAll = overrides.For(api.Pause, &swarm.Service{ID: "-"}, in.Now)
	in.PausedAll = in.PausedAll || overrides.Err != nil
	in.Services = make(map[string]*plan.Service, len(world.Services))
	var holds []string
	for id, s := range world.Services {
		service := &plan.Service{ID: id, Name: s.Name, Needs: s.Needs, Global: strings.HasPrefix(s.Facts.Mode, "global"), Wanted: s.Replicas, Grace: s.Stopping.Grace}
		row := rows[s.Name]
		if row != nil && s.Policy != nil && !row.DryRun {
			// A service that may have only one replica may not bear a second, however briefly.
			service.Managed, service.Wanted = s.Policy.Max > 1, row.Wanted
			service.Overloaded = slices.ContainsFunc(row.Decision.Readings, aboveOut)
		}
		_, paused := overrides.For(api.Pause, s.Service, in.Now)
		pin, pinned := overrides.For(api.Pin, s.Service, in.Now)
		service.Stays = staying(s, row, service.Managed && (paused || (pinned && !pin.AtLeast)))
		in.Services[id] = service
		if hold := holdOf(s, row, in.Now); hold != "" {
			holds = append(holds, hold)
		}
	}
	if in.PausedAll {
		in.Held = "all services are paused"
	} else if len(holds) > 0 {
		in.Held = slices.Min(holds)
	}
}

func aboveOut(r api.Reading) bool { return r.HasThresholds() && r.Value != nil && *r.Value > r.Out }

func staying(s *model.Service, row *api.Service, overridden bool) plan.Reason {
	keep, protected := s.Facts.Labels[plan.KeepLabel]
	switch {
	case protected && !strings.EqualFold(keep, "false"):
		return plan.Protected
	case s.Needs.LocalData:
		return plan.LocalData
	case strings.HasSuffix(s.Facts.Mode, "-job"):
		return plan.Job
	case s.Rollout == swarm.Paused && (s.Outdated || s.Policy == nil):
		return plan.Updating
	case s.Policy != nil && s.Policy.HoldBusy && !isIdle(row):
		return plan.Busy
	case overridden:
		return plan.Overridden
	default:
		return ""
	}
}

// isIdle is true only if running jobs can be seen, and there is none.
func isIdle(row *api.Service) (idle bool) {
	for _, r := range cmp.Or(row, &api.Service{}).Decision.Readings {
		if (r.Busy != nil && *r.Busy > 0) || (r.Waiting != nil && r.Busy == nil) {
			return false
		}
		idle = idle || r.Busy != nil
	}
	return idle
}

// holdOf gives a clause on why a service keeps every node from being removed, or is empty.
func holdOf(s *model.Service, row *api.Service, now time.Time) string {
	if s.Rollout == swarm.Rolling || now.Sub(s.PostedAt) < deployLingers || (row != nil && row.Deploying) {
		return s.Name + " is being deployed"
	}
	for _, r := range cmp.Or(row, &api.Service{}).Decision.Readings {
		asleep := row.Wanted == 0 && r.Reason == string(decision.NoData)
		if r.Value == nil && !asleep {
			return s.Name + " has no reading of " + r.Signal
		}
	}
	return ""
}

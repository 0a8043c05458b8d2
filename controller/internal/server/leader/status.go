package leader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/pkg/api"
)

// Status implements server.Desk.
func (d *Desk) Status(ctx context.Context) (api.Status, error) {
	view, err := d.Scaler.View(ctx)
	if err != nil {
		return api.Status{}, classify(err)
	}
	now, world, overrides := time.Now(), d.Model.Snapshot(), d.Overrides.Now()
	status := api.Status{
		At: now.UTC(), Leader: api.Leader{Node: world.NodeName(d.NodeID), Since: d.Since.UTC()},
		Services: view.Services, TotalReplicas: view.Total, MaxTotalReplicas: d.Scaler.MaxTotal,
		LabelProblems: labelProblems(world), NodesWithoutAgent: nodesWithoutAgent(world),
		Overrides: overrides.InForce(now), Sources: d.Sources(), Reports: d.Reports.Status(), Warnings: []string{},
	}
	faults := append(d.Warnings(), overrides.Err, world.OtherInstall())
	if world.Err != nil {
		faults = append(faults, fmt.Errorf("no answer from Docker since %s: %w", world.FailingSince.UTC().Format(time.RFC3339), world.Err))
	}
	for _, fault := range faults {
		if fault != nil {
			status.Warnings = append(status.Warnings, fault.Error())
		}
	}
	return status, nil
}

func labelProblems(world *model.Snapshot) []api.LabelProblems {
	list := []api.LabelProblems{}
	for _, service := range world.Services {
		if len(service.Problems)+len(service.Hints) == 0 {
			continue
		}
		entry := api.LabelProblems{Service: service.Name, Stack: service.Stack, Problems: service.Problems, Hints: service.Hints}
		if service.Replicated() {
			entry.Wanted = new(service.Replicas)
		}
		list = append(list, entry)
	}
	slices.SortFunc(list, func(a, b api.LabelProblems) int { return cmp.Compare(a.Service, b.Service) })
	return list
}

func nodesWithoutAgent(world *model.Snapshot) []string {
	names, agents := []string{}, world.Agents()
	for id, node := range world.Nodes {
		// The only node of a Swarm is measured by the controller itself.
		if _, has := agents[id]; !has && node.Active && len(world.Nodes) > 1 {
			names = append(names, world.NodeName(id))
		}
	}
	slices.Sort(names)
	return names
}

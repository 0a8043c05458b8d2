package leader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/api"
)

// maxWaiting bounds the services that one reply names.
const maxWaiting = 5

// waitsForUpdates says, in sentences that follow another, where an update or a dry run keeps a pin from taking effect.
func waitsForUpdates(world *model.Snapshot, pin api.Override) string {
	var notes []string
	for _, service := range world.Services {
		covered := pin.All || pin.Service == service.Name || (pin.Stack != "" && pin.Stack == service.Stack)
		if covered && service.Policy != nil {
			notes = append(notes, waitsForUpdate(service, pin))
		}
	}
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	slices.Sort(notes)
	return strings.Join(notes[:min(len(notes), maxWaiting)], "")
}

func waitsForUpdate(service *model.Service, pin api.Override) string {
	grows, shrinks := *pin.Count > service.Replicas, *pin.Count < service.Replicas && !pin.AtLeast
	switch {
	case service.Policy.DryRun:
		return fmt.Sprintf(" %s is in a dry run, so its count stays at %d.", service.Name, service.Replicas)
	case (grows || shrinks) && service.Rollout == swarm.Paused && service.Outdated:
		return fmt.Sprintf(" The pin waits, since the update of %s is paused: deploy a working spec, or run `waggle rollback %[1]s`.", service.Name)
	case grows && service.Rollout == swarm.Rolling:
		return fmt.Sprintf(" %s is updating, and grows once a new task has run for %s.", service.Name, service.Updating.Monitor)
	case shrinks && service.Rollout == swarm.Rolling:
		return fmt.Sprintf(" The pin waits until the update of %s has ended.", service.Name)
	default:
		return ""
	}
}

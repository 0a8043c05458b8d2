// Package leader is where the leader serves operators: status, overrides and rollbacks.
package leader

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/failure"
	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/scaler"
	"github.com/waggle/waggle/controller/internal/source/report"
	"github.com/waggle/waggle/controller/internal/state"
	"github.com/waggle/waggle/controller/internal/state/override"
	"github.com/waggle/waggle/controller/internal/writer"
	"github.com/waggle/waggle/pkg/api"
)

// Desk lasts for one term of leadership.
type Desk struct {
	Model     *model.Reconciler
	Scaler    *scaler.Scaler
	Overrides *override.Book
	Writer    *writer.Writer
	Reports   *report.Store
	Log       *zap.Logger

	NodeID string
	Since  time.Time
	// Warnings lists the faults of the controller's other parts.
	Warnings func() []error
	Sources  func() []api.Source
}

// findService looks a service up by its name or its ID.
func findService(world *model.Snapshot, name string) (*model.Service, error) {
	if service := world.Services[name]; service != nil {
		return service, nil
	}
	var alike []string
	for _, service := range world.Services {
		if strings.EqualFold(service.Name, name) { // Swarm allows no two that differ only in case
			return service, nil
		}
		if strings.HasSuffix(service.Name, "_"+name) {
			alike = append(alike, service.Name)
		}
	}
	slices.Sort(alike)
	if len(alike) > 0 {
		return nil, failure.New(failure.ErrNotFound, "no service is named %.100q; did you mean %s?", name, strings.Join(alike[:min(3, len(alike))], " or "))
	}
	return nil, failure.New(failure.ErrNotFound, "no service is named %.100q; `waggle status` lists them", name)
}

// ServiceName gives a service's name as Swarm spells it.
func ServiceName(world *model.Snapshot, typed string) (string, error) {
	service, err := findService(world, typed)
	if err != nil {
		return "", err
	}
	return service.Name, nil
}

// freshWorld reads the Swarm anew, for a service that was deployed a moment ago.
func (d *Desk) freshWorld(ctx context.Context) (*model.Snapshot, error) {
	world, err := d.Model.Fresh(ctx)
	return world, classify(err)
}

// classify gives an error from the leader's parts its kind.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, state.ErrUnreadable), errors.Is(err, override.ErrFull):
		return failure.New(failure.ErrConflict, "%v", err)
	default:
		return failure.New(failure.ErrUnavailable, "%v", err)
	}
}

package writer

import (
	"context"
	"errors"

	"github.com/waggle/waggle/controller/internal/failure"
	"github.com/waggle/waggle/controller/internal/swarm"
)

// ErrPlainUpdate means that the earlier spec is posted, and that Swarm takes it for an ordinary update.
var ErrPlainUpdate = errors.New("the rollback runs as an ordinary update")

// Swarm's own notes on an update change a service's version, so a write that follows another often loses once.
const conflictTries = 10

// Rollback returns a service to its spec from before its last deploy, at the present
// count or at least, and gives the count. Unlike a scaling it may go into a
// running or paused update, since ending that is what it is for.
func (w *Writer) Rollback(ctx context.Context, id string, least int) (int, error) {
	service, both, err := w.Docker.Inspect(ctx, id)
	if err != nil {
		return 0, err
	}
	good, err := w.Specs.Before(ctx, service, both)
	if err != nil {
		return 0, err
	}
	count := max(service.Replicas, least)
	switch {
	case !good.HasRollbackRules():
		return count, w.restore(ctx, service, good, count)
	case both.Previous.Shape() == good.Shape() && both.Previous.Replicas() == count:
		return count, w.revert(ctx, service, both.Present)
	}
	if err := w.restore(ctx, service, good, count); err != nil {
		return count, err
	}
	if err := w.turnIntoRollback(context.WithoutCancel(ctx), id, good, count); err != nil {
		return count, failure.New(ErrPlainUpdate, "%v", err)
	}
	return count, nil
}

// turnIntoRollback follows the posting of the good spec. Only Swarm's own rollback keeps to rollback_config and is
// never rolled back in turn, and that goes to the spec from before the last write. So one more write makes the good
// spec the earlier one. It must differ, or the running updater would go on, and one replica more does no harm.
func (w *Writer) turnIntoRollback(ctx context.Context, id string, good swarm.Spec, count int) error {
	err := w.whileOn(ctx, id, good, func(service *swarm.Service, both swarm.Specs) error {
		if err := w.Specs.Save(ctx, service, both); err != nil {
			return err
		}
		return w.restore(ctx, service, good, count+1)
	})
	if err != nil {
		return err
	}
	return w.whileOn(ctx, id, good, func(service *swarm.Service, both swarm.Specs) error {
		if both.Previous.Shape() != good.Shape() {
			return errOvertaken
		}
		return w.revert(ctx, service, both.Present)
	})
}

var errOvertaken = errors.New("someone else has changed the service meanwhile")

// whileOn repeats a write that loses its version check, for as long as the service has the spec.
func (w *Writer) whileOn(ctx context.Context, id string, spec swarm.Spec, write func(*swarm.Service, swarm.Specs) error) error {
	for range conflictTries {
		service, both, err := w.Docker.Inspect(ctx, id)
		if err != nil {
			return err
		}
		if service.Shape != spec.Shape() {
			return errOvertaken
		}
		if err := write(service, both); !errors.Is(err, ErrOutdated) {
			return err
		}
	}
	return errOvertaken
}

func (w *Writer) revert(ctx context.Context, service *swarm.Service, present swarm.Spec) error {
	return w.leading(ctx, func(ctx context.Context) error { return w.Docker.Revert(ctx, service.ID, service.Version, present) })
}

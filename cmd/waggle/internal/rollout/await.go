package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// settledFor is Swarm's usual monitor time. It also outlasts the moment after a write in which Swarm shows no update.
const settledFor = 5 * time.Second

// Await does for --detach=false. Docker's own wait is part of its deploy, and would
// keep Waggle from growing a service for the whole of the update.
func (j *Job) Await(ctx context.Context, began time.Time, quiet bool) error {
	var told string
	for settled := time.Now(); pause(ctx, time.Second); {
		waiting, err := j.pending(ctx)
		if err != nil {
			return err
		}
		if len(waiting) > 0 {
			settled = time.Now()
		} else if time.Since(settled) >= settledFor {
			return j.undone(ctx, began)
		}
		if text := strings.Join(waiting, ", "); text != told && text != "" && !quiet {
			j.Tell("waiting for " + text)
			told = text
		}
	}
	return errors.New("interrupted; the update goes on")
}

func (j *Job) pending(ctx context.Context) (waiting []string, err error) {
	services, err := j.Docker.Services(ctx, j.Stack)
	if err != nil || len(services) == 0 {
		return nil, err
	}
	updates, err := j.Docker.Updates(ctx, services)
	if err != nil {
		return nil, err
	}
	for i, update := range updates {
		switch s := services[i]; update.State {
		case "paused", "rollback_paused", "rollback_completed":
			return nil, fmt.Errorf("the update of %s failed: %s", update.Service, update.Message)
		case "updating", "rollback_started":
			waiting = append(waiting, fmt.Sprintf("%s (%s)", s.Name, strings.ReplaceAll(update.State, "_", " ")))
		default:
			if s.Running != s.Wanted {
				waiting = append(waiting, fmt.Sprintf("%s (%d/%d)", s.Name, s.Running, s.Wanted))
			}
		}
	}
	return waiting, nil
}

// undone finds a failed update that Waggle has rolled back, which Swarm shows as one that completed.
func (j *Job) undone(ctx context.Context, began time.Time) error {
	if j.Waggle == nil {
		return nil
	}
	history, err := j.Waggle.History(ctx, api.Query{Since: began, Kinds: []api.EventKind{api.Deployed}})
	if err != nil {
		return fmt.Errorf("the services have converged, but Waggle cannot say whether it rolled one back: %w", err)
	}
	for _, event := range history.Events {
		if event.Reason == api.DeployRollback && strings.HasPrefix(event.Service, j.Stack+"_") {
			return fmt.Errorf("%s was rolled back: %s", event.Service, event.Why)
		}
	}
	return nil
}

package outlier

import (
	"cmp"
	"fmt"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/api"
)

const (
	// The gaps count from the end of a replacement. The Swarm's is longer than a
	// restarter's own rest, so an order is not refused for coming too soon.
	swarmGap   = time.Minute
	serviceGap = 10 * time.Minute
	// replaceBudget is how long after its grace period a replacement may hold up all others.
	replaceBudget = 5 * time.Minute
	// A service gets maxTries replacements, and more only after forgiveAfter without an outlier.
	maxTries     = 2
	forgiveAfter = time.Hour
	// afterWrite covers the moment in which Swarm does not yet show the update that a write began.
	afterWrite = 5 * time.Second
	retryAfter = 30 * time.Second
)

// The reasons for which only an operator's wish keeps a task.
const (
	paused = "paused"
	dryRun = "dry_run"
)

// hold is why an outlier is not replaced now.
type hold struct {
	reason, sentence string
	// lasting is true if waiting is unlikely to end it.
	lasting bool
}

type failure struct {
	at  time.Time
	err error
}

func passing(reason, sentence string) *hold { return &hold{reason: reason, sentence: sentence} }

func lasting(reason, format string, args ...any) *hold {
	return &hold{reason, fmt.Sprintf(format, args...), true}
}

func stopFailed(err error) *hold { return lasting("stop_failed", "%v", err) }

func (h *hold) warning(s suspect) error {
	return fmt.Errorf("the slow task %s of %s on %s is not replaced: %s", s.task.ID, s.service.Name, s.node(), h.sentence)
}

// hold gives nil if the task may be stopped now. What needs an operator comes
// first, and a pause or dry run last, so that "would restart" is true.
func (r *Replacer) hold(s suspect) *hold {
	return cmp.Or(r.obstacle(s), unsettled(s.service), r.tooSoon(s.service), r.withheld(s.service))
}

func (r *Replacer) obstacle(s suspect) *hold {
	unreadable := cmp.Or(r.history.err, r.Overrides().Err)
	switch {
	case s.service.Stopping.Final != "":
		return lasting("restart_policy", "under its restart_policy (%s) Swarm might start no other; use condition: any, without max_attempts", s.service.Stopping.Final)
	case !s.world.Restarters()[s.task.NodeID].IsValid():
		return lasting("no_restarter", "no restarter runs on %s; add -c examples/restarter.yml when you deploy Waggle", s.node())
	case unreadable != nil:
		return lasting("state_unreadable", "%v", unreadable)
	case r.history.stops[s.service.ID].triesAt(s.service) >= maxTries:
		return lasting("not_helping", "replacing %d tasks did not help; look at the node, and at how requests are spread", maxTries)
	case r.failed[s.task.ID].err != nil:
		return stopFailed(r.failed[s.task.ID].err)
	default:
		return nil
	}
}

func unsettled(service *model.Service) *hold {
	switch {
	case len(service.Problems) > 0:
		return passing("invalid_policy", "the service's labels are wrong")
	case service.Rollout != swarm.Done:
		return passing("updating", "an update of the service is under way or paused")
	case !whole(service):
		return passing("replicas_missing", "the running tasks are not yet the wanted ones")
	case service.Running < 2:
		return passing("last_task", "it is the service's only running task")
	case time.Since(service.WrittenAt) < afterWrite:
		return passing("recent_write", "the service has just been changed")
	default:
		return nil
	}
}

func whole(service *model.Service) bool {
	return service.Running == service.Replicas && len(service.Tasks) == service.Replicas
}

func (r *Replacer) tooSoon(service *model.Service) *hold {
	if time.Since(r.history.stops[service.ID].At) < serviceGap {
		return passing("too_soon", fmt.Sprintf("a task of this service was replaced under %.0f minutes ago", serviceGap.Minutes()))
	}
	for _, other := range r.history.stops {
		if other.Underway || time.Since(other.At) < swarmGap {
			return passing("one_at_a_time", "another task is being replaced, or just has been")
		}
	}
	return nil
}

func (r *Replacer) withheld(service *model.Service) *hold {
	if _, found := r.Overrides().For(api.Pause, service.Service, time.Now()); found {
		return passing(paused, "the service is paused")
	}
	if service.Policy.DryRun {
		return passing(dryRun, "the service is in a dry run")
	}
	return nil
}

package swarm

import (
	"cmp"
	"time"

	dockerswarm "github.com/docker/docker/api/types/swarm"
)

// defaultMonitor is Swarm's, for a service whose update_config has none.
const defaultMonitor = 5 * time.Second

// Updating is how Swarm judges an update of a service.
type Updating struct {
	// Monitor is how long a new task must run before its failure no longer fails the update.
	Monitor time.Duration
	// RollsBack is true under failure_action: rollback.
	RollsBack bool
	// Tolerant is true when max_failure_ratio lets some tasks fail.
	Tolerant bool
}

func updatingOf(config dockerswarm.UpdateConfig) Updating {
	return Updating{
		Monitor:   cmp.Or(config.Monitor, defaultMonitor),
		RollsBack: config.FailureAction == dockerswarm.UpdateFailureActionRollback,
		Tolerant:  config.MaxFailureRatio > 0,
	}
}

func isRollback(state dockerswarm.UpdateState) bool {
	switch state {
	case dockerswarm.UpdateStateRollbackStarted, dockerswarm.UpdateStateRollbackPaused, dockerswarm.UpdateStateRollbackCompleted:
		return true
	default:
		return false
	}
}

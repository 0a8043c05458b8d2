package ledger

import "github.com/waggle/waggle/controller/internal/swarm"

// Guard is stored before a write into a rollout, and stands until that rollout has ended. Such a
// write makes the new spec the one that Swarm rolls back to, so a rollback becomes our task.
type Guard struct {
	// Shape is the spec that is being rolled out. Any other ends the guard.
	Shape swarm.Fingerprint `json:"shape"`
	// Good is the spec to return to, which package specs has saved. It is empty if there is none,
	// as when the rollout is itself a rollback.
	Good swarm.Fingerprint `json:"good,omitempty"`
	// Count is the grown count, which Swarm's rollback resets.
	Count int `json:"count"`
	// Trial has the IDs of new tasks that have yet to outlive the monitor time, with spaces between.
	Trial string `json:"trial,omitempty"`
}

// Stands says whether there is a guard.
func (g Guard) Stands() bool { return g.Shape != "" }

// followUndo recognizes our own return to the good spec, and guards the update that it starts.
func (r *Record) followUndo(service *swarm.Service) bool {
	if r.Guard.Good != service.Shape || r.Writing.At.IsZero() || r.Writing.Count != service.Replicas {
		return false
	}
	r.Wrote()
	r.Shape, r.Undone = service.Shape, true
	r.Guard = Guard{Shape: service.Shape, Count: service.Replicas}
	return true
}

// followGuard takes in someone else's write, after followCount has.
func (r *Record) followGuard(service *swarm.Service) {
	switch {
	case r.Shape != service.Shape:
		r.Guard, r.Undone = Guard{}, false
	case !r.Guard.Stands():
	case !service.RolledBack:
		r.Guard.Count = service.Replicas
	case service.Replicas < r.Guard.Count:
		r.Restore, r.Doubted = r.Guard.Count, 0
	}
}

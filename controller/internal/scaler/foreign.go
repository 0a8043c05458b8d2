package scaler

import (
	"maps"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/state/ledger"
	"github.com/waggle/waggle/pkg/decision"
)

// After someone else's write there is a moment in which Swarm does not yet show
// the update that follows. A change of labels alone starts none, and waits only
// for its author to finish.
const (
	afterSpecWrite  = 3 * time.Second
	afterLabelWrite = time.Second
	// `docker stack deploy` writes a stack's services one by one, and gives up
	// half-way if one of ours gets between its read and its write.
	afterSiblingWrite = time.Second
)

// followSpec finds out who has changed the service since we last looked.
func (s *Scaler) followSpec(m *managed) {
	author, was := ledger.Nobody, ledger.Record{}
	s.Ledger.Change(m.id, func(r *ledger.Record) {
		was = *r
		s.rememberPolicy(m, r)
		author = r.Follow(m.service.Service, stopFloor(m.service, r))
	})
	reshaped := was.Shape != m.service.Shape
	if author == ledger.Other && was.Shape != "" {
		s.tellWrite(m.service, was.Count, reshaped)
	}
	if reshaped && m.service.Posted && !m.service.Policy.DryRun {
		s.Specs.Notice(m.id)
	}
	switch {
	case author == ledger.Undoer:
		s.logUndone(m.service, was.Count)
		m.attempt = attempt{}
	case author == ledger.Waggle && m.unclear != nil:
		s.logScaled(m, *m.unclear)
		m.attempt = attempt{}
	case author == ledger.Other || !m.followed:
		quiet := afterLabelWrite
		if m.service.Disturbed {
			quiet = afterSpecWrite
		}
		m.quietUntil = later(m.quietUntil, m.service.WrittenAt.Add(quiet))
		m.attempt = attempt{}
		s.quietStack(m.service.Stack, m.service.WrittenAt)
	}
	m.followed = true
}

// stopFloor is the min that says whether someone else's 0 is a stop. Where the min label is 0, the
// stack file may well say replicas: 0, and deploying it during a schedule's window stops nothing.
func stopFloor(service *model.Service, r *ledger.Record) int {
	p, sameShape := service.Policy, r.Shape == service.Shape
	if service.Replicas > 0 || r.Stopped || (sameShape && r.Count == 0) {
		return p.Min
	}
	inForce := p.BoundsAt(time.Now()).Min
	if byHand := sameShape && (service.Stack == "" || r.Deployed > 0); byHand {
		return inForce
	}
	return min(p.Min, inForce)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (s *Scaler) quietStack(stack string, writtenAt time.Time) {
	if until := writtenAt.Add(afterSiblingWrite); stack != "" && time.Now().Before(until) {
		s.quietStacks[stack] = later(s.quietStacks[stack], until)
	}
}

func (s *Scaler) forgetQuietStacks(now time.Time) {
	maps.DeleteFunc(s.quietStacks, func(_ string, until time.Time) bool { return now.After(until) })
}

// judgeDrop settles who lowered the count, and nothing else, of a service in a
// stack. It waits for the end of the hold, by which time a deploy has reached
// the rest of the stack.
func (s *Scaler) judgeDrop(m *managed, now time.Time) {
	record, _ := s.Ledger.Get(m.id)
	if record.Doubted > 0 && !now.Before(m.service.WrittenAt.Add(afterSpecWrite)) {
		deploy := wasDeploy(s.world, m.service, record.Deployed == record.Count)
		s.Ledger.Change(m.id, func(r *ledger.Record) { r.Judge(deploy) })
	}
}

// wasDeploy tells a deploy of an unchanged file from `docker service scale`. To
// the service itself they are the same write, but a deploy posts every service
// of its stack, and sets the same count as last time.
func wasDeploy(world *model.Snapshot, service *model.Service, usualCount bool) bool {
	siblings, written := 0, false
	for _, other := range world.Services {
		if other.Stack != service.Stack || other.ID == service.ID {
			continue
		}
		if other.PostedAt.Sub(service.WrittenAt).Abs() < afterSpecWrite {
			return true
		}
		siblings++
		written = written || service.WrittenAt.Sub(other.WrittenAt) < afterSpecWrite
	}
	return usualCount && (siblings == 0 || written)
}

// restorable says whether Waggle would have chosen the count that a deploy reset.
// Without a signal the count is the stack file's to choose.
func restorable(service *model.Service) bool {
	return len(service.Policy.Signals) > 0 && !service.Policy.DryRun
}

// dropRestore forgets a restore that nothing delays and that changes nothing:
// the bounds, a pin or the ceiling have had their say.
func (s *Scaler) dropRestore(m *managed, in decision.Input, record ledger.Record) {
	settled := m.last.To == m.last.From && in.Hold.Reason == "" && in.Pause == nil
	if record.Restore > 0 && (settled || !restorable(m.service)) {
		s.Ledger.Change(m.id, func(r *ledger.Record) { r.Restore = 0 })
	}
}

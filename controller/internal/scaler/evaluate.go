package scaler

import (
	"context"
	"reflect"
	"time"

	"github.com/waggle/waggle/controller/internal/ledger"
	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/decision"
)

// After someone else's write there is a moment in which Swarm does not yet show
// the update that follows. A change of labels alone starts none, and waits only
// for its author to finish.
const (
	afterSpecWrite  = 3 * time.Second
	afterLabelWrite = time.Second
)

// managed is the loop's state for one service.
type managed struct {
	id      string
	service *model.Service
	state   decision.State
	last    decision.Decision

	nextLook   time.Time
	quietUntil time.Time // the end of the hold after someone else's write
	attempt
	journal
}

func samePolicy(a, b *model.Service) bool {
	return a.Policy == b.Policy || reflect.DeepEqual(a.Policy, b.Policy)
}

// evaluate decides for one service, and acts on the decision.
func (s *Scaler) evaluate(ctx context.Context, m *managed) {
	now := time.Now()
	m.nextLook = now.Add(longestIdle)
	// Until the model has read back our last write, its count cannot be trusted.
	if m.busy || (m.awaits > s.world.Generation && s.world.Err == nil) {
		return
	}
	if m.awaits <= s.world.Generation {
		m.awaits = 0
		s.followSpec(m)
	}
	if now.Before(m.quietUntil) && m.quietUntil.Before(m.nextLook) {
		m.nextLook = m.quietUntil
	}

	m.last = m.state.Decide(m.service.Policy, s.input(m, now))
	if m.last.To == m.last.From || m.service.Policy.DryRun {
		s.logStanding(m)
	} else {
		s.startWrite(ctx, m)
	}
}

// followSpec finds out who has changed the service since we last looked.
func (s *Scaler) followSpec(m *managed) {
	author := ledger.Nobody
	s.Ledger.Change(m.id, func(r *ledger.Record) { author = r.Follow(m.service.Service, m.service.Policy.Min) })
	switch {
	case author == ledger.Waggle && m.unclear != nil:
		s.logScaled(m, *m.unclear)
		m.attempt = attempt{}
	case author == ledger.Other || m.last.At.IsZero():
		quiet := afterLabelWrite
		if m.service.Disturbed {
			quiet = afterSpecWrite
		}
		if until := m.service.WrittenAt.Add(quiet); until.After(m.quietUntil) {
			m.quietUntil = until
		}
		m.attempt = attempt{}
	}
}

func (s *Scaler) input(m *managed, now time.Time) decision.Input {
	service := m.service
	record, unreadable := s.Ledger.Get(m.id)
	in := decision.Input{
		Now: now, Wanted: service.Replicas, Running: service.Running,
		Unplaceable:  service.Unplaceable,
		Withdrawable: min(service.Unplaceable, max(0, service.Replicas-record.Base)),
		TaskError:    service.TaskError,
		LastScaled:   record.LastScaled,
		GrowOnly:     len(service.Problems) > 0,
		Stopped:      record.Stopped,
	}
	if in.LastScaled.After(now) { // by another manager's clock
		s.Ledger.Change(m.id, func(r *ledger.Record) { r.LastScaled = now })
	}
	switch {
	case s.world.Err != nil:
		in.Hold, in.HoldSince = decision.Cause{Reason: decision.NoEngine}, s.world.FailingSince
	case unreadable != nil:
		in.Hold = decision.Cause{Reason: decision.NoState, Detail: unreadable.Error()}
	case service.Rollout == swarm.Rolling:
		in.Hold, in.HoldSince = decision.Cause{Reason: decision.Updating, Detail: service.TaskError}, service.RolloutSince
	case service.Rollout == swarm.Paused && service.Outdated:
		in.Hold, in.HoldSince = decision.Cause{Reason: decision.UpdatePaused, Detail: service.RolloutMessage}, service.RolloutSince
	case now.Before(m.quietUntil):
		in.Hold = decision.Cause{Reason: decision.RecentWrite}
	case now.Before(m.retryAt):
		in.Hold = decision.Cause{Reason: decision.WriteFailed, Detail: m.failure}
	}
	return in
}

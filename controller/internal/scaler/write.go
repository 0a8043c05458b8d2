package scaler

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/state/ledger"
	"github.com/waggle/waggle/controller/internal/writer"
	"github.com/waggle/waggle/pkg/decision"
)

const (
	// maxWrites bounds the writes under way. A service that finds no room is
	// decided again at the next tick.
	maxWrites = 32
	// A failed write is repeated after a pause that doubles between these.
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// attempt is where a service stands with our writes.
type attempt struct {
	busy    bool
	serial  uint64             // of the write under way
	awaits  uint64             // the generation of the snapshot that reads the last write back
	unclear *decision.Decision // a write that was sent and not answered

	failure string
	pause   time.Duration
	retryAt time.Time

	undoAt     time.Time // the earliest time for another try
	toldOfUndo bool
}

type outcome struct {
	m        *managed
	decision decision.Decision
	undo     bool // it returns to a good spec, and the decision has only its counts
	err      error
}

func (s *Scaler) startWrite(ctx context.Context, m *managed) {
	d, seen, proof := m.last, m.service, m.proof
	s.launch(outcome{m: m, decision: d}, func() error {
		if proof != "" {
			if err := s.guardGrowth(ctx, seen, d); err != nil {
				return err
			}
		}
		if err := s.Ledger.Save(ctx, seen.ID); err != nil {
			return err
		}
		return s.scale(ctx, seen, d, proof)
	})
}

// launch notes a write in the service's record, and makes it on another goroutine.
func (s *Scaler) launch(o outcome, write func() error) {
	m, d := o.m, o.decision
	if s.writing >= maxWrites {
		m.nextLook = time.Time{}
		return
	}
	s.writing++
	s.started++
	m.busy, m.serial = true, s.started
	s.claim(m, max(m.claim, d.To))
	s.Ledger.Change(m.id, func(r *ledger.Record) { r.Writing = ledger.Write{Count: d.To, At: d.At} })
	s.writes.Go(func() {
		o.err = write()
		s.outcomes <- o
	})
}

// conclude takes in how a write ended, and asks the model to read the service back.
func (s *Scaler) conclude(o outcome) {
	m := o.m
	s.writing--
	m.busy, m.awaits = false, s.Model.Touch(m.id)
	s.awaiting[m] = true
	if !s.exists(m.id) {
		defer s.Ledger.Keep(s.exists) // the changes below bring its record back
	}
	switch {
	case o.undo && s.concludeUndo(o):
		return
	case o.err == nil:
		s.Ledger.Change(m.id, (*ledger.Record).Wrote)
		s.logScaled(m, o.decision)
		m.attempt = attempt{awaits: m.awaits}
		return
	case o.undo && errors.Is(o.err, writer.ErrUnclear): // Writing stays, in case it was applied
	case errors.Is(o.err, writer.ErrUnclear):
		m.unclear = &o.decision
	case m.unclear == nil:
		s.Ledger.Change(m.id, func(r *ledger.Record) { r.Writing = ledger.Write{} })
	default:
		// An earlier write may still land, which would be why this one lost.
		s.Ledger.Change(m.id, func(r *ledger.Record) { r.Writing = ledger.Write{Count: m.unclear.To, At: m.unclear.At} })
	}
	if errors.Is(o.err, writer.ErrOutdated) || errors.Is(o.err, writer.ErrNotLeading) || errors.Is(o.err, ErrInUse) || errors.Is(o.err, context.Canceled) {
		m.quietUntil = time.Now().Add(tickEvery)
		return
	}
	if m.failure != o.err.Error() {
		s.Log.Warn("write failed", zap.String("service", m.service.Name),
			zap.Int("from", o.decision.From), zap.Int("to", o.decision.To), zap.Error(o.err))
	}
	m.failure, m.pause = o.err.Error(), min(max(2*m.pause, firstRetry), lastRetry)
	m.retryAt = time.Now().Add(m.pause)
}

package source

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/wait"
	"github.com/waggle/waggle/pkg/decision"
)

// Reasons that outside systems give for a missing value.
const (
	UnknownSource decision.Reason = "unknown_source"
	Invalid       decision.Reason = "source_invalid"
	Unreachable   decision.Reason = "source_unreachable"
	Denied        decision.Reason = "source_denied"
	BadReply      decision.Reason = "bad_reply"
	NoQueue       decision.Reason = "no_queue"
	NoCounts      decision.Reason = "no_counts"
	QueuePaused   decision.Reason = "queue_paused"
	Unsupported   decision.Reason = "unsupported"
	NoGroup       decision.Reason = "no_group"
	TooLarge      decision.Reason = "reply_too_large"

	EmptyResult   decision.Reason = "empty_result"
	NullResult    decision.Reason = "null_result"
	NoPath        decision.Reason = "no_path"
	NotANumber    decision.Reason = "not_a_number"
	SeveralRows   decision.Reason = "several_rows"
	QueryFailed   decision.Reason = "query_failed"
	QuerySlow     decision.Reason = "query_slow"
	PartialResult decision.Reason = "partial_result"
)

// Patience is the longest that one call to an outside system may take.
const Patience = 30 * time.Second

// Outside is a connection to a named source, for one term of leadership.
type Outside interface {
	// Run keeps it connected, and its Health current, until the context ends.
	Run(ctx context.Context)
	// Ask is called beside Run. While the source is away it answers at once.
	Asker
}

// Reconnection gives the pauses between attempts to connect. They stay short,
// since a service at zero cannot wake meanwhile.
func Reconnection() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, RandomizationFactor: 0.25, Multiplier: 2, MaxInterval: 5 * time.Second}
}

// Health is how a source is doing. It logs each change, and is safe for concurrent use.
type Health struct {
	log   *zap.Logger
	state atomic.Pointer[Condition]
}

// Condition is a Health at one moment.
type Condition struct {
	// Fault is zero while the source is well.
	Fault decision.Cause
	Since time.Time
	tried bool
}

// NewHealth makes the Health of a source that has yet to connect.
func NewHealth(name string, log *zap.Logger) *Health {
	h := &Health{log: log.With(zap.String("source", name))}
	h.state.Store(&Condition{Fault: Gap(Unreachable, "not connected yet"), Since: time.Now()})
	return h
}

// Condition is the present state.
func (h *Health) Condition() Condition { return *h.state.Load() }

// Set records a fault, or for the zero Cause that all is well. The detail must hold no secret.
func (h *Health) Set(fault decision.Cause) {
	was := h.state.Load()
	if fault == was.Fault {
		return
	}
	next := &Condition{Fault: fault, Since: was.Since, tried: true}
	if (fault.Reason == "") != (was.Fault.Reason == "") {
		next.Since = time.Now()
	}
	// A detail can differ with each attempt, by a port number, so only a new reason is news.
	if !h.state.CompareAndSwap(was, next) || (fault.Reason == was.Fault.Reason && was.tried) {
		return
	}
	if fault.Reason == "" {
		h.log.Info("source connected")
	} else {
		h.log.Warn("source failing", zap.String("reason", string(fault.Reason)), zap.String("error", fault.Detail))
	}
}

// Probe keeps the Health current until the context ends. After a fault it tries again at the pace of Reconnection.
func (h *Health) Probe(ctx context.Context, every time.Duration, try func() decision.Cause) {
	for retries, pause := Reconnection(), time.Duration(0); wait.For(ctx, pause); {
		fault := try()
		if ctx.Err() != nil {
			return
		}
		h.Set(fault)
		pause = retries.NextBackOff()
		if fault.Reason == "" {
			retries.Reset()
			pause = every
		}
	}
}

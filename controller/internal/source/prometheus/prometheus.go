// Package prometheus reads the result of a PromQL query as a signal. Whatever is not exactly one
// usable number is unknown, with a reason of its own.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"golang.org/x/sync/errgroup"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/controller/internal/wait"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// Reasons for a query without a value.
const (
	EmptyResult   decision.Reason = "empty_result"
	NotANumber    decision.Reason = "not_a_number"
	SeveralSeries decision.Reason = "several_series"
	QueryFailed   decision.Reason = "query_failed"
	PartialResult decision.Reason = "partial_result"
)

const (
	// A round of queries ends before the next is due.
	roundTimeout = 4 * time.Second
	// Prometheus runs 20 queries at once, and has other users.
	queriesAtOnce = 12
	probeEvery    = 5 * time.Second
)

type server struct {
	api       v1.API
	transport *transport
	health    *source.Health
}

// New connects nothing until Run.
func New(s address.Source, health *source.Health) source.Outside {
	api, transport := connect(s)
	return &server{api, transport, health}
}

// Run implements source.Outside. Its own query keeps a user's faulty one from marking the source as failing.
func (s *server) Run(ctx context.Context) {
	defer s.transport.CloseIdleConnections()
	for retries, pause := source.Reconnection(), time.Duration(0); wait.For(ctx, pause); {
		probe, cancel := context.WithTimeout(ctx, roundTimeout)
		fault := s.query(probe, "1").Gap
		if cancel(); ctx.Err() != nil {
			return
		}
		if s.health.Set(fault); fault.Reason != "" {
			pause = retries.NextBackOff()
		} else {
			retries.Reset()
			pause = probeEvery
		}
	}
}

// Sample implements source.Outside. A query that several services have is asked once.
func (s *server) Sample(ctx context.Context, now time.Time, _ *model.Snapshot, targets []source.Target) []source.Result {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	var round errgroup.Group
	round.SetLimit(queriesAtOnce)
	answers, fault := map[string]*decision.Sample{}, s.health.Condition().Fault
	for _, target := range targets {
		if query := target.Signal.Query; answers[query] == nil {
			answer := &decision.Sample{Gap: fault}
			if answers[query] = answer; fault.Reason == "" {
				round.Go(func() error { *answer = s.query(ctx, query); return nil })
			}
		}
	}
	_ = round.Wait() // a failure is in its sample

	results := make([]source.Result, len(targets))
	for i, target := range targets {
		sample := *answers[target.Signal.Query]
		// The query is all that is known of the work, so it must count what is in progress too.
		sample.At, sample.Running, sample.Work.BusyAt = now, target.Service.Running, now
		if target.Signal.Class == policy.Backlog {
			sample.Work.Waiting = sample.Value
		}
		results[i] = source.Result{Target: target, Sample: sample}
	}
	return results
}

// query asks at the server's own time, so the two clocks need not agree.
func (s *server) query(ctx context.Context, query string) decision.Sample {
	value, warnings, _, err := s.api.Query(ctx, query, time.Time{}, v1.WithTimeout(roundTimeout))
	if err != nil {
		return decision.Sample{Gap: explain(err)}
	}
	return sampleOf(value, warnings)
}

func explain(err error) decision.Cause {
	if refused, ok := errors.AsType[refusal](err); ok {
		return decision.Cause(refused)
	}
	failure, fromAPI := errors.AsType[*v1.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return cause(source.Unreachable, "Prometheus did not answer within %s", roundTimeout)
	case fromAPI && failure.Type == v1.ErrBadResponse:
		return cause(source.BadReply, "the answer is not that of Prometheus' API")
	case fromAPI:
		return cause(QueryFailed, "Prometheus says: %.300s", failure.Msg)
	case errors.As(err, new(*url.Error)):
		return cause(source.Unreachable, "%.300v", errors.Unwrap(err))
	default:
		return cause(source.BadReply, "the result cannot be read: %.300v", err)
	}
}

func cause(reason decision.Reason, format string, args ...any) decision.Cause {
	return decision.Cause{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// Package prometheus reads the result of a PromQL query as a signal. Whatever is not exactly one
// usable number is unknown, with a reason of its own.
package prometheus

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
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
	// Prometheus runs 20 queries at once, and has other users. Slow and hung ones leave it room for the quick.
	queriesAtOnce, slowAtOnce, hungAtOnce = 12, 12, 4

	connectTimeout = 4 * time.Second
	probeEvery     = 5 * time.Second
)

type server struct {
	api       v1.API
	transport *transport
	health    *source.Health
	queries   *source.Calls[decision.Sample]
}

// Kind describes Prometheus as a source.
func Kind() address.Kind {
	return address.Kind{
		Name: "prometheus", Schemes: []string{"prometheus+http"}, TLSSchemes: []string{"prometheus+https"},
		Options: []string{"token", "token_file"}, Hint: "prom|:9090", Configure: configure,
		Serves: func(s *policy.Signal) bool { return s.Source == policy.Prometheus },
	}
}

type settings struct{ token string }

func configure(s *address.Source, options address.Options) (address.Settings, error) {
	typed, inURL := options["token"]
	filed, inFile := options["token_file"]
	token := strings.TrimSpace(typed + filed)
	switch {
	case !inURL && !inFile:
	case s.URL.User != nil || (inURL && inFile):
		return nil, errors.New("it has more than one of a user, token= and token_file=; keep one")
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("its token must be one word of printable ASCII, without the Bearer before it")
	}
	return settings{token}, nil
}

func (settings) Note() string { return "" }

func (set settings) Open(s address.Source, health *source.Health) source.Outside {
	api, transport := connect(s, set.token)
	server := &server{api: api, transport: transport, health: health}
	server.queries = source.NewCalls(server.query, source.Widths{Quick: queriesAtOnce, Slow: slowAtOnce, Hung: hungAtOnce})
	return server
}

// Run implements source.Outside. Its own query keeps a user's faulty one from marking the source as failing.
func (s *server) Run(ctx context.Context) {
	defer s.transport.CloseIdleConnections()
	s.health.Probe(ctx, probeEvery, func() decision.Cause { return s.query(ctx, "1").Gap })
}

// Ask implements source.Asker. A query that several services have is asked once.
func (s *server) Ask(ctx context.Context, now time.Time, targets []source.Target, deliver source.Deliver) {
	if fault := s.health.Condition().Fault; fault.Reason != "" {
		deliver(source.Gaps(now, targets, fault)...)
		return
	}
	questions := make([]source.Question[decision.Sample], len(targets))
	for i, target := range targets {
		query := target.Signal.Query
		sample := func(answers map[string]decision.Sample) decision.Sample {
			sample := answers[query]
			if target.Signal.Class == policy.Backlog {
				sample.Work.Waiting = sample.Value
			}
			return sample
		}
		questions[i] = source.Question[decision.Sample]{Target: target, Keys: []string{query}, Sample: sample}
	}
	s.queries.Ask(ctx, questions, deliver)
}

// query asks at the server's own time, so the two clocks need not agree.
func (s *server) query(ctx context.Context, query string) decision.Sample {
	ctx, cancel := context.WithTimeout(ctx, source.Patience)
	defer cancel()
	asked := time.Now()
	value, warnings, _, err := s.api.Query(ctx, query, time.Time{}, v1.WithTimeout(source.Patience))
	if err != nil {
		return decision.Sample{Gap: explain(err)}
	}
	sample := sampleOf(value, warnings)
	// The query is all that is known of the work, so it must count what is in progress too.
	sample.Work.BusyAt = asked
	return sample
}

func explain(err error) decision.Cause {
	if refused, ok := errors.AsType[refusal](err); ok {
		return decision.Cause(refused)
	}
	failure, fromAPI := errors.AsType[*v1.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded) && !errors.As(err, new(*net.OpError)):
		return source.Gap(source.Unreachable, "Prometheus did not answer within %s", source.Patience)
	case fromAPI && failure.Type == v1.ErrBadResponse:
		return source.Gap(source.BadReply, "the answer is not that of Prometheus' API")
	case fromAPI:
		return source.Gap(QueryFailed, "Prometheus says: %.300s", failure.Msg)
	case errors.As(err, new(*url.Error)):
		return source.Gap(source.Unreachable, "%.300v", errors.Unwrap(err))
	default:
		return source.Gap(source.BadReply, "the result cannot be read: %.300v", err)
	}
}

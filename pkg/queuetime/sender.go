package queuetime

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

const (
	reportEvery = 10 * time.Second
	// Three attempts and the pauses between them end before the next report is due.
	attempts       = 3
	attemptTimeout = 2 * time.Second
	retryAfter     = time.Second
)

// sender posts one report at a time. A report that cannot be delivered in its own interval is dropped:
// old requests say nothing of the replicas needed now.
type sender struct {
	url       string
	transport http.RoundTripper
	log       *slog.Logger
	buffer    *buffer
	warned    map[string]bool
}

func newSender(address string, transport http.RoundTripper, log *slog.Logger, b *buffer) *sender {
	return &sender{strings.TrimRight(address, "/") + "/v3/reports", transport, log, b, map[string]bool{}}
}

func (s *sender) run(ctx context.Context) {
	tick := time.NewTicker(reportEvery)
	defer tick.Stop()
	for ctx.Err() == nil {
		select {
		case <-tick.C:
			s.report(ctx, attempts)
		case <-ctx.Done():
		}
	}
	s.report(context.WithoutCancel(ctx), 1)
}

func (s *sender) report(ctx context.Context, tries int) {
	taken := s.buffer.take()
	requests := max(taken.waits.seen, taken.appTimes.seen)
	s.warn(requests > maxRequests, "more requests than a report holds, so rps reads too low",
		slog.Int("requests", requests), slog.Int("limit", maxRequests))
	s.warn(taken.badHeaders > 0, "dropped X-Request-Start headers that hold no time within an hour of now",
		slog.Int("dropped", taken.badHeaders))
	s.warn(taken.strayJobs > 0, fmt.Sprintf("dropped jobs: a process reports %d queues, with names of 1 to %d bytes of UTF-8", maxQueues, maxQueueName),
		slog.Int("dropped", taken.strayJobs))

	if err := s.deliver(ctx, encode(taken, time.Now()), tries); ctx.Err() == nil {
		s.warn(err != nil, "cannot report to JUDOSCALE_URL", slog.Any("error", err))
	}
}

// warn logs a trouble as it begins, and not again while it lasts.
func (s *sender) warn(troubled bool, message string, details ...slog.Attr) {
	if troubled && !s.warned[message] {
		s.log.LogAttrs(context.Background(), slog.LevelWarn, "queuetime: "+message, details...)
	}
	s.warned[message] = troubled
}

// deliver repeats the very same bytes, which Waggle counts once.
func (s *sender) deliver(ctx context.Context, body []byte, tries int) error {
	for try := 1; ; try++ {
		status, err := s.post(ctx, body)
		if err == nil && status/100 != 2 {
			err = fmt.Errorf("the answer was %d %s", status, http.StatusText(status))
		}
		if err == nil || status/100 == 4 || try == tries {
			return err
		}
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return err
		}
	}
}

// post keeps the URL out of its errors, since it can hold a token.
func (s *sender) post(ctx context.Context, body []byte) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" {
		return 0, errors.New("it is not a URL such as http://waggle:7071/report/{{.Task.ID}}")
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := s.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	return reply.StatusCode, nil
}

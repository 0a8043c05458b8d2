// Package queuetime tells Waggle how long a Go program's requests and jobs wait, in the protocol of
// Judoscale's adapters. It reports to JUDOSCALE_URL every 10 seconds, and does nothing without it.
//
//	reporter := queuetime.Start()
//	defer reporter.Stop()
//	server := &http.Server{Handler: reporter.Middleware(mux)}
//
// No request or job ever waits for Waggle. Trouble goes to slog's default logger, once as it begins.
package queuetime

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

// Reporter gathers a process's figures and sends them in the background. It is safe for concurrent use.
type Reporter struct {
	buffer *buffer // nil when there is nowhere to report to
	cancel context.CancelFunc
	done   chan struct{}
}

// Start begins reporting; call it once in a process. A worker names its queues here, so that they read
// as idle, and not as missing, before their first job.
func Start(queues ...string) *Reporter {
	address := strings.Trim(os.Getenv("JUDOSCALE_URL"), " \t\r\n\"'")
	if address == "" {
		return &Reporter{}
	}
	transport := &http.Transport{
		// No proxy, since Waggle knows a task by its address. No idle connection, so that each report
		// looks the controllers up again and Stop leaves nothing behind.
		DisableKeepAlives: true,
	}
	return start(address, transport, slog.Default(), queues)
}

func start(address string, transport http.RoundTripper, log *slog.Logger, queues []string) *Reporter {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Reporter{buffer: newBuffer(queues), cancel: cancel, done: make(chan struct{})}
	s := newSender(address, transport, log, r.buffer)
	go func() {
		defer close(r.done)
		s.run(ctx)
	}()
	return r
}

// Stop sends what is left and ends the reporter, within 2 seconds. It may be called again.
func (r *Reporter) Stop() {
	if r.buffer != nil {
		r.cancel()
		<-r.done
	}
}

// Middleware records each request's queue time, from the proxy's X-Request-Start header, and the time
// that next takes over it. Whatever happens before it counts as queue time, so it belongs after a
// limit on concurrent requests and before everything else.
//
// The ResponseWriter is passed on untouched. WebSockets and event streams have no response time.
func (r *Reporter) Middleware(next http.Handler) http.Handler {
	if r.buffer == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		began := time.Now()
		if header := first(request.Header, "X-Request-Start"); header != "" {
			if wait, ok := waitSince(header, began); ok {
				r.buffer.addWait(began, wait)
			} else {
				r.buffer.addBadHeader()
			}
		}
		defer func() { // a handler that panics took its time too
			if !isStream(request, w.Header()) {
				took := time.Since(began)
				r.buffer.addAppTime(began.Add(took), took)
			}
		}()
		next.ServeHTTP(w, request)
	})
}

// JobStarted records that work on a job begins now. The job was due when it was enqueued, or at the
// time it was scheduled for. A zero time counts the job and not its wait. Call done when the job has
// ended, well or not; until then the worker counts as busy.
func (r *Reporter) JobStarted(queue string, due time.Time) (done func()) {
	var wait time.Duration
	if !due.IsZero() {
		wait = time.Since(due)
	}
	if r.buffer == nil || !r.buffer.addJob(queue, wait) {
		return func() {}
	}
	return sync.OnceFunc(func() { r.buffer.endJob(queue) })
}

// isStream says whether the exchange lasts as long as the client likes.
func isStream(request *http.Request, reply http.Header) bool {
	// Some clients offer h2c with every ordinary request.
	upgrade := first(request.Header, "Upgrade")
	return (upgrade != "" && upgrade != "h2c") || request.Method == http.MethodConnect ||
		strings.HasPrefix(first(reply, "Content-Type"), "text/event-stream")
}

// first is Header.Get for a key that is known to be canonical, at a fraction of the cost.
func first(header http.Header, key string) string {
	if values := header[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}

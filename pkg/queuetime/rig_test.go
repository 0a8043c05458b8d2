//go:build go1.25

package queuetime

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// TestMain fails if a goroutine is left. A library for that would become a requirement of every app.
func TestMain(m *testing.M) {
	before := runtime.NumGoroutine()
	code := m.Run()
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			fmt.Fprintln(os.Stderr, "the tests left goroutines running")
			_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
			os.Exit(1)
		}
	}
	os.Exit(code)
}

// rig is a reporter and a stand-in for Waggle, on synctest's clock.
type rig struct {
	*Reporter
	t *testing.T

	mu     sync.Mutex
	status int // zero never answers
	bodies []string
	log    bytes.Buffer
}

func scenario(t *testing.T, queues []string, play func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, status: http.StatusNoContent}
		r.Reporter = start("http://waggle/report/secret", r, slog.New(slog.NewTextHandler(&r.log, nil)), queues)
		defer r.Stop()
		play(r)
	})
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	r.mu.Lock()
	r.bodies = append(r.bodies, string(body))
	status := r.status
	r.mu.Unlock()
	if status == 0 {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: status, Body: http.NoBody}, err
}

func (r *rig) answer(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

// after lets time pass, and gives the reports posted since it was last called.
func (r *rig) after(d time.Duration) (bodies []string) {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	bodies, r.bodies = r.bodies, nil
	return bodies
}

// expect checks that the next interval brings one report, with just these metrics.
func (r *rig) expect(want string) {
	r.t.Helper()
	bodies := r.after(reportEvery)
	if len(bodies) != 1 {
		r.t.Fatalf("got %d reports", len(bodies))
	}
	if got := strings.Join(metricsIn(r.t, bodies[0]), " "); got != want {
		r.t.Errorf("reported %q, want %q", got, want)
	}
}

func (r *rig) expectWarning(text string) {
	r.t.Helper()
	if log := r.log.String(); strings.Count(log, text) != 1 || strings.Contains(log, "secret") {
		r.t.Errorf("want %q once, and no token, in:\n%s", text, log)
	}
}

func (r *rig) serve(header http.Header, handler http.HandlerFunc) {
	r.Middleware(handler).ServeHTTP(httptest.NewRecorder(), &http.Request{Header: header})
}

func waited(d time.Duration) http.Header {
	return http.Header{"X-Request-Start": {fmt.Sprint(time.Now().Add(-d).UnixMilli())}}
}

func instant(http.ResponseWriter, *http.Request) {}

// metricsIn gives each metric as kind=value, or queue:kind=value.
func metricsIn(t *testing.T, body string) (metrics []string) {
	t.Helper()
	var report struct{ Metrics [][4]any }
	if err := json.Unmarshal([]byte(body), &report); err != nil || report.Metrics == nil {
		t.Fatalf("%v in %s", err, body)
	}
	for _, m := range report.Metrics {
		text := fmt.Sprint(m[2], "=", m[1])
		if m[3] != nil {
			text = fmt.Sprint(m[3], ":", text)
		}
		metrics = append(metrics, text)
	}
	return metrics
}

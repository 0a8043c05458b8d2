package agent

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAgentServesCountersAndStopsCleanly(t *testing.T) {
	root := v2Root(t)
	addV2(t, root, id(1))
	addV2(t, root, id(3))
	core, logs := observer.New(zap.InfoLevel)
	listening, stopped := make(chan struct{}, 1), make(chan error, 1)
	log := zap.New(core, zap.Hooks(func(zapcore.Entry) error { listening <- struct{}{}; return nil }))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { stopped <- Run(ctx, Config{Listen: "127.0.0.1:0", CgroupRoot: root, Log: log}) }()
	select {
	case <-listening:
	case err := <-stopped:
		t.Fatal(err)
	}
	addr, _ := logs.All()[0].ContextMap()["address"].(string)
	client := &http.Client{Transport: &http.Transport{}}

	got, err := Fetch(ctx, client, addr, []string{id(3), "", id(2), id(1), id(1)})
	must(t, err)
	expect(t, got, id(3), id(1), id(1))
	if got[0].At <= 0 || got[2].At < got[0].At {
		t.Errorf("clock readings %v", got)
	}
	if err := Run(ctx, Config{Listen: addr, CgroupRoot: root}); err == nil {
		t.Error("a second agent started on the same port")
	}

	stop()
	must(t, <-stopped)
	if _, err := Fetch(t.Context(), client, addr, nil); err == nil {
		t.Error("a stopped agent answered")
	}
}

func TestAgentRefusesToStartWithoutTheHostsTree(t *testing.T) {
	own := v2Root(t)
	write(t, "domain\n", own, "cgroup.type")
	for cause, root := range map[string]string{"neither": t.TempDir(), "no such file": filepath.Join(own, "absent"), "own cgroup": own} {
		err := Run(t.Context(), Config{Listen: "127.0.0.1:0", CgroupRoot: root})
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "bind-mount") {
			t.Errorf("got %v, want %q and the fix", err, cause)
		}
	}
}

func TestRequestsAreChecked(t *testing.T) {
	h := handler(NewReader(v2Root(t)))
	for _, c := range []struct {
		method, path, body string
		want               int
	}{
		{"GET", "/healthz", "", 200},
		{"GET", countersPath, "", 405},
		{"POST", countersPath, "", 200},
		{"POST", countersPath, id(1) + "\r\n", 200},
		{"POST", countersPath, id(1)[:12], 400},
		{"POST", countersPath, strings.Repeat("z", idLength), 400},
		{"POST", countersPath, strings.Repeat(id(1)+"\n", maxIDs), 200},
		{"POST", countersPath, strings.Repeat(id(1)+"\n", maxIDs+1), 413},
	} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), c.method, c.path, strings.NewReader(c.body)))
		if w.Code != c.want {
			t.Errorf("%s %s with %d bytes: status %d, want %d", c.method, c.path, len(c.body), w.Code, c.want)
		}
	}
}

func replying(tb testing.TB, status int, kind string, body []byte) *httptest.Server {
	tb.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		w.Header().Set("Location", countersPath)
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}))
	tb.Cleanup(server.Close)
	return server
}

func TestAStrangeReplyIsAnErrorAndNeverAReading(t *testing.T) {
	for want, server := range map[string]*httptest.Server{
		"status 500":         replying(t, 500, countersType, nil),
		"status 307":         replying(t, 307, countersType, nil),
		"not a Waggle agent": replying(t, 200, "text/html", make([]byte, recordSize)),
		"whole number":       replying(t, 200, countersType, make([]byte, 100*recordSize)),
		"does not match":     replying(t, 200, countersType, make([]byte, 2*recordSize)),
		"asked for":          replying(t, 200, countersType, encodeCounters(manyIDs(3), []Counters{{ID: id(2)}})),
	} {
		got, err := Fetch(t.Context(), server.Client(), server.Listener.Addr().String(), manyIDs(2))
		if got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want %q", got, err, want)
		}
	}
}

func TestFetchEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if _, err := Fetch(ctx, server.Client(), server.Listener.Addr().String(), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// One fetch is a 200th of a second's work for 10,000 containers on 200 nodes.
func BenchmarkFetch50Containers(b *testing.B) {
	ids := manyIDs(50)
	var all []Counters
	for _, id := range ids {
		all = append(all, Counters{ID: id, CPUNanos: 7e9, MemoryBytes: 400 << 20, At: time.Hour})
	}
	server := replying(b, 200, countersType, encodeCounters(ids, all))
	b.ReportAllocs()
	for b.Loop() {
		_, err := Fetch(b.Context(), server.Client(), server.Listener.Addr().String(), ids)
		must(b, err)
	}
}

package peer_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/server/peer"
	"github.com/waggle/waggle/controller/internal/state/keys"
	"github.com/waggle/waggle/controller/internal/testkit/fakeconfigs"
	"github.com/waggle/waggle/controller/internal/wait"
)

func linkOf(t *testing.T, store *fakeconfigs.Store) *peer.Link {
	cache := keys.NewCache(store.Link(), zap.NewNop())
	go func() { _ = cache.Run(t.Context()) }()
	for _, err := cache.Key(); err != nil; _, err = cache.Key() {
		wait.For(t.Context(), time.Millisecond)
	}
	return peer.NewLink(cache)
}

func TestOnlyAnUnchangedRequestFromTheSameSwarmIsOpened(t *testing.T) {
	swarm := &fakeconfigs.Store{}
	receiver, sender, stranger := linkOf(t, swarm), linkOf(t, swarm), linkOf(t, &fakeconfigs.Store{})
	for name, c := range map[string]struct {
		from   *peer.Link
		tamper func(*http.Request)
		want   string
	}{
		"as sent":        {sender, func(*http.Request) {}, "10.0.0.7:0 /pause?x=1 body"},
		"another Swarm":  {stranger, func(*http.Request) {}, "signature is wrong"},
		"another caller": {sender, func(r *http.Request) { r.Header.Set("Waggle-Caller", "10.0.0.8") }, "signature is wrong"},
		"another path":   {sender, func(r *http.Request) { r.URL.Path = "/peer/pin" }, "signature is wrong"},
		"another time":   {sender, func(r *http.Request) { r.Header.Set("Waggle-Time", "1") }, "signature is wrong"},
		"another body":   {sender, func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("other")) }, "signature is wrong"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.tamper(r)
			original, err := receiver.Open(r)
			if err != nil {
				_, _ = io.WriteString(w, err.Error())
				return
			}
			body, _ := io.ReadAll(original.Body)
			_, _ = io.WriteString(w, original.RemoteAddr+" "+original.URL.String()+" "+string(body))
		}))
		reply, err := c.from.Send(t.Context(), server.Listener.Addr().String(), peer.Request{Method: "POST", URI: "/pause?x=1", Caller: "10.0.0.7", Body: []byte("body")})
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(reply.Body); !strings.Contains(string(got), c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		reply.Body.Close()
		server.Close()
	}
}

package checkup

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

func TestAProbeTellsAClockFromANetwork(t *testing.T) {
	off := func(by time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(by).UTC().Format(http.TimeFormat))
		}
	}
	for want, c := range map[string]struct {
		check api.Check
		agent http.HandlerFunc
	}{
		"":                    {"", off(time.Second)},
		"ahead of the leader": {api.CheckClocks, off(time.Minute)},
		"behind the leader":   {api.CheckClocks, off(-time.Minute)},
		"something else":      {api.CheckOverlay, http.NotFound},
		"full packets are lost": {api.CheckOverlay, func(_ http.ResponseWriter, r *http.Request) {
			if len(r.Header.Get("X-Padding")) > 1400 {
				panic(http.ErrAbortHandler)
			}
		}},
	} {
		server := httptest.NewServer(c.agent)
		found := probe(t.Context(), netip.MustParseAddrPort(server.Listener.Addr().String()))
		server.Close()
		if want == "" && len(found) == 0 {
			continue
		}
		if len(found) != 1 || found[0].Check != c.check || !strings.Contains(found[0].Text, want) || found[0].Fix == "" {
			t.Errorf("want %q, got %+v", want, found)
		}
	}
}

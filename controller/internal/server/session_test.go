package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/state/keys"
)

func TestASessionNeedsBothHalvesAndEndsWithItsTimeKeyOrToken(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	ours := signer{keys.Key("key"), "token"}
	cookie := ours.issue(now.Add(time.Hour))
	proof := ours.proof(cookie)
	for name, c := range map[string]struct {
		signer        signer
		cookie, proof string
		after         time.Duration
		want          bool
	}{
		"both halves":     {ours, cookie, proof, 0, true},
		"no proof":        {ours, cookie, "", 0, false},
		"no cookie":       {ours, "", proof, 0, false},
		"another's proof": {ours, ours.issue(now.Add(time.Hour)), proof, 0, false},
		"expired":         {ours, cookie, proof, time.Hour, false},
		"made longer":     {ours, strings.Replace(cookie, ".18", ".19", 1), proof, 0, false},
		"new token":       {signer{ours.key, "other"}, cookie, proof, 0, false},
		"new key":         {signer{keys.Key("other"), ours.token}, cookie, proof, 0, false},
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set("Cookie", c.signer.cookieName()+"="+c.cookie)
		request.Header.Set(proofHeader, c.proof)
		if got := c.signer.accepts(request, now.Add(c.after)); got != c.want {
			t.Errorf("%s: accepted is %v", name, got)
		}
	}
}

func TestTheCookieIsHiddenFromScriptsAndSecureBehindTLS(t *testing.T) {
	for origin, secure := range map[string]bool{"http://waggle.test": false, "https://waggle.test": true} {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/session", nil), httptest.NewRecorder()
		request.Header.Set("Origin", origin)
		signer{keys.Key("key"), "token"}.setCookie(reply, request, "value", time.Hour)
		cookie, err := http.ParseSetCookie(reply.Header().Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Secure != secure {
			t.Errorf("from %s: got %v, %v", origin, cookie, err)
		}
	}
}

package server

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/waggle/waggle/controller/internal/server/page"
	"github.com/waggle/waggle/controller/internal/state/keys"
)

// A session has two halves, and a call needs both. The cookie is out of any script's reach, but
// browsers send it to every port of a host. The proof is kept in the page's storage, which no other
// port can read, and travels in a header that no other site can set. The controllers store neither.
const (
	sessionFormat = "1"
	sessionLasts  = 7 * 24 * time.Hour
	proofHeader   = "X-Waggle-Proof"
)

// signer makes and checks sessions. A new key or token ends them all.
type signer struct {
	key   keys.Key
	token string
}

// cookieName differs between Swarms, since tunnels to two of them share localhost's cookies.
func (s signer) cookieName() string { return "waggle_" + s.key.Sign("cookie name")[:8] }

func (s signer) proof(cookie string) string { return s.key.Sign("session proof", s.token, cookie) }

// issue gives a cookie's value. The proof is its signature, and so covers its end.
func (s signer) issue(until time.Time) string {
	return sessionFormat + "." + strconv.FormatInt(until.Unix(), 10) + "." + rand.Text()
}

func (s signer) accepts(r *http.Request, now time.Time) bool {
	// Another port may have set a cookie of the same name, so each is tried.
	for _, cookie := range r.CookiesNamed(s.cookieName()) {
		rest, known := strings.CutPrefix(cookie.Value, sessionFormat+".")
		end, _, _ := strings.Cut(rest, ".")
		until, err := strconv.ParseInt(end, 10, 64)
		if known && err == nil && now.Unix() < until && keys.Same(r.Header.Get(proofHeader), s.proof(cookie.Value)) {
			return true
		}
	}
	return false
}

func (s signer) setCookie(w http.ResponseWriter, r *http.Request, value string, lasts time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // over plain HTTP a browser would drop a Secure cookie
		Name: s.cookieName(), Value: value, Path: "/", MaxAge: int(lasts.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://") || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// withPage serves the page and its sign-in, and refuses every change that another site asks a browser for.
func (s *Server) withPage(rest http.Handler) http.Handler {
	mux := http.NewServeMux()
	page.Mount(mux)
	mux.Handle("POST /session", http.MaxBytesHandler(http.HandlerFunc(s.signIn), maxBody))
	mux.HandleFunc("DELETE /session", s.signOut)
	mux.Handle("/", rest)

	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, withStatus(http.StatusForbidden, "the request came from another site, or through a proxy that changed its Host header"))
	}))
	return protection.Handler(mux)
}

func (s *Server) signer() (signer, error) {
	key, err := s.Keys.Key()
	if err != nil {
		return signer{}, withStatus(http.StatusServiceUnavailable, "%v", err)
	}
	token, err := s.token()
	return signer{key, token}, err
}

// withSession serves a call from the page. While there is no key it answers 503, which signs no one out.
func (s *Server) withSession(w http.ResponseWriter, r *http.Request, next http.Handler) {
	switch signer, err := s.signer(); {
	case err != nil:
		refuse(w, err)
	case !signer.accepts(r, time.Now()):
		refuse(w, withStatus(http.StatusUnauthorized, "the session has ended; sign in again"))
	default:
		next.ServeHTTP(w, r)
	}
}

type signInRequest struct {
	Token string `json:"token"`
}

type signInReply struct {
	Proof string    `json:"proof"`
	Until time.Time `json:"until"`
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	body, err := decode[signInRequest](r)
	if err != nil {
		refuse(w, err)
		return
	}
	switch signer, err := s.signer(); {
	case err != nil:
		refuse(w, err)
	case !keys.Same(strings.TrimSpace(body.Token), signer.token):
		refuse(w, withStatus(http.StatusUnauthorized, "that is not the token"))
	default:
		until := time.Now().Add(sessionLasts).UTC()
		cookie := signer.issue(until)
		signer.setCookie(w, r, cookie, sessionLasts)
		send(w, http.StatusOK, signInReply{signer.proof(cookie), until})
	}
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	signer, err := s.signer()
	if err != nil {
		refuse(w, err)
		return
	}
	signer.setCookie(w, r, "", -time.Second)
	send(w, http.StatusOK, struct{}{})
}

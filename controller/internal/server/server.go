// Package server is the controller's HTTP edge. Any controller takes a request and
// checks its token; one that only the leader can answer is passed to the leader.
package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/waggle/waggle/controller/internal/history/query"
	"github.com/waggle/waggle/controller/internal/server/intake"
	"github.com/waggle/waggle/controller/internal/server/peer"
	"github.com/waggle/waggle/controller/internal/state/keys"
	"github.com/waggle/waggle/pkg/api"
)

// Desk is what the leader does for operators. by is the caller's address.
type Desk interface {
	Status(ctx context.Context) (api.Status, error)
	Pause(ctx context.Context, r api.PauseRequest, by string) (api.Outcome, error)
	Resume(ctx context.Context, scope api.Scope, by string) (api.Outcome, error)
	Pin(ctx context.Context, r api.PinRequest, by string) (api.Outcome, error)
	Unpin(ctx context.Context, scope api.Scope, by string) (api.Outcome, error)
	Rollback(ctx context.Context, r api.RollbackRequest, by string) (api.Outcome, error)
}

// Server has the routes of both ports.
type Server struct {
	// Token is the operator's own. Without one, the key gives it.
	Token string
	Ring  *keys.Ring
	Link  *peer.Link
	// Reports takes in what apps report.
	Reports *intake.Gate
	Archive *query.Archive
	// Desk is nil unless this controller leads.
	Desk func() Desk
	// LeaderAddress is empty unless another controller leads.
	LeaderAddress func() string
	// Health is nil when the controller is well.
	Health func() error
	// Metrics answers Prometheus, for this controller alone.
	Metrics http.Handler
}

// route is one call of the API.
type route struct {
	pattern string
	handle  func(http.ResponseWriter, *http.Request, Desk)
}

func routes() []route {
	return []route{
		{"GET /api/v1/status", func(w http.ResponseWriter, r *http.Request, desk Desk) {
			status, err := desk.Status(r.Context())
			answer(w, status, err)
		}},
		{"POST /api/v1/pause", command(Desk.Pause)},
		{"POST /api/v1/resume", command(Desk.Resume)},
		{"POST /api/v1/pin", command(Desk.Pin)},
		{"POST /api/v1/unpin", command(Desk.Unpin)},
		{"POST /api/v1/rollback", command(Desk.Rollback)},
	}
}

func command[T any](do func(Desk, context.Context, T, string) (api.Outcome, error)) func(http.ResponseWriter, *http.Request, Desk) {
	return func(w http.ResponseWriter, r *http.Request, desk Desk) {
		body, err := decode[T](r)
		if err != nil {
			refuse(w, err)
			return
		}
		outcome, err := do(desk, r.Context(), body, callerOf(r))
		answer(w, outcome, err)
	}
}

// Public serves port 7070.
func (s *Server) Public() http.Handler {
	return withReports(s.Reports.WithToken, s.withPage(s.guard(http.MaxBytesHandler(s.api(s.passToLeader), maxBody))))
}

// Internal serves port 7071, for the overlay networks.
func (s *Server) Internal() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.Health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	mux.Handle("GET /metrics", atOnce(scrapesAtOnce, "scrapes")(s.Metrics.ServeHTTP))
	// A request is passed on once at most, so two controllers cannot play catch.
	mux.Handle(peer.Prefix+"/", http.MaxBytesHandler(s.fromPeer(s.api(noLeader)), maxBody))
	mux.Handle("POST "+peer.Prefix+intake.PeerPath, http.MaxBytesHandler(s.fromPeer(http.HandlerFunc(s.Reports.FromPeer)), intake.MaxMessage))
	mux.Handle("POST "+peer.Prefix+query.PeerPath, http.MaxBytesHandler(s.fromPeer(atOnce(partsAtOnce, "queries from other controllers")(s.historyPart)), maxBody))
	return withReports(s.Reports.FromTask, mux)
}

// api serves the routes, and calls otherwise while this controller does not lead.
func (s *Server) api(otherwise http.HandlerFunc) *http.ServeMux {
	mux := http.NewServeMux()
	s.routeHistory(mux, otherwise)
	inTurn := atOnce(callsAtOnce, "calls")
	for _, route := range routes() {
		mux.HandleFunc(route.pattern, inTurn(func(w http.ResponseWriter, r *http.Request) {
			if desk := s.Desk(); desk != nil {
				route.handle(w, r, desk)
			} else {
				otherwise(w, r)
			}
		}))
	}
	return mux
}

// guard stands before the router, so that no route can be added without it.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := s.token()
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch {
		case err != nil:
			refuse(w, Failure(http.StatusServiceUnavailable, "%v", err))
		case scheme == "" && r.Header.Get(proofHeader) != "":
			s.withSession(w, r, next)
		case !strings.EqualFold(scheme, "Bearer") || !keys.Same(strings.TrimSpace(given), token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, Failure(http.StatusUnauthorized, "the token is missing or wrong; `waggle token` prints it in a controller's container"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) token() (string, error) {
	if s.Token != "" {
		return s.Token, nil
	}
	key, err := s.Ring.Key()
	return key.Token(), err
}

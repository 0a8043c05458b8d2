package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestEveryRouteRefusesAMissingOrWrongToken(t *testing.T) {
	const token = "the-right-token-0123"
	reached := 0
	server := &Server{Token: token, LeaderAddress: func() string { return "" }, Desk: func() Desk { reached++; return nil }}
	public := server.Public()
	ask := func(pattern, authorization string) int {
		method, path, _ := strings.Cut(pattern, " ")
		request := httptest.NewRequestWithContext(context.Background(), method, path+"?token="+token, strings.NewReader(`{"all":true}`))
		request.Header.Set("Authorization", authorization)
		reply := httptest.NewRecorder()
		public.ServeHTTP(reply, request)
		return reply.Code
	}
	for _, route := range routes() {
		reached = 0
		for _, wrong := range []string{"", "Bearer", "Bearer ", "Bearer " + token[1:], "Bearer " + token + "x", "Basic " + token, token} {
			if status := ask(route.pattern, wrong); status != http.StatusUnauthorized || reached > 0 {
				t.Errorf("%s with %q: got %d", route.pattern, wrong, status)
			}
		}
		if status := ask(route.pattern, "bearer "+token); status == http.StatusUnauthorized || reached == 0 {
			t.Errorf("%s with the right token: got %d", route.pattern, status)
		}
	}
}

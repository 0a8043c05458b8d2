package server

import (
	"net/http"
	"strings"
)

// withReports stands before the router, which would answer the // of a URL with
// a trailing slash by a redirect, and before the check of the token: reports have their own.
func withReports(reports http.HandlerFunc, rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(strings.TrimLeft(r.URL.Path, "/"), "report/") {
			reports(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}

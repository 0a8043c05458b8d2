// Package page is the operator's page: static files, built into the binary, that call the API.
// They hold no data, so they are served without a token.
//
// assets/uplot is uPlot 1.6.32 as its npm package has it, under its own licence.
package page

import (
	"embed"
	"net/http"
	"strings"
)

//go:embed index.html assets
var files embed.FS

// contentPolicy allows nothing inline, nothing from elsewhere, no framing, and no parsing of text as HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Mount adds the page's routes.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", serve)
	mux.HandleFunc("GET /assets/", serve)
}

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache") // an upgrade must not mix old files with new
	if r.URL.Path != "/" && strings.HasSuffix(r.URL.Path, "/") {
		http.NotFound(w, r)
		return
	}
	http.FileServerFS(files).ServeHTTP(w, r)
}

package lab

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// Delays holds up the calls of each manager's controller to its Docker socket.
type Delays struct{ byNode []atomic.Int64 }

// Set delays each later call of a node's controller.
func (d *Delays) Set(node int, delay time.Duration) { d.byNode[node].Store(int64(delay)) }

// InstallDelayed installs Waggle with a proxy in front of each manager's socket, and this delay on all.
func (x *Test) InstallDelayed(delay time.Duration) *Delays {
	x.t.Helper()
	dir := filepath.Join(x.Lab.Dir, "proxy")
	x.Must(os.Mkdir(dir, 0o755))
	delays := &Delays{byNode: make([]atomic.Int64, x.Lab.Managers+1)}
	for node := 1; node <= x.Lab.Managers; node++ {
		delays.Set(node, delay)
		listener, err := net.Listen("unix", filepath.Join(dir, fmt.Sprintf("node%d.sock", node)))
		x.Must(err)
		server := &http.Server{Handler: delayed(x.Lab.transport(node), &delays.byNode[node]), ReadHeaderTimeout: Patience}
		go func() { _ = server.Serve(listener) }() // it ends by being closed
		x.t.Cleanup(func() { _ = server.Close() })
	}
	x.Must(x.Lab.Install(x.File("delayed.yml", fmt.Sprintf(`
version: "3.8"
services:
  waggle:
    environment: {DOCKER_HOST: "unix:///proxy/{{.Node.Hostname}}.sock"}
    volumes: [%q]
`, dir+":/proxy"))))
	return delays
}

func delayed(engine http.RoundTripper, delay *atomic.Int64) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // callers that give up are the point
	proxy.Transport = engine
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(time.Duration(delay.Load())):
			proxy.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

package serve

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// patience only decides how soon a broken test fails.
const patience = 30 * time.Second

// rig serves /hold, which waits for release, and answers all else once it has read the body.
type rig struct {
	*testing.T
	address       string
	held, release chan struct{}
}

func start(t *testing.T, caps Limits) rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := rig{t, listener.Addr().String(), make(chan struct{}), make(chan struct{})}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		if request.URL.Path == "/hold" {
			r.held <- struct{}{}
			<-r.release
		}
	})}
	go func() { _ = Run(t.Context(), server, listener, caps) }()
	t.Cleanup(func() { _ = server.Close() })
	return r
}

func (r rig) send(text string) net.Conn {
	r.Helper()
	c, err := net.Dial("tcp", r.address)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(c, text) // it may have been dropped already
	return c
}

func (r rig) want(c net.Conn, status int) {
	r.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		r.Fatal(err)
	}
	defer reply.Body.Close()
	if _, err := io.ReadAll(reply.Body); err != nil || reply.StatusCode != status {
		r.Fatalf("got %s, %v, want %d", reply.Status, err, status)
	}
}

const (
	whole   = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	holding = "POST /hold HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}"
)

func TestAFullPortDropsTheOldestUnfinishedRequestAndServesWholeOnes(t *testing.T) {
	r := start(t, Limits{Connections: 4, Unfinished: 1 << 20})
	working := r.send(holding)
	<-r.held
	var unfinished []net.Conn
	for range 20 {
		unfinished = append(unfinished, r.send("GET / HT"))
	}
	r.want(r.send(whole), http.StatusOK)
	for _, c := range unfinished[:18] {
		r.want(c, http.StatusServiceUnavailable)
	}
	_, _ = io.WriteString(unfinished[19], strings.TrimPrefix(whole, "GET / HT"))
	r.want(unfinished[19], http.StatusOK)
	close(r.release)
	r.want(working, http.StatusOK)
}

func TestAPortThatIsFullOfWorkStillServesANewcomer(t *testing.T) {
	r := start(t, Limits{Connections: 1, Unfinished: 1 << 20})
	defer close(r.release)
	working := r.send(holding)
	<-r.held
	r.want(r.send(whole), http.StatusOK)
	r.want(working, http.StatusServiceUnavailable)
}

func TestOnlyUnfinishedBodiesCountAgainstTheirCap(t *testing.T) {
	r := start(t, Limits{Connections: 10, Unfinished: 10_000})
	const head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: "
	bystander := r.send("GET / HT")
	for range 20 {
		c := r.send("")
		_, _ = io.WriteString(c, head+"9000\r\n\r\n"+strings.Repeat("x", 9000))
		r.want(c, http.StatusOK)
		_ = c.Close()
		bystander = r.send("GET / HT")
	}
	r.want(r.send(head+"99999\r\n\r\n"+strings.Repeat("x", 10_001)), http.StatusServiceUnavailable)
	_, _ = io.WriteString(bystander, strings.TrimPrefix(whole, "GET / HT"))
	r.want(bystander, http.StatusOK)
}

package serve

import (
	"container/list"
	"io"
	"net"
	"net/http"
	"sync"
)

type connKey struct{}

type port struct {
	net.Listener
	caps Limits

	mu sync.Mutex
	// An open connection is in one of these, oldest first: we wait for the caller, or the caller for us.
	waiting, working list.List
	unfinished       int
}

func (p *port) Accept() (net.Conn, error) {
	socket, err := p.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, port: p}
	if oldest := p.admit(c); oldest != nil {
		oldest.drop()
	}
	return c, nil
}

// admit gives the connection that must make room, if one must.
func (p *port) admit(c *conn) (oldest *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Len()+p.working.Len() >= p.caps.Connections {
		first := p.waiting.Front()
		if first == nil {
			first = p.working.Front()
		}
		oldest = first.Value.(*conn)
		p.remove(oldest)
	}
	c.list, c.place = &p.waiting, p.waiting.PushBack(c)
	return oldest
}

// remove needs the lock. It says whether the connection was still open.
func (p *port) remove(c *conn) bool {
	if c.list == nil {
		return false
	}
	c.list.Remove(c.place)
	p.unfinished -= c.unfinished
	c.list, c.unfinished = nil, 0
	return true
}

// move puts a connection at the end of a list, or of none.
func (p *port) move(c *conn, to *list.List) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.remove(c) && to != nil {
		c.list, c.place = to, to.PushBack(c)
	}
}

// charge counts more of an unfinished body, and gives the connections that must make room for it.
func (p *port) charge(c *conn, bytes int) (oldest []*conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.list != &p.waiting {
		return nil
	}
	c.unfinished += bytes
	p.unfinished += bytes
	for next := p.waiting.Front(); next != nil && p.unfinished > p.caps.Unfinished; {
		other := next.Value.(*conn)
		next = next.Next()
		if other.unfinished > 0 {
			p.remove(other)
			oldest = append(oldest, other)
		}
	}
	return oldest
}

// follow counts a connection as working from the end of its request to the end of the answer.
func (p *port) follow(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		defer p.move(c, &p.waiting)
		if r.Body == http.NoBody {
			p.move(c, &p.working)
			next.ServeHTTP(w, r)
			return
		}
		p.move(c, &p.waiting)
		followed := *r
		followed.Body = body{r.Body, c}
		next.ServeHTTP(w, &followed)
	})
}

type body struct {
	io.ReadCloser
	conn *conn
}

func (b body) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	p := b.conn.port
	if err == io.EOF {
		p.move(b.conn, &p.working)
	}
	for _, oldest := range p.charge(b.conn, n) {
		oldest.drop()
	}
	return n, err
}

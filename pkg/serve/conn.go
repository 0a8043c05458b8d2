package serve

import (
	"container/list"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	farewell = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n" +
		"Content-Type: text/plain\r\nContent-Length: 29\r\n\r\ntoo many unfinished requests\n"
	// A socket's buffer takes the farewell at once, unless its caller has stopped reading.
	farewellTimeout = 10 * time.Millisecond
)

type conn struct {
	net.Conn
	port *port
	// answered is true if the last bytes went to the caller, who then expects no refusal.
	answered atomic.Bool

	// The port's lock guards these. The list is nil once the connection is closed.
	list       *list.List
	place      *list.Element
	unfinished int
}

func (c *conn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if n > 0 {
		c.answered.Store(false)
	}
	return n, err
}

func (c *conn) Write(data []byte) (int, error) {
	c.answered.Store(true)
	return c.Conn.Write(data)
}

// CloseWrite lets the server end a refusal cleanly while the request is still coming in.
func (c *conn) CloseWrite() error {
	if socket, ok := c.Conn.(*net.TCPConn); ok {
		return socket.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.port.move(c, nil)
	return c.Conn.Close()
}

// drop ends the connection. A caller that cannot be told why is dropped all the same.
func (c *conn) drop() {
	if !c.answered.Load() {
		_ = c.SetWriteDeadline(time.Now().Add(farewellTimeout))
		_, _ = io.WriteString(c.Conn, farewell)
	}
	_ = c.Close()
}

// Package serve runs each of Waggle's HTTP ports: within caps, and with a graceful end.
//
// A full port does not refuse the newcomer, for then whoever filled it would shut out the
// healthcheck and the other controllers. It drops the connection that has kept it waiting the
// longest. An honest request is whole within moments, and so is the last to go.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Limits are the bounds of one port.
type Limits struct {
	Connections int
	// Unfinished is the bytes of all the request bodies that have not ended yet.
	Unfinished int
	// Grace is how long the requests under way may take once the context has ended.
	Grace time.Duration
}

// Run answers requests until the context ends. It changes the server's Handler and contexts.
func Run(ctx context.Context, server *http.Server, listener net.Listener, limits Limits) error {
	p := &port{Listener: listener, caps: limits}
	server.BaseContext = func(net.Listener) context.Context { return context.WithoutCancel(ctx) }
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.Handler = p.follow(server.Handler)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(p) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve %s: %w", listener.Addr(), errors.Join(err, server.Close()))
	case <-ctx.Done():
	}
	defer func() { <-failed }()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.Grace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

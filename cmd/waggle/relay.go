package main

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/waggle/waggle/cmd/waggle/internal/docker"
)

// relayCommand is the far end of a docker.Relay. It runs in a controller's container.
type relayCommand struct{ tokenFlags }

func (r *relayCommand) Run(ctx context.Context, c console) error {
	conn, err := dialLocal(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	token, err := r.inForce(ctx)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(c.out, docker.RelayGreeting+token); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, c.in)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, err = io.Copy(c.out, conn)
	return err
}

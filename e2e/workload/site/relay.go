package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// relay lets a program outside the lab call a service on an overlay network. Each connection looks the
// name up anew and takes the first address, which Docker shuffles, as a virtual IP would pick a task.
func relay(ctx context.Context, socket, target string) error {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return fmt.Errorf("reading the target: %w", err)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		caller, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		go func() {
			defer caller.Close()
			if err := pass(ctx, caller, host, port); err != nil {
				fmt.Fprintln(os.Stderr, "site:", err)
			}
		}()
	}
}

func pass(ctx context.Context, caller net.Conn, host, port string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	if err != nil {
		return err
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(ips[0].Unmap().String(), port))
	if err != nil {
		return err
	}
	defer callee.Close()
	// Either side's end is the end of both, and the caller sees any failure for itself.
	go func() {
		_, _ = io.Copy(callee, caller)
		_ = callee.Close()
	}()
	_, _ = io.Copy(caller, callee)
	return nil
}

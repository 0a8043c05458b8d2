package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/server"
	"github.com/waggle/waggle/controller/internal/server/intake"
	"github.com/waggle/waggle/controller/internal/server/peer"
	"github.com/waggle/waggle/controller/internal/source/report"
	"github.com/waggle/waggle/pkg/serve"
)

func (c *controller) server() *server.Server {
	link := peer.NewLink(c.ring)
	return &server.Server{
		Token: c.Token, Ring: c.ring, Link: link, Archive: c.archive(link),
		Reports: intake.New(intake.Parts{World: c.model.Snapshot, Key: c.ring.Key, Link: link, Store: c.reportStore, LeaderAddress: c.leaderAddress}),
		Desk:    c.openDesk, LeaderAddress: c.leaderAddress, Health: c.health, Metrics: c.metrics(),
	}
}

// openDesk reads the clock, since after a freeze a request may come before the term's end is noticed.
func (c *controller) openDesk() server.Desk {
	if desk := c.desk.Load(); desk != nil && c.lease.Held() {
		return desk
	}
	return nil
}

func (c *controller) reportStore() *report.Store {
	if desk := c.desk.Load(); desk != nil && c.lease.Held() {
		return desk.Reports
	}
	return nil
}

func (c *controller) leaderAddress() string {
	holder, held := c.lease.Other()
	if !held {
		return ""
	}
	return peer.Address(c.model.Snapshot(), holder.Node, holder.Listen)
}

// health fails only until the first look at the Swarm. An outage of Docker or a
// lost quorum does not fail it: a restart would mend neither, and lose the model.
func (c *controller) health() error {
	if world := c.model.Snapshot(); world == nil || world.Services == nil {
		return errors.New("the Swarm has not been read yet")
	}
	return nil
}

// warnings are the faults that belong to no one service.
func (c *controller) warnings() []error {
	_, err := c.ring.Key()
	warnings := append([]error{err}, c.Warnings...)
	if fault := c.history.Fault(); fault != nil {
		// A database's error can have several lines.
		return append(warnings, c.lease.Fault(), fmt.Errorf("the history is not being written: %.400s", strings.Join(strings.Fields(fault.Error()), " ")))
	}
	return append(warnings, c.lease.Fault())
}

// The caps of each port. The unfinished bodies have room for four of the largest reports.
const mostConnections, mostUnfinished = 1024, 32 << 20

// answer serves a port until the context ends.
func answer(ctx context.Context, listener net.Listener, handler http.Handler, log *zap.Logger) error {
	server := &http.Server{
		Handler: handler, ErrorLog: zap.NewStdLog(log), MaxHeaderBytes: 32 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 15 * time.Second,
		WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	return serve.Run(ctx, server, listener, serve.Limits{Connections: mostConnections, Unfinished: mostUnfinished, Grace: time.Second})
}

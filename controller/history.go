package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/waggle/waggle/controller/internal/history"
	"github.com/waggle/waggle/controller/internal/history/query"
	"github.com/waggle/waggle/controller/internal/server/peer"
	"github.com/waggle/waggle/pkg/api"
)

func newHistory(config Config) *history.History {
	if config.History == "" && config.DataDir == "" {
		config.History = "off"
	}
	past, err := history.New(history.Config{URL: config.History, Dir: config.DataDir, Retention: config.Retention}, config.Log)
	if err != nil {
		return history.Refused(err, config.Log)
	}
	return past
}

// compete runs for the lease. The history outlasts that, to write what the last term leaves.
func (c *controller) compete(ctx context.Context) error {
	recording, stop := context.WithCancel(context.WithoutCancel(ctx))
	recorded := make(chan error, 1)
	go func() { recorded <- c.history.Run(recording) }()
	var copying sync.WaitGroup
	if !c.history.Shared() {
		copier := &query.Copier{Store: c.history, Link: peer.NewLink(c.keys), Others: c.peers.Others, Log: c.Log}
		copying.Go(func() { copier.Run(recording) })
	}
	err := c.lease.Run(ctx, c.lead)
	stop()
	copying.Wait()
	return errors.Join(err, <-recorded)
}

// recordTerm lasts as long as the term.
func (c *controller) recordTerm(ctx context.Context, since time.Time) {
	node := c.peers.Node()
	c.history.Happened(api.Event{At: since.UTC(), Kind: api.Leading, Node: node, Why: "The controller on " + node + " took the lead."})
	c.history.Lead(ctx, node)
}

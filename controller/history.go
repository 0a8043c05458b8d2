package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waggle/waggle/controller/internal/history"
	"github.com/waggle/waggle/controller/internal/history/query"
	"github.com/waggle/waggle/controller/internal/server/leader"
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
	err := c.lease.Run(ctx, c.lead)
	stop()
	return errors.Join(err, <-recorded)
}

// recordTerm lasts as long as the term.
func (c *controller) recordTerm(ctx context.Context, since time.Time) {
	node := c.nodeName()
	c.history.Happened(api.Event{At: since.UTC(), Kind: api.Leading, Node: node, Why: "The controller on " + node + " took the lead."})
	c.history.Lead(ctx, node)
}

func (c *controller) nodeName() string {
	if world := c.model.Snapshot(); world != nil {
		return world.NodeName(c.docker.NodeID())
	}
	return c.docker.NodeID()
}

func (c *controller) archive(link *peer.Link) *query.Archive {
	return &query.Archive{
		Store: c.history, Link: link, Node: c.nodeName, Others: c.others, Defaults: c.Defaults,
		Resolve: func(name string) (string, error) {
			if err := c.health(); err != nil {
				return "", err
			}
			return leader.ServiceName(c.model.Snapshot(), name)
		},
	}
}

// others lists the other controllers, by their nodes' names.
func (c *controller) others() []peer.Controller {
	if c.health() != nil {
		return nil
	}
	world := c.model.Snapshot()
	others := peer.Copies(world, c.docker.NodeID(), c.announced)
	if holder, held := c.lease.Other(); held {
		others[holder.Node] = peer.Controller{Node: world.NodeName(holder.Node), Address: peer.Address(world, holder.Node, holder.Listen), Leads: true}
	}
	return slices.SortedFunc(maps.Values(others), func(a, b peer.Controller) int { return strings.Compare(a.Node, b.Node) })
}

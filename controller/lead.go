package controller

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/ledger"
	"github.com/waggle/waggle/controller/internal/scaler"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/usage"
	"github.com/waggle/waggle/controller/internal/wait"
	"github.com/waggle/waggle/controller/internal/writer"
)

// handoverBudget is how long a stopping leader may take to save its state.
const handoverBudget = time.Second

// lead does the leader's work until its term ends. Nothing of one term's
// readings is carried into the next, so a new leader earns its own scale-ins.
func (c *controller) lead(ctx context.Context) {
	records := c.openLedger(ctx)
	if records == nil {
		return
	}
	samples := make(chan []source.Result)
	loop := scaler.New(scaler.Parts{
		Model: c.model, Ledger: records, Samples: samples, Log: c.Log,
		Writer: &writer.Writer{Docker: c.docker, LeaseEnd: c.lease.Until},
	})
	counters := usage.New(c.docker, c.AgentPort)
	defer counters.Close()

	var parts sync.WaitGroup
	parts.Go(func() { source.Poll(ctx, counters, c.model.Snapshot, samples) })
	parts.Go(func() { records.Run(ctx) })
	parts.Go(func() { loop.Run(ctx) })
	parts.Wait()

	if c.lease.Held() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handoverBudget)
		defer cancel()
		if err := records.SaveAll(ctx); err != nil {
			c.Log.Warn("state not saved", zap.Error(err))
		}
	}
}

// openLedger reads what earlier leaders knew, and then waits for a snapshot that
// is newer, lest their last writes read as someone else's. It gives nil if the
// term ends first.
func (c *controller) openLedger(ctx context.Context) *ledger.Ledger {
	records, err := ledger.Open(ctx, c.docker, c.Log)
	if err != nil && ctx.Err() == nil {
		c.Log.Warn("state not loaded", zap.Error(err))
	}
	for err != nil {
		if !wait.For(ctx, time.Second) {
			return nil
		}
		records, err = ledger.Open(ctx, c.docker, c.Log)
	}
	for generation := c.model.Touch(""); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-c.model.Changed():
			if c.model.Snapshot().Generation >= generation {
				return records
			}
		}
	}
}

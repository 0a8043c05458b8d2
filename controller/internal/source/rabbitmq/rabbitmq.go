// Package rabbitmq reads queues from RabbitMQ. It never creates, consumes or changes anything.
//
// AMQP tells at once how many messages are ready, and nothing else. The management API knows the
// unacknowledged ones, the rates and the names, but seconds late. So each sample asks over AMQP,
// and takes the rest from a listing that is kept current in the background.
package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/pkg/decision"
)

type broker struct {
	link    *link
	watcher *watcher // nil with AMQP alone
	health  *source.Health
	// reporting keeps the link and the watcher from overwriting each other's news.
	reporting sync.Mutex
}

// New connects nothing until Run.
func New(s address.Source, health *source.Health) source.Outside {
	b := &broker{link: newLink(s, health.Condition().Fault), health: health}
	if s.Management != nil {
		b.watcher = newWatcher(newManagement(s))
	}
	return b
}

// Run implements source.Outside.
func (b *broker) Run(ctx context.Context) {
	var parts sync.WaitGroup
	if b.watcher != nil {
		parts.Go(func() { b.watcher.run(ctx, b.report) })
	}
	b.link.run(ctx, b.report)
	parts.Wait()
}

func (b *broker) report() {
	b.reporting.Lock()
	defer b.reporting.Unlock()
	fault := b.link.state.Load().fault
	if b.watcher != nil {
		fault = cmp.Or(fault, b.watcher.latest.Load().fault)
	}
	b.health.Set(fault)
}

// Sample implements source.Outside. A queue that several signals name is asked for once.
func (b *broker) Sample(ctx context.Context, now time.Time, _ *model.Snapshot, targets []source.Target) []source.Result {
	var listed *listing
	if b.watcher != nil {
		listed = b.watcher.follow(now, targets)
	}
	chosen := make([]selection, len(targets))
	var live []string
	for i, target := range targets {
		chosen[i] = selectQueues(target.Signal.Queues, listed)
		for _, q := range chosen[i].queues {
			if q.live {
				live = append(live, q.name)
			}
		}
	}
	slices.Sort(live)
	counts, fault := b.link.count(ctx, now, slices.Compact(live))

	results := make([]source.Result, len(targets))
	for i, target := range targets {
		sample := decision.Sample{Gap: fault}
		if fault.Reason == "" {
			sample = sum(now, target, chosen[i], counts, listed)
		}
		sample.At, sample.Running = now, target.Service.Running
		results[i] = source.Result{Target: target, Sample: sample}
	}
	return results
}

func cause(reason decision.Reason, format string, args ...any) decision.Cause {
	return decision.Cause{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

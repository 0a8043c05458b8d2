// Package source is the contract between the evaluation loop and the packages
// below it, each of which reads one kind of signal.
//
// To add a source: give its signals rows in pkg/policy, and write a Sampler if one
// quick call reads them all, or else an Asker. Neither reports zero for what it
// could not read; it sets the Gap. While a call is merely under way, it sends nothing.
package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/wait"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// Target is one signal of one service.
type Target struct {
	Service *model.Service
	Signal  *policy.Signal
}

// targetID names a Target across snapshots.
type targetID struct{ service, signal string }

func (t Target) id() targetID { return targetID{t.Service.ID, t.Signal.Name} }

// Result is a sample of a Target.
type Result struct {
	Target
	Sample decision.Sample
}

// Result stamps a sample with its time, and with the tasks that run now.
func (t Target) Result(at time.Time, sample decision.Sample) Result {
	sample.At, sample.Running = at, t.Service.Running
	return Result{t, sample}
}

// Sampler reads signals from one place. Its methods are called by one goroutine.
type Sampler interface {
	// Serves says whether a signal is read from this place.
	Serves(signal *policy.Signal) bool
	// Sample reads the targets. It keeps its own timeouts.
	Sample(ctx context.Context, now time.Time, world *model.Snapshot, targets []Target) []Result
}

// Asker reads signals from a place whose answers come at their own pace.
type Asker interface {
	// Ask says that the targets are due. It is called by one goroutine, and waits for no
	// answer unless all targets share it. Each result goes to deliver, now or later,
	// with the time of its arrival.
	Ask(ctx context.Context, now time.Time, targets []Target, deliver Deliver)
}

// Deliver takes results at any time, asked for or not, from any goroutine. It never blocks.
type Deliver func(results ...Result)

// Poll samples each of a Sampler's signals at its own cadence, until the context
// ends. Each Sampler has its own Poll, so a slow one delays no other.
func Poll(ctx context.Context, sampler Sampler, world func() *model.Snapshot, samples chan<- []Result) {
	schedule(ctx, sampler.Serves, world, func(now time.Time, snapshot *model.Snapshot, due []Target) {
		send := func(results ...Result) {
			select {
			case samples <- results:
			case <-ctx.Done():
			}
		}
		isolate(due, send, func(targets []Target) { send(sampler.Sample(ctx, now, snapshot, targets)...) })
	})
}

// Drive is Poll for an Asker, which reads the signals that serves accepts.
func Drive(ctx context.Context, asker Asker, serves func(*policy.Signal) bool, world func() *model.Snapshot, samples chan<- []Result) {
	outbox := NewOutbox()
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { outbox.Run(ctx, samples) })
	schedule(ctx, serves, world, func(now time.Time, _ *model.Snapshot, due []Target) {
		isolate(due, outbox.Put, func(targets []Target) { asker.Ask(ctx, now, targets, outbox.Put) })
	})
}

// schedule calls read with the signals that are due. Those of one cadence fall due
// together, so that they share calls.
func schedule(ctx context.Context, serves func(*policy.Signal) bool, world func() *model.Snapshot, read func(time.Time, *model.Snapshot, []Target)) {
	start := time.Now()
	for last := -time.Hour; ; {
		now, snapshot := time.Now(), world()
		elapsed := now.Sub(start)
		// Waking at least every second finds the signals that have come since.
		next := elapsed.Truncate(time.Second) + time.Second
		var due []Target
		for _, service := range snapshot.Services {
			if service.Policy == nil {
				continue
			}
			for i := range service.Policy.Signals {
				signal := &service.Policy.Signals[i]
				if !serves(signal) {
					continue
				}
				every := signal.Sample
				if signal.AtZero && service.Replicas == 0 && signal.Source != policy.Gateway { // which tells of a request by itself
					every /= 2 // a message is waiting for the whole start of a task besides
				}
				slot := elapsed.Truncate(every)
				next = min(next, slot+every)
				if slot > last {
					due = append(due, Target{service, signal})
				}
			}
		}
		last = elapsed
		if len(due) > 0 {
			// A pass mostly waits for memory, and much less when it always takes the same way through it.
			slices.SortStableFunc(due, func(a, b Target) int { return model.ByID(a.Service, b.Service) })
			read(now, snapshot, due)
		}
		if !wait.For(ctx, next-time.Since(start)) {
			return
		}
	}
}

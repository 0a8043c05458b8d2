// Package source is the contract between the evaluation loop and the packages
// below it, each of which reads one kind of signal.
//
// To add a source: give its signals rows in pkg/policy, write a Sampler that
// returns one Result for each Target, and list it in the controller's samplers.
// A Sampler never reports zero for what it could not read; it sets the Gap.
package source

import (
	"context"
	"slices"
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

// Result is a sample of a Target.
type Result struct {
	Target
	Sample decision.Sample
}

// Sampler reads signals from one place. Its methods are called by one goroutine.
type Sampler interface {
	// Serves says whether a signal is read from this place.
	Serves(signal *policy.Signal) bool
	// Sample reads the targets. It keeps its own timeouts.
	Sample(ctx context.Context, now time.Time, world *model.Snapshot, targets []Target) []Result
}

// Poll samples each of a Sampler's signals at its own cadence, until the context
// ends. Signals of one cadence fall due together, so that they share calls. Each
// Sampler has its own Poll, so a slow one delays no other.
func Poll(ctx context.Context, sampler Sampler, world func() *model.Snapshot, deliver chan<- []Result) {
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
				if !sampler.Serves(signal) {
					continue
				}
				every := signal.Sample
				if signal.AtZero && service.Replicas == 0 {
					every /= 2 // a message is waiting for the whole start of a task besides
				}
				slot := elapsed.Truncate(every)
				if next = min(next, slot+every); slot > last {
					due = append(due, Target{service, signal})
				}
			}
		}
		if last = elapsed; len(due) > 0 {
			// A pass mostly waits for memory, and much less when it always takes the same way through it.
			slices.SortStableFunc(due, func(a, b Target) int { return model.ByID(a.Service, b.Service) })
			select {
			case deliver <- sampler.Sample(ctx, now, snapshot, due):
			case <-ctx.Done():
			}
		}
		if !wait.For(ctx, next-time.Since(start)) {
			return
		}
	}
}

// Package sourcetest lets a test wait for a source's answers.
package sourcetest

import (
	"context"
	"strconv"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/swarm"
)

// Read asks once, and gives each target's result in their order. Each counts as a service of its own.
func Read(ctx context.Context, asker source.Asker, now time.Time, targets ...source.Target) []source.Result {
	named, places := make([]source.Target, len(targets)), map[string]int{}
	for i, target := range targets {
		service := *target.Service
		service.Service = &swarm.Service{ID: strconv.Itoa(i)}
		named[i] = source.Target{Service: &service, Signal: target.Signal}
		places[service.ID] = i
	}
	arrivals := make(chan source.Result, len(targets))
	asker.Ask(ctx, now, named, func(results ...source.Result) {
		for _, result := range results {
			arrivals <- result
		}
	})
	results := make([]source.Result, len(targets))
	for range targets {
		result := <-arrivals
		results[places[result.Service.ID]] = result
	}
	return results
}

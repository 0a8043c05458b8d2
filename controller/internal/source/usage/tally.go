package usage

import (
	"context"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/controller/internal/wait"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

const tallyEvery = 10 * time.Second

// tally tells what a service has used since the last time, if it is due and most of its tasks were read.
func (s *Sampler) tally(now time.Time, service *model.Service, every time.Duration) {
	f := s.services[service.ID]
	if s.Used == nil || now.Sub(f.tallied) < tallyEvery-time.Second/2 {
		return
	}
	f.tallied = now
	var usage api.Usage
	measured := 0
	for i, c := range f.containers {
		if !c.read || service.Tasks[i].Phase != swarm.Running {
			continue
		}
		if cores, ok := c.cores(&c.tallied, now, max(every, tallyEvery)); ok {
			measured++
			usage.Cores += cores
			usage.TaskCores = max(usage.TaskCores, cores)
			usage.TaskMemory = max(usage.TaskMemory, float64(c.counters.MemoryBytes))
		}
	}
	if 2*measured < service.Running {
		return
	}
	// The others are taken to be like these.
	usage.Cores *= float64(service.Running) / float64(max(measured, 1))
	usage.PeakCores = usage.Cores
	s.Used(service.Name, usage)
}

// Survey reads, for Used alone, the managed services that scale on neither cpu nor memory. It takes a
// Sampler of its own, and returns when the context ends.
func (s *Sampler) Survey(ctx context.Context, world func() *model.Snapshot) {
	standIn := &policy.Signal{Name: "memory", Unit: policy.Bytes, Sample: tallyEvery}
	isRead := func(signal policy.Signal) bool { return s.Serves(&signal) }
	for wait.For(ctx, tallyEvery) {
		snapshot := world()
		var targets []source.Target
		for _, service := range snapshot.Services {
			if service.Policy != nil && !slices.ContainsFunc(service.Policy.Signals, isRead) {
				targets = append(targets, source.Target{Service: service, Signal: standIn})
			}
		}
		s.Sample(ctx, time.Now(), snapshot, targets)
	}
}

// Package usage samples CPU and memory. It pulls counters from the agent on each
// node, for exactly the containers that Swarm has placed there.
package usage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/agent"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// Reasons for tasks without a value.
const (
	NoAgent          decision.Reason = "no_agent"
	AgentUnreachable decision.Reason = "agent_unreachable"
	NoCounters       decision.Reason = "no_counters"
)

const (
	sweepEvery = time.Minute
	namedNodes = 5
)

// Sampler is the source of the cpu and memory signals.
type Sampler struct {
	nodes    *nodes
	previous map[string]mark // by container
	swept    time.Time
}

// mark is a container's CPU counter at its last sample.
type mark struct {
	nanos   uint64
	clock   time.Duration // the reader's
	at      time.Time     // ours
	expires time.Time
}

// New makes a Sampler. The node that docker runs on is measured without an agent
// if it has none.
func New(docker *swarm.Client, agentPort int) *Sampler {
	return &Sampler{nodes: newNodes(docker.NodeID(), newLocal(docker), agentPort), previous: map[string]mark{}}
}

// Serves implements source.Sampler.
func (s *Sampler) Serves(signal *policy.Signal) bool { return signal.Source == policy.Usage }

// Close waits for the calls under way, whose context must have ended.
func (s *Sampler) Close() { s.nodes.close() }

// Sample implements source.Sampler.
func (s *Sampler) Sample(ctx context.Context, now time.Time, world *model.Snapshot, targets []source.Target) []source.Result {
	wanted := map[string][]string{}
	for i, target := range targets {
		if i > 0 && targets[i-1].Service == target.Service {
			continue // one read serves both signals
		}
		for _, task := range target.Service.Tasks {
			// A task that is still starting is read too, to have a counter to start from.
			if task.ContainerID != "" {
				wanted[task.NodeID] = append(wanted[task.NodeID], task.ContainerID)
			}
		}
	}
	round := s.nodes.read(ctx, world, wanted)

	results := make([]source.Result, len(targets))
	for i, target := range targets {
		results[i] = source.Result{Target: target, Sample: s.sample(now, world, target, round)}
	}
	if now.Sub(s.swept) > sweepEvery {
		s.swept = now
		maps.DeleteFunc(s.previous, func(_ string, m mark) bool { return now.After(m.expires) })
	}
	return results
}

func (s *Sampler) sample(now time.Time, world *model.Snapshot, target source.Target, round round) decision.Sample {
	sample := decision.Sample{At: now, Tasks: make([]decision.Task, 0, target.Service.Running)}
	var unread map[decision.Reason][]string
	for i := range target.Service.Tasks {
		task := &target.Service.Tasks[i]
		value := decision.Task{Age: now.Sub(task.Since)}
		counters, read := round.counters[task.ContainerID]
		if read {
			value.Value, value.Measured = s.value(now, target, counters)
		}
		if task.Phase != swarm.Running {
			continue
		}
		sample.Tasks = append(sample.Tasks, value)
		if !read {
			if unread == nil {
				unread = map[decision.Reason][]string{}
			}
			reason := round.whyUnread(task.NodeID)
			unread[reason] = append(unread[reason], world.NodeName(task.NodeID))
		}
	}
	if unread != nil {
		sample.Gap = describe(unread)
	}
	return sample
}

func (s *Sampler) value(now time.Time, target source.Target, counters agent.Counters) (float64, bool) {
	facts, signal := &target.Service.Facts, target.Signal
	switch {
	case signal.Name == "cpu":
		cores, ok := s.cores(now, signal.Sample, counters)
		return 100 * cores / baseOf(signal.Base, facts), ok
	case signal.Unit == policy.Bytes:
		return float64(counters.MemoryBytes), true
	default:
		return 100 * float64(counters.MemoryBytes) / float64(facts.MemoryLimit), facts.MemoryLimit > 0
	}
}

// cores is how many cores a container has used since its last sample. There is
// no answer when a counter went backwards, or the reader's clock disagrees with
// ours: the container, the agent or the way of reading has changed.
func (s *Sampler) cores(now time.Time, every time.Duration, counters agent.Counters) (float64, bool) {
	last, seen := s.previous[counters.ID]
	s.previous[counters.ID] = mark{counters.CPUNanos, counters.At, now, now.Add(2*every + statsBudget)}
	passed := counters.At - last.clock
	if !seen || now.After(last.expires) || counters.CPUNanos < last.nanos ||
		passed <= 0 || (passed-now.Sub(last.at)).Abs() > 2*roundBudget {
		return 0, false
	}
	return float64(counters.CPUNanos-last.nanos) / float64(passed), true
}

func baseOf(base policy.CPUBase, facts *policy.Service) float64 {
	switch {
	case base == policy.BaseReservation && facts.CPUReservation > 0:
		return facts.CPUReservation
	case base == policy.BaseLimit && facts.CPULimit > 0:
		return facts.CPULimit
	default:
		return 1
	}
}

func describe(unread map[decision.Reason][]string) decision.Cause {
	var cause decision.Cause
	var clauses []string
	for _, kind := range []decision.Cause{
		{Reason: NoAgent, Detail: "no agent on "},
		{Reason: AgentUnreachable, Detail: "no answer from the agent on "},
		{Reason: NoCounters, Detail: "no counters for a container on "},
	} {
		names := slices.Compact(slices.Sorted(slices.Values(unread[kind.Reason])))
		if len(names) == 0 {
			continue
		}
		if len(names) > namedNodes {
			names = append(names[:namedNodes], fmt.Sprintf("%d more", len(names)-namedNodes))
		}
		if clauses = append(clauses, kind.Detail+strings.Join(names, ", ")); cause.Reason == "" {
			cause.Reason = kind.Reason
		}
	}
	cause.Detail = strings.Join(clauses, "; ")
	return cause
}

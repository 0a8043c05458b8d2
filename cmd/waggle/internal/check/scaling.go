package check

import (
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/types"

	"github.com/waggle/waggle/pkg/policy"
)

// A band is narrow when in is above both these shares. They lie just over those of a derived in
// (55/80 and 55/70), so that only a threshold that somebody chose is questioned.
const narrowOfOut, narrowOfTarget = 0.7, 0.79

func (c *checker) checkSignals(s types.ServiceConfig, p *policy.Policy) {
	for _, sig := range p.Signals {
		if sig.Base == policy.BaseLimit && sig.Ceiling == 0 {
			c.warn(s, "it has no CPU limit, so %s means that share of one core; set deploy.resources.limits.cpus, "+
				"or write autoscale.%s.base=core if that is meant", sig.Unit.Format(sig.Out), sig.Name)
		}
		// The fewer the replicas, the more one of them changes the others' share.
		fewest := max(p.Min, 1)
		shared := sig.Out * float64(fewest) / float64(fewest+1)
		if sig.Class == policy.Load && fewest < p.Max && shared < sig.In && sig.In > narrowOfOut*sig.Out && sig.In > narrowOfTarget*sig.Target {
			c.warn(s, "the band of %[1]s is narrow: a load of %[2]s on %[3]d is %[4]s on %[5]d replicas, so the service can sit below "+
				"%[1]s.in (%[6]s) and not shrink, since it would grow again; lower %[1]s.in or leave it out",
				sig.Name, sig.Unit.Format(sig.Out), fewest, sig.Unit.Format(shared), fewest+1, sig.Unit.Format(sig.In))
		}
	}
}

func (c *checker) checkCount(s types.ServiceConfig, p *policy.Policy) {
	if s.Deploy.Replicas == nil || p.DryRun {
		return
	}
	switch replicas := *s.Deploy.Replicas; {
	case replicas == 0 && p.Min > 0:
		c.warn(s, "replicas: 0 counts as stopped while min is %d, so it stays at 0 until someone raises it", p.Min)
	case replicas < uint64(p.Min):
		c.warn(s, "replicas: %d is below min, so each deploy dips under it; write replicas: %d", replicas, p.Min)
	case replicas > uint64(p.Max) && p.MaxSet:
		c.warn(s, "replicas: %d is above max, so each deploy is cut to %d; lower it or raise max", replicas, p.Max)
	case replicas > uint64(p.Max):
		c.warn(s, "replicas: %d is above the default max, so it never grows past %d, nor back after shrinking; set autoscale.max", replicas, p.Max)
	}
}

func (c *checker) checkRoom(s types.ServiceConfig, p *policy.Policy) {
	for _, port := range s.Ports {
		if port.Mode == "host" && port.Published != 0 && p.Max > 1 {
			c.warn(s, "port %d is fixed on the host, so each node has room for one replica; remove mode: host or published:, "+
				"unless there are %d nodes for it", port.Published, p.Max)
			return
		}
	}
}

func (c *checker) checkStop(s types.ServiceConfig, p *policy.Policy) {
	isWorker := slices.ContainsFunc(p.Signals, func(sig policy.Signal) bool { return sig.Queues != "" })
	if isWorker && p.Min < p.Max && !p.HoldBusy && s.StopGracePeriod == nil {
		c.warn(s, "a scale-in kills a busy worker after 10s; set stop_grace_period above the longest job, or autoscale.in.busy=hold")
	}
}

func (c *checker) checkRestart(s types.ServiceConfig) {
	restart, ends := s.Deploy.RestartPolicy, "ends"
	if restart == nil {
		// Docker falls back on the key that Compose uses.
		condition, _, _ := strings.Cut(s.Restart, ":")
		restart = &types.RestartPolicy{Condition: condition}
	}
	switch {
	case restart.Condition == "on-failure":
		ends = "exits with code 0"
	case restart.Condition == "none":
	case restart.MaxAttempts != nil && *restart.MaxAttempts > 0:
		ends = "has used up max_attempts"
	default:
		return
	}
	c.warn(s, "under its restart_policy a replica that %s is not replaced, and still counts as one; "+
		"set deploy.restart_policy.condition: any, without max_attempts", ends)
}

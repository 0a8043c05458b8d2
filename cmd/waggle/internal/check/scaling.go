package check

import (
	"cmp"
	"strings"

	"github.com/docker/cli/cli/compose/types"

	"github.com/waggle/waggle/pkg/lint"
	"github.com/waggle/waggle/pkg/policy"
)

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

// settings is what the controller would read from the service's spec.
func (c *checker) settings(s types.ServiceConfig) lint.Service {
	settings := lint.Service{HasStopGrace: s.StopGracePeriod != nil, MaxPerNode: int(s.Deploy.Placement.MaxReplicas)}
	settings.StartFirst = s.Deploy.UpdateConfig != nil && s.Deploy.UpdateConfig.Order == "start-first"
	if restart := s.Deploy.RestartPolicy; restart != nil {
		settings.RestartCondition, settings.LimitsRestarts = restart.Condition, restart.MaxAttempts != nil && *restart.MaxAttempts > 0
	} else {
		settings.RestartCondition, _, _ = strings.Cut(s.Restart, ":") // Docker falls back on the key that Compose uses
	}
	for _, port := range s.Ports {
		if port.Mode == "host" && settings.HostPort == 0 {
			settings.HostPort = int(port.Published)
		}
	}
	for _, volume := range s.Volumes {
		if volume.Type == "volume" && !volume.ReadOnly && settings.Volume == "" {
			settings.Volume = c.variables.hide(cmp.Or(c.config.Volumes[volume.Source].Name, volume.Source))
		}
	}
	return settings
}

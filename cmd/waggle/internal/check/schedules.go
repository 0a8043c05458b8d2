package check

import (
	"fmt"
	"time"

	"github.com/docker/cli/cli/compose/types"

	"github.com/waggle/waggle/pkg/policy"
)

// checkSchedules says when each window opens, which shows a slip in a cron line or a zone better than the line does.
func (c *checker) checkSchedules(s types.ServiceConfig, p *policy.Policy) (lines []string) {
	const stamp = "Mon 2006-01-02 15:04 MST"
	for _, schedule := range p.Schedules {
		state := "next opens"
		if !schedule.Next(c.Now.Add(-schedule.For)).After(c.Now) {
			state = "is open now, and next opens"
		}
		lines = append(lines, fmt.Sprintf("Schedule %s %s on %s.", schedule.Name, state, schedule.Next(c.Now).Format(stamp)))
		if schedule.For < time.Minute {
			c.warn(s, "schedule %s stays open for only %s; a bare number is seconds, so give schedule.%[1]s.for its unit, as in 8h", schedule.Name, schedule.For)
		}
	}
	if replicas := s.Deploy.Replicas; len(p.Schedules) > 0 && len(p.Signals) == 0 && replicas != nil && *replicas > uint64(max(p.Min, 1)) {
		c.warn(s, "with schedules and no signal it runs its min of %d outside their windows, whatever replicas: says; set autoscale.min=%d if that is the usual count", p.Min, *replicas)
	}
	return lines
}

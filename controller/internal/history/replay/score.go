package replay

import (
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// score follows one count, the recorded one or a run's.
type score struct {
	wanted     int
	overloaded bool // at the last sample
	judged     bool // some sample could tell

	replicaHours  float64
	overloadedFor time.Duration
	overloads     saturation
	scalings      []api.Scaling
	counts        []api.Count // empty until the scoring begins
}

func (s *score) begin(at time.Time) {
	s.counts, s.scalings, s.overloads = []api.Count{{At: at, Replicas: s.wanted}}, []api.Scaling{}, saturation{}
}

func (s *score) set(at time.Time, count int) {
	if len(s.counts) > 0 && count != s.wanted {
		s.counts = append(s.counts, api.Count{At: at, Replicas: count})
	}
	s.wanted = count
}

func (s *score) judge(known, overloaded bool) {
	s.judged, s.overloaded = s.judged || known, overloaded
}

// pass scores the time d that ends at until.
func (s *score) pass(d time.Duration, until time.Time) {
	s.replicaHours += float64(s.wanted) * d.Hours()
	if s.overloaded {
		s.overloadedFor += d
		s.overloads.add(until.Add(-d), until)
	}
}

func (s *score) course(covered time.Duration) api.Course {
	c := api.Course{
		ReplicaHours: s.replicaHours, ActionsPerHour: float64(len(s.scalings)) / covered.Hours(),
		Scalings: s.scalings, Counts: s.counts, Overloads: s.overloads,
	}
	for _, count := range s.counts {
		c.PeakReplicas = max(c.PeakReplicas, count.Replicas)
	}
	if s.judged {
		c.OverloadedSeconds = new(s.overloadedFor.Seconds())
	}
	return c
}

package decision_test

import (
	"time"

	"github.com/waggle/waggle/pkg/decision"
)

// broker is a queue that the rig's replicas work off. Like RabbitMQ's, its
// count of waiting messages is fresh, and the rest is refreshed every 5 s.
type broker struct {
	waiting  float64
	arriving float64 // a second
	pace     float64 // messages a second for one replica
	held     float64 // in progress, and never finished
	blind    bool
	down     bool

	busy, published, done float64
	stats                 []brokerStats // the last three refreshes
}

type brokerStats struct {
	at                    time.Time
	busy, published, done float64
}

func (b *broker) publish(n float64) { b.waiting, b.published = b.waiting+n, b.published+n }

// feeds gives the signals that a policy reads from this broker.
func (b *broker) feeds(signals ...string) (feeds []feed) {
	for i, signal := range signals {
		feeds = append(feeds, func(r *rig) (string, decision.Sample) {
			if i == 0 {
				b.work(r)
			}
			return signal, b.sample(r)
		})
	}
	return feeds
}

func (b *broker) work(r *rig) {
	seconds := r.policy.Sample.Seconds()
	b.publish(b.arriving * seconds)
	done := min(b.waiting, b.pace*seconds*float64(len(r.running())))
	b.waiting, b.done, b.busy = b.waiting-done, b.done+done, b.held
	if done > 0 {
		b.busy += done / seconds / b.pace
	}
	if len(b.stats) == 0 {
		b.stats = []brokerStats{{at: r.began.Add(-10 * time.Second)}, {at: r.began.Add(-5 * time.Second)}, {at: r.began, busy: b.held}}
	}
	if r.input.Now.Sub(b.stats[2].at) >= 5*time.Second {
		b.stats = append(b.stats[1:], brokerStats{r.input.Now, b.busy, b.published, b.done})
	}
}

func (b *broker) sample(r *rig) decision.Sample {
	if b.down {
		return decision.Sample{Gap: decision.Cause{Reason: "source_unreachable", Detail: "connection refused"}}
	}
	work := decision.Work{Waiting: b.waiting}
	if !b.blind {
		from, to := b.stats[0], b.stats[1]
		seconds := to.at.Sub(from.at).Seconds()
		work.Busy, work.BusyAt = b.stats[2].busy, b.stats[2].at
		work.Arriving, work.Completing, work.Rated = (to.published-from.published)/seconds, (to.done-from.done)/seconds, true
	}
	return decision.Sample{Value: work.Waiting + work.Busy, Known: true, Running: len(r.running()), Work: work}
}

package rabbitmq

import (
	"cmp"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/queue"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// inspected is all that is known of one queue.
type inspected struct {
	name string
	count
	// figures is nil where the management API has none that can be used.
	figures *figures
	// doubt says why there may be more work than shows.
	doubt decision.Cause
}

// sum makes a signal's sample of its queues. What can be read of them is a lower bound for the whole.
func sum(now time.Time, target source.Target, chosen selection, counts map[string]count, listed *listing) decision.Sample {
	total := queue.Sum{Gap: chosen.gap}
	var gone decision.Cause
	for _, pick := range chosen.queues {
		live, answered := counts[pick.name]
		if pick.live && !answered {
			live = silent(pick.name)
		}
		q := inspect(pick, live, listed, target.Service.Running)
		if pick.matched && q.gap.Reason == source.NoQueue {
			gone = q.gap
			continue
		}
		total.Doubt(cmp.Or(q.gap, q.doubt))
		if q.gap.Reason != "" {
			continue
		}
		work := decision.Work{Waiting: float64(q.ready)}
		if q.figures != nil {
			work.Busy, work.BusyAt = q.busy(), listed.asOf
			work.Arriving, work.Completing, work.Rated = q.figures.arriving(), q.figures.completing(), listed.rated
		}
		var age time.Duration
		var gap decision.Cause
		if target.Signal.Class == policy.Symptom {
			age, gap = q.age(now, listed)
		}
		total.Doubt(gap)
		total.Add(work, age)
	}
	if !total.Known {
		total.Doubt(gone)
	}
	return total.Sample(target.Signal)
}

func inspect(pick selected, live count, listed *listing, running int) inspected {
	q := inspected{name: pick.name, count: live}
	// A quorum queue without a leader answers just as an empty queue that nobody consumes.
	deserted := pick.live && live == count{} && running > 0
	if listed == nil {
		if deserted {
			q.doubt = source.Gap(source.NoCounts, "queue %s shows no messages and no consumers although workers run, "+
				"as a quorum queue without a leader does; management= can tell the two apart", q.name)
		}
		return q
	}

	f := listed.queues[q.name]
	q.doubt = cmp.Or(listed.fault, f.flaw(q.name))
	if q.doubt.Reason != "" {
		if !pick.live {
			q.gap = q.doubt
		}
		return q
	}
	q.figures = f
	if !pick.live {
		q.count = count{ready: int(*f.Ready), consumers: f.Consumers}
	}
	if deserted && f.Type == "quorum" && f.Consumers > 0 {
		q.doubt = source.Gap(source.NoCounts, "quorum queue %s has lost its consumers, and may have no leader", q.name)
	}
	return q
}

func (q inspected) busy() float64 {
	// Messages that waited when the figures were taken have gone since, perhaps into a worker's hands.
	if q.ready == 0 && *q.figures.Ready > 0 {
		return max(*q.figures.Unacked, 1)
	}
	return *q.figures.Unacked
}

// age is how long the oldest message has waited, at least.
func (q inspected) age(now time.Time, listed *listing) (time.Duration, decision.Cause) {
	switch {
	case q.ready == 0:
		return 0, decision.Cause{}
	case listed == nil:
		return 0, source.Gap(source.Unsupported, "jobwait needs management= in the source's URL, since AMQP does not tell a message's age")
	case q.figures == nil:
		return 0, q.doubt
	case *q.figures.Ready == 0:
		return 0, decision.Cause{} // all that wait are newer than the figures
	}
	stamp, stamped := q.figures.oldest()
	switch {
	case !stamped && q.figures.Type == "quorum":
		return 0, source.Gap(source.Unsupported, "RabbitMQ tells a message's age only for classic queues, and %s is a quorum queue; scale on queue.target or queue.deadline", q.name)
	case !stamped:
		return 0, source.Gap(source.Unsupported, "the first message in queue %s has no timestamp; have publishers set that property, or scale on queue.target or queue.deadline", q.name)
	case q.consumers > 0 || q.figures.completing() > 0:
		now = listed.asOf // that message may have left since
	}
	return max(0, now.Sub(stamp)), decision.Cause{}
}

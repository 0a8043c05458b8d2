package rabbitmq

import (
	"math"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/pkg/decision"
)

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
	case *q.figures.Unacked > 0:
		return min(max(0, listed.asOf.Sub(stamp)), q.readyFor(now)), decision.Cause{}
	case q.consumers > 0 || q.figures.completing() > 0:
		now = listed.asOf // that message may have left since
	}
	return max(0, now.Sub(stamp)), decision.Cause{}
}

// readyFor bounds the wait where the first message's timestamp may be that of a job which has started. Those that
// are ready came after the queue was last empty, and within the time that so many take to arrive.
func (q inspected) readyFor(now time.Time) time.Duration {
	seconds := now.Sub(q.readySince).Seconds()
	if rate := q.figures.arriving(); rate > 0 {
		seconds = min(seconds, float64(q.ready)/rate)
	}
	return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
}

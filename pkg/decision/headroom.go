package decision

import (
	"math"
	"slices"
	"time"
)

// A replica takes some 15 s to be asked for and to run, so only the replicas that already run can
// take a sudden rise. A service whose load keeps jumping is therefore left room for the next jump.
// The figures come from a search over real and made-up traffic; docs/benchmarks.md has the results.
const (
	// A scale-in that is undone within undoneWithin makes a service restless for restlessFor.
	undoneWithin = 15 * time.Minute
	restlessFor  = 3 * time.Hour

	// A jump is a rise over the lowest load of troughSlots × troughSlot before.
	troughSlots = 10
	troughSlot  = 5 * time.Second
	// Jumps are remembered for this many minutes, and the load's level is its mean over fewer.
	jumpMinutes  = 15
	levelMinutes = 8

	// The room is a share of the jump, and a further whole jump as far as that is cheap: up to
	// spareReplicas and spareShare of the level.
	jumpShare     = 0.5
	spareReplicas = 2
	spareShare    = 0.15
	// Shrinking a restless service by less than this share is not worth an action.
	worthShrinking = 0.2
)

// swings remembers how a Load has moved. Its values are totals, as a point's are.
type swings struct {
	shrunkAt, undoneAt time.Time

	lows, highs []float64 // of enough readings to outlast a blip
	troughs     [troughSlots]trough
	minutes     [jumpMinutes + 1]minute
	now         int64 // the minute of the last reading
}

type trough struct {
	slot int64
	load float64
}

type minute struct {
	number int64
	jump   float64
	bucket
}

// secondsOf counts from a day before the zero time, so that an unused trough or minute is long past at any date.
func secondsOf(at time.Time) int64 { return at.Unix() - time.Time{}.Unix() + 24*60*60 }

func keepLast(values []float64, next float64, n int) []float64 {
	return append(slices.Delete(values, 0, max(len(values)-n+1, 0)), next)
}

// add takes a reading's two values, since tasks that are unread for a while are no fall and rise of the load.
func (m *swings) add(at time.Time, low, high float64, outlast int) {
	m.lows, m.highs = keepLast(m.lows, low, outlast), keepLast(m.highs, high, outlast)

	// Neither a dip nor a blip counts: a trough is the highest of these readings, and a crest the lowest.
	slot, lowest := secondsOf(at)/int64(troughSlot.Seconds()), slices.Max(m.highs)
	if own := &m.troughs[uint64(slot)%troughSlots]; own.slot != slot || lowest < own.load {
		*own = trough{slot, lowest}
	}
	for _, earlier := range m.troughs {
		if slot-earlier.slot < troughSlots {
			lowest = min(lowest, earlier.load)
		}
	}
	m.now = secondsOf(at) / 60
	own := &m.minutes[uint64(m.now)%uint64(len(m.minutes))]
	if own.number != m.now {
		*own = minute{number: m.now}
	}
	own.jump, own.sum, own.n = max(own.jump, slices.Min(m.lows)-lowest), own.sum+high, own.n+1
}

// changed notes a change of the count that this signal asked for.
func (m *swings) changed(now time.Time, grew bool) {
	if !grew {
		m.shrunkAt = now
	} else if !m.shrunkAt.IsZero() && now.Sub(m.shrunkAt) < undoneWithin {
		m.shrunkAt, m.undoneAt = time.Time{}, now
	}
}

// usual gives the load's level, and the second largest of the minutes' jumps. The present minute's
// is left out, as it may be the very overload that is being answered.
func (m *swings) usual() (level, jump float64) {
	var recent bucket
	largest := 0.0
	for _, past := range m.minutes {
		if age := m.now - past.number; age < levelMinutes {
			recent.sum, recent.n = recent.sum+past.sum, recent.n+past.n
		}
		if age := m.now - past.number; age > 0 && age <= jumpMinutes {
			largest, jump = max(largest, past.jump), max(jump, min(largest, past.jump))
		}
	}
	return recent.sum / max(recent.n, 1), jump
}

// full is the most load that one replica carries. Without a limit, that is taken to be a quarter above out.
func (t *track) full() float64 { return math.Max(t.signal.Ceiling, 1.25*t.signal.Out) }

// headroom gives the counts that leave a restless service room when it grows and when it shrinks.
// They are zero for any other, and for a policy that sets its own in.streak.
func (t *track) headroom(now time.Time, load float64) (growTo, keep int) {
	if undone := t.load.swings.undoneAt; !t.timing.tuned || undone.IsZero() || now.Sub(undone) >= restlessFor {
		return 0, 0
	}
	full := t.full()
	level, jump := t.load.swings.usual()
	spare := min(jump, spareReplicas*full+spareShare*level)
	return replicasFor(load+jumpShare*jump, full), replicasFor(max(level, load)+jumpShare*jump+spare, full)
}

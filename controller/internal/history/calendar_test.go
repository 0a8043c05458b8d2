package history

import (
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// recorded starts a store with 90 minutes of numbers, and events of 31, 29 and 0 days ago.
func recorded(t *testing.T, config Config, now time.Time) *rig {
	r := start(t, config)
	r.tell("web", api.Scaled, 31*day, "expired")
	r.tell("web", api.Scaled, 29*day, "old")
	r.tell("web", api.Scaled, time.Minute, "new")
	for ago := 90; ago > 0; ago-- {
		r.decide("web", now.Add(-time.Duration(ago)*time.Minute), 2, 50)
	}
	return r.leading()
}

// leading restarts, and leads until the end of the test.
func (r *rig) leading() *rig {
	r = r.restart()
	r.t.Cleanup(r.lead())
	r.drain()
	return r
}

func aClockThatIsAheadForAWhileDeletesNothing(t *testing.T, config Config) {
	now := time.Now()
	r, ahead := recorded(t, config, now), now.Add(31*day)
	hourAgo := now.Add(-time.Hour)
	wantAll := func() {
		t.Helper()
		same(t, []string{"old", "new"}, r.whys("web"))
		same(t, 60, len(r.frames("web", hourAgo, now.Add(-time.Second))))
		same(t, []*int{new(2)}, must(r.Series(t.Context(), api.Query{Service: "web", Since: hourAgo, Until: hourAgo, Limit: 1})).Wanted)
	}
	check(t, r.expire(t.Context(), now, 0))
	wantAll()
	r.decide("web", ahead, 3, 50)
	check(t, r.expire(t.Context(), ahead, pruneEvery))
	wantAll()

	r = r.leading()
	r.decide("web", ahead.Add(20*time.Second), 3, 50)
	check(t, r.expire(t.Context(), ahead.Add(30*time.Second), 0))
	wantAll()

	r.decide("web", now, 4, 50)
	r = r.leading()
	check(t, r.expire(t.Context(), now, 0))
	wantAll()
	same(t, 1, len(r.frames("web", now, now)))
}

func aClockThatStaysAheadIsBelieved(t *testing.T, config Config) {
	now := time.Now()
	r := recorded(t, config, now)
	for uptime := time.Duration(0); uptime <= probation; uptime += pruneEvery {
		check(t, r.expire(t.Context(), now.Add(2*day+uptime), uptime))
	}
	same(t, []string{"old", "new"}, r.whys("web"))
	check(t, r.expire(t.Context(), now.Add(2*day+probation+pruneEvery), probation+pruneEvery))
	same(t, []string{"new"}, r.whys("web"))
}

func aTermDoesNotReachAcrossAJumpOfTheClock(t *testing.T, config Config) {
	r := start(t, config)
	end := r.lead()
	r.mu.Lock()
	now := time.Now()
	r.saveTerm(now)
	r.saveTerm(now.Add(31 * day))
	r.saveTerm(now.Add(31*day + 30*time.Second))
	r.saveTerm(now)
	r.mu.Unlock()
	end()
	r = r.restart()
	same(t, []Span{}, must(r.Spans(t.Context(), now.Add(time.Hour), now.Add(30*day))))
	same(t, 2, len(must(r.Spans(t.Context(), now.Add(-time.Hour), now.Add(time.Hour)))))
}

func queriesLeaveRoomForRecording(t *testing.T, config Config) {
	r := recorded(t, config, time.Now())
	stalled, release := make(chan struct{}, 20), make(chan struct{})
	defer close(release)
	for range cap(stalled) {
		go func() {
			_, _ = r.cells(t.Context(), "web", newGrid(api.Query{Since: time.Now().Add(-time.Hour), Until: time.Now()}, time.Now(), 1), func(string, int, *cell) {
				select {
				case stalled <- struct{}{}:
				default:
				}
				<-release
			})
		}()
	}
	<-stalled
	<-stalled
	r.tell("web", api.Scaled, 0, "meanwhile")
	r.drain()
	same(t, 0, r.logs.FilterMessage("history is not recorded").Len())
}

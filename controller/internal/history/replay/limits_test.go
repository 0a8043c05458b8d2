package replay_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/failure"
	"github.com/waggle/waggle/controller/internal/history/query"
	"github.com/waggle/waggle/controller/internal/history/replay"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

func wantRefusal(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q with %q", err, kind, phrase)
	}
}

func TestAReplayTooLargeOrTooSlowIsRefused(t *testing.T) {
	t.Parallel()
	now := time.Now().Truncate(time.Hour)
	since := now.Add(-7 * day)
	plan, err := replay.NewPlan(api.ReplayRequest{Since: since}, policy.Defaults{}, now)
	if err != nil {
		t.Fatal(err)
	}
	_, err = plan.Run(t.Context(), rolledUp(since, 7, 1000))
	wantRefusal(t, err, failure.ErrInvalid, "has 168000 replica-hours")

	late, cancel := context.WithDeadline(t.Context(), now)
	defer cancel()
	_, err = plan.Run(late, rolledUp(since, 7, 10))
	wantRefusal(t, err, failure.ErrInvalid, "takes too long")
}

func TestASecondReplayIsRefusedUntilTheFirstEnds(t *testing.T) {
	t.Parallel()
	a, request := &query.Querier{}, api.ReplayRequest{Service: "web"}
	a.Resolve = func(string) (string, error) {
		_, err := a.Replay(t.Context(), request)
		wantRefusal(t, err, failure.ErrUnavailable, "another replay")
		return "web", nil
	}
	p := newPast(t, 5*time.Minute, 1, usual)
	p.live(time.Minute, 40)
	a.Store, a.Node, a.Others = p.store, func() string { return "m1" }, noOthers
	for range 2 {
		if _, err := a.Replay(t.Context(), request); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFullSwarmHasNoMoreRoomForOtherLabels(t *testing.T) {
	t.Parallel()
	const pairs = "cpu.out=70 max=20 out.step=2"
	p := newPast(t, 30*time.Minute, 3, pairs)
	p.room = 3
	p.live(15*time.Minute, 290)
	r := p.replay("out.step=1 out.streak=30s")
	same(t, r.Recorded, *r.Unchanged)
	near(t, "the overload", *r.Recorded.OverloadedSeconds, *r.Replayed.OverloadedSeconds, 0.02)
}

// Swarm's tasks trail a lowered count by a moment.
func TestMoreUnplaceableTasksThanReplicasLeaveNoRoom(t *testing.T) {
	t.Parallel()
	p := newPast(t, 10*time.Minute, 2, usual)
	p.live(time.Minute, 100)
	p.in.Unplaceable = 5
	p.live(3*time.Second, 100)
	p.in.Unplaceable = 0
	p.live(time.Minute, 100)
	same(t, []int{2, 4}, counts(p.replay("min=4").Replayed))
}

func TestTotalsFromReportsAndPrometheusAreShared(t *testing.T) {
	t.Parallel()
	for signal, pairs := range map[string]string{"rps": "max=20", "prom.hits": "max=20 prom.hits.query=hits"} {
		live := func(target string) *past {
			p := newPast(t, 30*time.Minute, 1, pairs+" "+signal+".target="+target)
			for _, load := range []float64{40, 330, 120} {
				p.live(5*time.Minute, load)
			}
			return p
		}
		p, want := live("60"), live("30").replay("").Recorded
		for _, taped := range []time.Time{p.began.Add(-time.Hour), p.now.Add(time.Hour)} {
			p.store.since = taped
			r := p.replay(signal + ".target=30")
			same(t, counts(r.Recorded), counts(*r.Unchanged))
			same(t, counts(want), counts(r.Replayed))
			near(t, signal+": the cost", want.ReplicaHours, r.Replayed.ReplicaHours, 0.03)
		}
	}
}

func TestLabelsThatNameTheServiceItselfAreReadAsTheControllerReadThem(t *testing.T) {
	t.Parallel()
	p := newPast(t, 10*time.Minute, 4, "queue.from=web queue.target=10")
	p.live(5*time.Minute, 0)
	r := p.replay("")
	same(t, p.policy.Describe(), r.Policy)
	same(t, r.Recorded, r.Replayed)
}

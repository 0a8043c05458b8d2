package query

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/waggle/waggle/controller/internal/history"
	"github.com/waggle/waggle/pkg/api"
)

func second(n int64) time.Time { return time.Unix(n, 0) }

func led(from, until int64, recorded bool) Part {
	return Part{Spans: []history.Span{{From: second(from), Until: second(until), Recorded: recorded}}}
}

func TestTimesThatNoLeaderRecordedAreGaps(t *testing.T) {
	parts := []Part{led(300, 400, false), led(100, 200, true), led(201, 250, true), led(400, 500, true), led(400, 500, true)}
	for _, c := range []struct {
		since, until, now int64
		whole             bool
		want              []string
	}{
		{0, 505, 505, true, []string{"250-300 no_leader", "300-400 not_recorded"}},
		{0, 600, 600, true, []string{"250-300 no_leader", "300-400 not_recorded", "500-600 no_leader"}},
		{260, 260, 505, false, []string{"250-300 not_recorded"}},
		{450, 450, 9000, true, nil},
	} {
		var got []string
		for _, gap := range gaps(parts, second(c.since), second(c.until), second(c.now), c.whole) {
			got = append(got, fmt.Sprintf("%d-%d %s", gap.At.Unix(), gap.Until.Unix(), gap.Reason))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%+v: %s", c, diff)
		}
	}
}

func TestMergedEventsAreTheNewestOfAllAndComeOnce(t *testing.T) {
	recorded := func(seconds ...int64) Part {
		var h api.History
		for _, s := range seconds {
			h.Events = append(h.Events, api.Event{At: second(s), Kind: api.Scaled})
		}
		return Part{Events: []api.History{h}}
	}
	want := recorded(3, 4, 5).Events[0]
	want.Truncated = true
	if diff := cmp.Diff(want, mergeEvents([]Part{recorded(1, 4), recorded(2, 3, 5), recorded(4)}, 0, 3)); diff != "" {
		t.Error(diff)
	}
}

func TestEachControllerFillsItsOwnStretchOfASeries(t *testing.T) {
	one, two, load := new(1), new(2), new(50.0)
	got := mergeSeries([]Part{
		{Series: api.Series{Wanted: []*int{one, nil, nil}}},
		{Series: api.Series{Wanted: []*int{nil, nil, two}, Signals: []api.SignalSeries{{Signal: "cpu", Mean: []*float64{nil, nil, load}}}}},
		{Series: api.Series{StepSeconds: 60, Wanted: []*int{two, two, two}}},
	}, "web")
	if diff := cmp.Diff([]*int{one, nil, two}, got.Wanted); diff != "" || *got.Signals[0].Mean[2] != 50 {
		t.Errorf("%s%+v", diff, got.Signals)
	}
}

func TestDaysWithNoRecordAreOneGapAndAShortDayHasItsOwn(t *testing.T) {
	first := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	on := func(n int) time.Time { return first.AddDate(0, 0, n) }
	recorded := map[int64]float64{on(2).UnixNano(): 86399.5, on(3).UnixNano(): 86000, on(4).UnixNano(): 3600}
	want := []api.SavingsGap{{Since: first, Until: on(2), Seconds: 2 * 86400}, {Since: on(3), Until: on(4), Seconds: 400}}
	if got := unrecorded(recorded, first, on(4).Add(time.Hour)); !cmp.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

package intake

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source/report"
	"github.com/waggle/waggle/controller/internal/source/report/wire"
	"github.com/waggle/waggle/controller/internal/state/keys"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/policy"
)

const empty = `{"pid":1,"metrics":[]}`

// rig is a leader's gate. Each service has one task, of the same name.
type rig struct {
	*Gate
	world *model.Snapshot
	key   keys.Key
}

func newRig(services int) *rig {
	r := &rig{key: keys.Key("one")}
	r.deploy(services)
	world := func() *model.Snapshot { return r.world }
	store := report.NewStore(world, zap.NewNop())
	r.Gate = New(Parts{World: world, Key: func() (keys.Key, error) { return r.key, nil }, Store: func() *report.Store { return store }})
	return r
}

func (r *rig) deploy(services int) {
	r.world = &model.Snapshot{Services: map[string]*model.Service{}}
	for i := range services {
		name := fmt.Sprint("s", i)
		r.world.Services[name] = &model.Service{
			Service: &swarm.Service{ID: name, Name: name},
			Policy:  &policy.Policy{Signals: []policy.Signal{{Source: policy.Reports, Stat: policy.P95, Window: time.Minute}}},
			Tasks:   []swarm.Task{{ID: name, Addresses: []swarm.Address{{IP: netip.MustParseAddr("127.0.0.1")}}}},
		}
	}
}

func post(tb testing.TB, handle http.HandlerFunc, name string, body io.Reader) int {
	request := httptest.NewRequestWithContext(tb.Context(), http.MethodPost, "/report/"+name+"/v3/reports", body)
	request.RemoteAddr = "127.0.0.1:1"
	reply := httptest.NewRecorder()
	handle(reply, request)
	return reply.Code
}

func want(t *testing.T, status int, handle http.HandlerFunc, name, body string) {
	t.Helper()
	if got := post(t, handle, name, strings.NewReader(body)); got != status {
		t.Fatalf("%s: got %d, want %d", name, got, status)
	}
}

func TestFloodFromOneTaskLeavesOthersAloneAndIsForgiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(2)
		for range byteBurst / leastCost {
			want(t, http.StatusBadRequest, r.FromTask, "s0", "{")
		}
		want(t, http.StatusTooManyRequests, r.FromTask, "s0", empty)
		want(t, http.StatusNoContent, r.FromTask, "s1", empty)
		time.Sleep(time.Second)
		want(t, http.StatusNoContent, r.FromTask, "s0", empty)
	})
}

func TestBodyOfUnknownLengthIsBoundedToo(t *testing.T) {
	r := newRig(1)
	for range 10 {
		if got := post(t, r.FromTask, "s0", io.MultiReader(strings.NewReader(empty))); got != http.StatusNoContent {
			t.Fatalf("got %d", got)
		}
	}
	large := empty + strings.Repeat(" ", wire.MaxBytes)
	want(t, http.StatusRequestEntityTooLarge, r.FromTask, "s0", large)
	if got := post(t, r.FromTask, "s0", io.MultiReader(strings.NewReader(large))); got != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d", got)
	}
}

func TestTaskReportsFromWhenItIsSeenUntilSoonAfterItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(1)
		want(t, http.StatusForbidden, r.FromTask, "s1", empty)
		r.deploy(2)
		want(t, http.StatusNoContent, r.FromTask, "s1", empty)
		for _, status := range []int{http.StatusNoContent, http.StatusForbidden} {
			time.Sleep(20 * time.Second)
			r.deploy(2)
			r.world.Services["s1"].Tasks = nil
			want(t, status, r.FromTask, "s1", empty)
		}
	})
}

func TestNewKeyEndsTheOldTokens(t *testing.T) {
	r := newRig(1)
	old := r.key.ReportToken("s0")
	want(t, http.StatusNoContent, r.WithToken, old, empty)
	r.key = keys.Key("two")
	want(t, http.StatusForbidden, r.WithToken, old, empty)
	want(t, http.StatusNoContent, r.WithToken, r.key.ReportToken("s0"), empty)
}

// BenchmarkEndpoint has 1,000 services report in turn, from the handler to the store, without a
// socket. A sample is one metric, and a request gives up to three. One core of a busy two-core machine
// takes 1.1 to 1.4 million samples a second in reports of 300, and 1.2 to 2.2 million in those of 150,000.
//
//	go test -run '^$' -bench Endpoint -cpu 1 -count 3
func BenchmarkEndpoint(b *testing.B) {
	for _, samples := range []int{300, 150_000} {
		b.Run(fmt.Sprint(samples, "samples"), func(b *testing.B) {
			list := make([]string, samples)
			for i := range list {
				list[i] = fmt.Sprintf(`[%d,%d,%q,null]`, 1_800_000_000+10*i/samples, i%977, []string{"qt", "at", "nt"}[i%3])
			}
			r, metrics, n := newRig(1000), strings.Join(list, ","), 0
			for b.Loop() {
				// No report repeats another, and no process passes its rate.
				body := fmt.Sprintf(`{"pid":%d,"n":%d,"metrics":[%s]}`, n/1000%16, n, metrics)
				if got := post(b, r.FromTask, fmt.Sprint("s", n%1000), strings.NewReader(body)); got != http.StatusNoContent {
					b.Fatalf("got %d", got)
				}
				n++
			}
			b.ReportMetric(float64(n*samples)/b.Elapsed().Seconds(), "samples/s")
		})
	}
}

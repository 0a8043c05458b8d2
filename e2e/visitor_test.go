package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/waggle/waggle/e2e/internal/demand"
	"github.com/waggle/waggle/e2e/internal/lab"
)

// A visitor sends numbered requests to one site. It fails the test unless each is answered well, and
// reaches the app exactly once.
type visitor struct {
	*lab.Service
	t    *testing.T
	x    *lab.Test
	door *lab.Door

	sent     int
	inFlight sync.WaitGroup
}

func newVisitor(t *testing.T, x *lab.Test, door *lab.Door, spec lab.Spec) *visitor {
	t.Helper()
	v := &visitor{Service: x.Site(spec, "serve", "0s"), t: t, x: x, door: door}
	x.Must(door.AwaitRoute(x.Lab, spec.Name))
	t.Cleanup(v.checkCounts)
	return v
}

// visit starts a request that the app takes so long over. Every second one has a body.
func (v *visitor) visit(takes time.Duration) {
	id := v.sent
	v.sent++
	method, body := http.MethodGet, ""
	if id%2 == 1 {
		method, body = http.MethodPost, fmt.Sprint("the body of ", id)
	}
	v.inFlight.Go(func() {
		began := time.Now()
		answer, err := v.door.Send(context.Background(), method, v.Name, fmt.Sprintf("/visit/%d?takes=%s", id, takes), body)
		if err != nil || answer != (lab.Answer{Status: http.StatusOK, Body: body}) {
			v.t.Errorf("%s %d to %s at %s got %+v after %s (error: %v)", method, id, v.Name, began.Format(time.StampMilli), answer, time.Since(began), err)
		}
	})
}

// keepVisiting sends requests at a fixed rate. Its stop waits for their answers.
func (v *visitor) keepVisiting(every, takes time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(v.t.Context())
	var sender sync.WaitGroup
	sender.Go(func() {
		for tick := time.Tick(every); ctx.Err() == nil; {
			v.visit(takes)
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	})
	stop = func() {
		cancel()
		sender.Wait()
		v.inFlight.Wait()
	}
	v.t.Cleanup(stop)
	return stop
}

func (v *visitor) checkCounts() {
	v.inFlight.Wait()
	ids, err := demand.Notes(v.x.Lab.DemandDir(v.Name), demand.Visits)
	v.x.Must(err)
	want := make([]string, v.sent)
	for id := range want {
		want[id] = strconv.Itoa(id)
	}
	slices.Sort(ids)
	slices.Sort(want)
	if !slices.Equal(ids, want) {
		v.t.Errorf("%s was sent %d requests, and counted %d, of which %d differ", v.Name, v.sent, len(ids), len(slices.Compact(ids)))
	}
	v.t.Logf("%s was sent %d requests", v.Name, v.sent)
}

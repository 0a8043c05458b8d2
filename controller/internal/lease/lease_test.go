package lease_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/waggle/waggle/controller/internal/fakeconfigs"
	"github.com/waggle/waggle/controller/internal/lease"
)

const name = "waggle-lease"

// contest is a set of controllers on one store. It fails the test whenever one
// starts to lead while another does.
type contest struct {
	t       *testing.T
	store   fakeconfigs.Store
	leading atomic.Int32
	terms   atomic.Int32
}

type rival struct {
	*lease.Lease
	*fakeconfigs.Link
	logs *observer.ObservedLogs
	stop func()
}

func inContest(t *testing.T, play func(*testing.T, *contest)) {
	synctest.Test(t, func(t *testing.T) { play(t, &contest{t: t}) })
}

func (c *contest) join(node string) *rival {
	core, logs := observer.New(zap.InfoLevel)
	r := &rival{Link: c.store.Link(), logs: logs}
	r.Lease = lease.New(r.Link, node, zap.New(core))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = r.Run(ctx, c.lead) })
	r.stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(r.stop)
	synctest.Wait()
	return r
}

func (c *contest) lead(ctx context.Context) {
	c.terms.Add(1)
	if c.leading.Add(1) > 1 {
		c.t.Errorf("two leaders at %v", time.Now())
	}
	<-ctx.Done()
	c.leading.Add(-1)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func wantWithin(t *testing.T, least, most time.Duration, what string, holds func() bool) {
	t.Helper()
	start := time.Now()
	for !holds() && time.Since(start) <= most {
		pass(50 * time.Millisecond)
	}
	if took := time.Since(start); took < least || took > most {
		t.Errorf("%s: %v, want %v to %v", what, took, least, most)
	}
}

func TestTheFirstControllerLeadsAtOnceAndForGood(t *testing.T) {
	inContest(t, func(t *testing.T, c *contest) {
		a, b := c.join("a"), c.join("b")
		if !a.Held() {
			t.Error("a does not lead at once")
		}
		pass(10 * time.Minute)
		if !a.Held() || b.Held() || c.terms.Load() != 1 || b.Holder().Node != "a" {
			t.Errorf("after %d terms b sees the holder %+v", c.terms.Load(), b.Holder())
		}
	})
}

func TestAStoppingLeaderHandsOverWithinASecond(t *testing.T) {
	inContest(t, func(t *testing.T, c *contest) {
		a, b := c.join("a"), c.join("b")
		pass(4500 * time.Millisecond)
		a.stop()
		wantWithin(t, 0, time.Second, "handover", b.Held)
	})
}

func TestALeaderThatCannotRenewStepsDownBeforeAnotherTakesOver(t *testing.T) {
	for label, fault := range map[string]fakeconfigs.Fault{"cut": {Cut: true}, "hanging": {Before: time.Hour}} {
		t.Run(label, func(t *testing.T) {
			inContest(t, func(t *testing.T, c *contest) {
				a, b := c.join("a"), c.join("b")
				pass(4100 * time.Millisecond)
				a.Break(fault)
				wantWithin(t, 4*time.Second, 6*time.Second, "stepping down", func() bool { return c.leading.Load() == 0 })
				wantWithin(t, 2*time.Second, 4*time.Second, "taking over", b.Held)

				a.Break(fakeconfigs.Fault{})
				pass(time.Minute)
				if a.Held() || a.logs.FilterMessage("no longer leading").Len() != 1 {
					t.Errorf("a, back again, logged %v", a.logs.All())
				}
			})
		})
	}
}

func TestABriefFaultDoesNotEndATerm(t *testing.T) {
	for _, fault := range []fakeconfigs.Fault{{Cut: true}, {LoseWrites: true}, {Before: time.Hour}} {
		inContest(t, func(t *testing.T, c *contest) {
			a := c.join("a")
			pass(1900 * time.Millisecond)
			a.Break(fault)
			pass(3 * time.Second)
			a.Break(fakeconfigs.Fault{})
			pass(time.Minute)
			if !a.Held() || c.terms.Load() != 1 {
				t.Errorf("%+v: %d terms", fault, c.terms.Load())
			}
		})
	}
}

func TestThereAreNeverTwoLeaders(t *testing.T) {
	for seed := range uint64(40) {
		inContest(t, func(t *testing.T, c *contest) {
			random := rand.New(rand.NewPCG(seed, 0))
			upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
			rivals := []*rival{c.join("a"), c.join("b"), c.join("c")}
			for range 60 {
				faults := []fakeconfigs.Fault{
					{}, {}, {Cut: true}, {LoseWrites: true}, {Before: time.Hour}, {After: time.Hour},
					{Before: upTo(2 * time.Second), After: upTo(2 * time.Second)},
				}
				i := random.IntN(len(rivals))
				if rivals[i].Break(faults[random.IntN(len(faults))]); random.IntN(10) == 0 {
					rivals[i].stop()
					rivals[i] = c.join("restarted")
				}
				pass(upTo(8 * time.Second))
			}
			for _, r := range rivals {
				r.Break(fakeconfigs.Fault{})
			}
			if pass(15 * time.Second); c.leading.Load() != 1 || c.terms.Load() < 2 || t.Failed() {
				t.Errorf("seed %d: %d leaders after %d terms", seed, c.leading.Load(), c.terms.Load())
			}
		})
	}
}

func TestARemovedLeaseIsPutBackByItsHolder(t *testing.T) {
	inContest(t, func(t *testing.T, c *contest) {
		// Neither a former holder nor one that has long seen no renewal may take it.
		former := c.join("former")
		former.Break(fakeconfigs.Fault{Cut: true})
		holder := c.join("holder")
		pass(20 * time.Second)
		absent := c.join("absent")
		absent.Break(fakeconfigs.Fault{Cut: true})
		pass(20*time.Second + 100*time.Millisecond)

		c.store.Remove(name)
		former.Break(fakeconfigs.Fault{})
		absent.Break(fakeconfigs.Fault{})
		if pass(time.Minute); !holder.Held() || c.terms.Load() != 2 {
			t.Errorf("the holder lost the lease; there were %d terms", c.terms.Load())
		}
	})
}

func TestADamagedLeaseIsReplacedOnceAnyTermMustBeOver(t *testing.T) {
	for _, value := range []string{"", "{", "{}", `{"format":1,"id":7}`} {
		inContest(t, func(t *testing.T, c *contest) {
			c.store.Set(name, "lease", value)
			a := c.join("a")
			wantWithin(t, 8*time.Second, 9*time.Second, "replacing "+value, a.Held)
			if a.logs.FilterMessage("replacing a damaged lease").Len() != 1 {
				t.Errorf("%q: logged %v", value, a.logs.All())
			}
		})
	}
}

func TestALeaseFromANewerVersionIsLeftAloneUntilItIsRemoved(t *testing.T) {
	inContest(t, func(t *testing.T, c *contest) {
		const newer = `{"format":2,"id":{"of":"another shape"}}`
		c.store.Set(name, "lease", newer)
		a := c.join("a")
		pass(time.Minute)
		logged := a.logs.All()
		if c.store.Get(name).Value != newer || len(logged) != 1 || !strings.Contains(fmt.Sprint(logged[0].ContextMap()), "docker config rm "+name) {
			t.Errorf("the lease reads %s, and the log %v", c.store.Get(name).Value, logged)
		}
		c.store.Remove(name)
		wantWithin(t, 0, 10*time.Second, "leading", a.Held)
	})
}

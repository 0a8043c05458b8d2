package source

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/controller/internal/wait"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// server answers a key such as "3s/a" with 1 after that time. A service is named by its keys, joined by +.
type server struct {
	t     *testing.T
	calls *Calls[decision.Sample]

	mu      sync.Mutex
	running map[string]bool
	asked   map[string]int
}

func newServer(t *testing.T) *server {
	s := &server{t: t, running: map[string]bool{}, asked: map[string]int{}}
	s.calls = NewCalls(s.call, Widths{Quick: 12, Slow: 12, Hung: 4})
	return s
}

func (s *server) mark(key string, running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running && s.running[key] {
		s.t.Errorf("%s has two calls under way", key)
	}
	s.running[key] = running
	if running {
		s.asked[key]++
	}
}

func (s *server) call(ctx context.Context, key string) decision.Sample {
	s.mark(key, true)
	defer s.mark(key, false)
	text, _, _ := strings.Cut(key, "/")
	delay, err := time.ParseDuration(text)
	if err != nil {
		panic(err)
	}
	wait.For(ctx, min(delay, Patience))
	if delay > Patience {
		return decision.Sample{Gap: decision.Cause{Reason: Unreachable}}
	}
	return decision.Sample{Known: true, Value: 1}
}

func (s *server) Ask(ctx context.Context, _ time.Time, targets []Target, deliver Deliver) {
	var questions []Question[decision.Sample]
	for _, target := range targets {
		if target.Service.ID == "bad label" {
			panic("bad label")
		}
		keys := strings.Split(target.Service.ID, "+")
		questions = append(questions, Question[decision.Sample]{target, keys, func(answers map[string]decision.Sample) (sum decision.Sample) {
			for _, key := range keys {
				sum.Value += answers[key].Value
				sum.Known = sum.Known || answers[key].Known
				if !answers[key].Known {
					sum.Gap.Reason = Unreachable
				}
			}
			return sum
		}})
	}
	s.calls.Ask(ctx, questions, deliver)
}

func worldOf(names ...string) func() *model.Snapshot {
	world := &model.Snapshot{Services: map[string]*model.Service{}}
	for _, name := range names {
		signals := []policy.Signal{{Name: "queue", Sample: time.Second}}
		world.Services[name] = &model.Service{Service: &swarm.Service{ID: name, Replicas: 1}, Policy: &policy.Policy{Signals: signals}}
	}
	return func() *model.Snapshot { return world }
}

// collect runs a source for a span, and gives its samples by service, and the number of batches.
func collect(t *testing.T, span time.Duration, run func(context.Context, chan<- []Result)) (got map[string][]decision.Sample, batches int) {
	ctx, cancel := context.WithTimeout(t.Context(), span-time.Millisecond)
	defer cancel()
	samples := make(chan []Result)
	go func() {
		defer close(samples)
		run(ctx, samples)
	}()
	got = map[string][]decision.Sample{}
	for batch := range samples {
		if ctx.Err() != nil {
			continue
		}
		batches++
		for _, result := range batch {
			if age := time.Since(result.Sample.At); age > batchEvery {
				t.Errorf("a sample of %s is stamped %s before its delivery", result.Service.ID, age)
			}
			got[result.Service.ID] = append(got[result.Service.ID], result.Sample)
		}
	}
	return got, batches
}

func (s *server) read(span time.Duration, names ...string) (map[string][]decision.Sample, int) {
	return collect(s.t, span, func(ctx context.Context, samples chan<- []Result) {
		Drive(ctx, s, func(*policy.Signal) bool { return true }, worldOf(names...), samples)
	})
}

func whole(samples []decision.Sample) (count int) {
	for _, sample := range samples {
		if sample.Known && sample.Gap.Reason == "" {
			count++
		}
	}
	return count
}

func many(count int, delay string) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s/%d", delay, i))
	}
	return names
}

func TestEachCallGivesReadingsAtItsOwnPaceAndNothingWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := newServer(t).read(time.Minute, "5ms", "2.9s", "29.5s")
		for name, want := range map[string]int{"5ms": 60, "2.9s": 20, "29.5s": 2} {
			if len(got[name]) != want || whole(got[name]) != want {
				t.Errorf("%s gave %d samples, %d of them whole, want %d", name, len(got[name]), whole(got[name]), want)
			}
		}
	})
}

func TestHungCallsStarveNeitherAQuickOneNorASlowOneAndAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		got, _ := s.read(5*time.Minute, append(many(200, "1h"), "5ms", "2.9s")...)
		// At first nothing is known of any call, and 48 begin each second.
		if whole(got["5ms"]) < 295 || whole(got["2.9s"]) < 98 {
			t.Errorf("the quick call gave %d readings, and the slow one %d", whole(got["5ms"]), whole(got["2.9s"]))
		}
		for _, name := range many(200, "1h") {
			if len(got[name]) < 260 || whole(got[name]) > 0 {
				t.Fatalf("%s gave %d samples, want a gap each second once it has timed out", name, len(got[name]))
			}
		}
	})
}

func TestASlowKeyDoesNotHideTheBacklogOfItsSiblings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := newServer(t).read(20*time.Second, "1h+5ms")
		if samples := got["1h+5ms"]; len(samples) != 18 || whole(samples) != 0 || samples[0].Value != 1 {
			t.Errorf("want a lower bound each second from the third, got %+v", samples)
		}
	})
}

func TestAThousandServicesShareCallsAndBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		var names []string
		for _, own := range many(1000, "1ms") {
			names = append(names, own+"+1ms/shared")
		}
		got, batches := s.read(3*time.Second, names...)
		if len(got) != 1000 || whole(got[names[0]]) != 3 || batches > 20 || s.asked["1ms/shared"] != 3 {
			t.Errorf("%d services were read in %d batches, with %d calls for the key that they share", len(got), batches, s.asked["1ms/shared"])
		}
	})
}

func TestAPanicCostsOnlyTheTargetThatCausedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := newServer(t).read(5*time.Second, "1ms", "bad label", "bad key", "2ms")
		if whole(got["1ms"]) != 5 || whole(got["2ms"]) != 5 {
			t.Errorf("got %+v", got)
		}
		for _, name := range []string{"bad label", "bad key"} {
			if len(got[name]) != 5 || got[name][0].Gap.Reason != Crashed {
				t.Errorf("%s gave %+v", name, got[name])
			}
		}
	})
}

// brittle is a Sampler that panics on one service.
type brittle struct{}

func (brittle) Serves(*policy.Signal) bool { return true }

func (brittle) Sample(_ context.Context, now time.Time, _ *model.Snapshot, targets []Target) (results []Result) {
	for _, target := range targets {
		results = append(results, Result{target, decision.Sample{At: now, Known: true, Value: float64(target.Service.ID[1])}})
	}
	return results
}

func TestASamplerThatPanicsOnOneServiceStillReadsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := collect(t, 3*time.Second, func(ctx context.Context, samples chan<- []Result) {
			Poll(ctx, brittle{}, worldOf("api", "b", "web"), samples)
		})
		if whole(got["api"]) != 3 || whole(got["web"]) != 3 || !strings.Contains(got["b"][0].Gap.Detail, "source_test.go") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAFloodOfPushedResultsLeavesTheNewestOfEachTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := worldOf("web")().Services["web"]
		outbox := NewOutbox()
		for i := range 100_000 {
			outbox.Put(Result{Target{service, &service.Policy.Signals[0]}, decision.Sample{At: time.Now(), Value: float64(i)}})
		}
		got, _ := collect(t, time.Second, outbox.Run)
		if len(got["web"]) != 1 || got["web"][0].Value != 99_999 {
			t.Errorf("got %d samples", len(got["web"]))
		}
	})
}

package controller_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/waggle/waggle/controller"
	fake "github.com/waggle/waggle/controller/internal/testkit/fakeengine"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

// patience only decides how soon a broken test fails; no test measures speed.
const patience = 40 * time.Second

const testToken = "a-token-for-the-tests"

func TestMain(m *testing.M) {
	// These tests wait far more than they compute, so the cores need not bound them.
	_ = flag.Set("test.parallel", "64")
	os.Exit(m.Run())
}

// world is a fake Swarm and the test that it belongs to.
type world struct {
	*fake.Engine
	t        *testing.T
	patience time.Duration
}

// newWorld starts one manager and two workers, with an agent on each.
func newWorld(t *testing.T) world {
	t.Helper()
	return newBareWorld(t, fake.Options{Workers: 2}).withAgents()
}

func newBareWorld(t *testing.T, options fake.Options) world {
	t.Helper()
	engine, err := fake.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return world{engine, t, patience}
}

func (w world) withAgents(nodes ...string) world {
	w.t.Helper()
	if err := w.StartAgents(nodes...); err != nil {
		w.t.Fatal(err)
	}
	return w
}

// quick makes a policy answer within a second or so, in both directions.
const quick = "sample=250ms out.streak=2 in.streak=3 in.cooldown=0 "

// labels turns "min=2 max=5" into deploy labels. A later pair overrides an earlier one.
func labels(pairs string) map[string]string {
	all := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		all["autoscale."+key] = value
	}
	return all
}

// deploy creates a service that is long past its warm-up.
func (w world) deploy(name string, replicas int, pairs string, load fake.Load) *fake.Service {
	return w.Create(fake.Spec{Name: name, Replicas: replicas, Labels: labels(pairs), Load: load, Age: time.Hour})
}

// until waits for a condition.
func (w world) until(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(w.patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (w world) untilReplicas(service *fake.Service, count int) {
	w.t.Helper()
	w.until(service.Name+" has the wanted count", func() bool { return service.Replicas() == count })
}

// passTime waits until the leader has sampled, decided and written three times
// for a service of no other use. What has not happened by then had its chance.
func (w world) passTime() {
	w.t.Helper()
	clock := w.deploy("clock", 1, quick+"cpu.out=70 max=4 out.step=1", fake.Each(0.9))
	w.untilReplicas(clock, 4)
	clock.Remove()
}

// wantWrites checks every count that was ever written to a service.
func (w world) wantWrites(service *fake.Service, want ...int) {
	w.t.Helper()
	var got []int
	for _, write := range service.Writes() {
		got = append(got, write.To)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("counts written to %s: got %v, want %v", service.Name, got, want)
	}
}

// waggle is a running controller.
type waggle struct {
	world
	// stop ends it and waits. The end of the test does so too.
	stop func()
	// api is a client of its port 7070, and internal the URL of its port 7071.
	api      *api.Client
	internal string

	mu  sync.Mutex
	log bytes.Buffer
}

// run starts a controller on the first manager.
func (w world) run(options ...func(*controller.Config)) *waggle {
	return w.runOn("manager1", options...)
}

func (w world) runOn(node string, options ...func(*controller.Config)) *waggle {
	c := &waggle{world: w}
	encoder := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())
	config := controller.Config{
		DockerHost: w.Host(node), AgentPort: w.AgentPort(), Listen: w.freeAddress(), InternalListen: w.freeAddress(), Token: testToken,
		Log: zap.New(zapcore.NewCore(encoder, zapcore.AddSync(c), zap.InfoLevel)),
	}
	for _, option := range options {
		option(&config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.api, c.internal = &api.Client{URL: "http://" + config.Listen, Token: config.Token}, "http://"+config.InternalListen
	ended := make(chan error, 1)
	go func() { ended <- controller.Run(ctx, config) }()
	c.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			w.t.Errorf("Run on %s: %v", node, err)
		}
	})
	w.t.Cleanup(func() {
		c.stop()
		if w.t.Failed() {
			w.t.Logf("log of %s:\n%s", node, c.text())
		}
	})
	return c
}

// freeAddress is on a loopback address of its own, where no other test can take the port.
func (w world) freeAddress() string {
	w.t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 100+rand.IntN(100), rand.IntN(256), 1+rand.IntN(250)))
	if err != nil {
		w.t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func (c *waggle) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(p)
}

func (c *waggle) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

// line is one line of the log.
type line struct {
	Level, Msg, Service, Reason, Why, Error string

	From, To int
	Readings []api.Reading
	Problems []policy.Problem
}

// lines gives the lines with a message, about a service or, for "", about none.
func (c *waggle) lines(msg, service string) (found []line) {
	c.t.Helper()
	for text := range strings.Lines(c.text()) {
		if !strings.Contains(text, `"msg":"`+msg+`"`) {
			continue
		}
		var l line
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			c.t.Fatalf("log line %q: %v", text, err)
		}
		if l.Service == service {
			found = append(found, l)
		}
	}
	return found
}

// await waits for the first line with a message.
func (c *waggle) await(msg, service string) line {
	c.t.Helper()
	c.until("the log has "+msg+" "+service, func() bool { return len(c.lines(msg, service)) > 0 })
	return c.lines(msg, service)[0]
}

// awaitHold waits for a hold with a reason, whose sentence must have the phrases.
func (c *waggle) awaitHold(service, reason string, phrases ...string) (hold line) {
	c.t.Helper()
	c.until(service+" holds for "+reason, func() bool {
		holds := c.lines("holding", service)
		i := slices.IndexFunc(holds, func(l line) bool { return l.Reason == reason })
		if i >= 0 {
			hold = holds[i]
		}
		return i >= 0
	})
	wantPhrases(c.t, hold.Why, phrases...)
	return hold
}

func (c *waggle) wantLines(msg, service string, want int) {
	c.t.Helper()
	if got := len(c.lines(msg, service)); got != want {
		c.t.Errorf("got %d lines of %q %s, want %d", got, msg, service, want)
	}
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %q", phrase, text)
		}
	}
}

// wantReading checks a line's first reading. The fake's counters are exact.
func wantReading(t *testing.T, l line, want float64) {
	t.Helper()
	if len(l.Readings) == 0 || l.Readings[0].Value == nil {
		t.Fatalf("no reading in %+v", l)
	}
	if got := *l.Readings[0].Value; got < want-0.5 || got > want+0.5 {
		t.Errorf("the reading is %v, want %v", got, want)
	}
}

// once gives the first call of a route on a service its fate, and answers all others.
func once(route fake.Route, service *fake.Service, fate func() fake.Fate) fake.Hook {
	var first sync.Once
	return func(call fake.Call) (result fake.Fate) {
		if call.Route == route && call.ID == service.ID {
			first.Do(func() { result = fate() })
		}
		return result
	}
}

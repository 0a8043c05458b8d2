package catalog

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// standIn signs its samples with its name. One named stuck never answers.
type standIn string

func (s standIn) Run(ctx context.Context) {
	if s == "crashing" {
		time.Sleep(time.Second / 2)
		panic("hunter2")
	}
	<-ctx.Done()
}

func (s standIn) Ask(ctx context.Context, now time.Time, targets []source.Target, deliver source.Deliver) {
	if s == "stuck" {
		<-ctx.Done()
		return
	}
	deliver(source.Gaps(now, targets, decision.Cause{Reason: "from", Detail: string(s)})...)
}

func catalogOf(t *testing.T, text string) *Catalog {
	t.Helper()
	sources, _ := Kinds().Parse(text, nil) // a faulty entry is in the list
	c := New(sources, zap.NewNop())
	for _, e := range c.entries {
		e.open = func() source.Outside { return standIn(e.Name) }
	}
	return c
}

// answers runs a catalog for services that are named by their labels, and lists what each was told.
func answers(t *testing.T, sources string, span time.Duration, services ...string) map[string][]string {
	t.Helper()
	world := &model.Snapshot{Services: map[string]*model.Service{}}
	for _, name := range services {
		labels := map[string]string{"autoscale.queue.names": "mail", "autoscale.queue.target": "10"}
		for pair := range strings.FieldsSeq(name) {
			key, value, _ := strings.Cut(pair, "=")
			labels["autoscale."+key] = value
		}
		world.Services[name] = &model.Service{
			Service: &swarm.Service{ID: name, Name: name, Replicas: 1}, Policy: policy.Parse(policy.Service{Labels: labels}, policy.Defaults{}).Policy,
		}
	}
	c, got := catalogOf(t, sources), map[string][]string{}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), span)
		defer cancel()
		delivered := make(chan []source.Result)
		go func() {
			defer close(delivered)
			c.Run(ctx, func() *model.Snapshot { return world }, delivered)
		}()
		for results := range delivered {
			for _, r := range results {
				got[r.Service.Name] = append(got[r.Service.Name], string(r.Sample.Gap.Reason)+" "+r.Sample.Gap.Detail)
			}
		}
	})
	return got
}

func TestASignalIsReadFromTheSourceThatItMeans(t *testing.T) {
	const invalid = "source_invalid in WAGGLE_SOURCES, source "
	const all, lack = "cache=redis://c rabbit=amqp://a other=amqp://b", "unknown_source WAGGLE_SOURCES has no "
	for _, c := range []struct{ sources, labels, want string }{
		{all, "", "from rabbit"},
		{all, "cpu.out=70", "from rabbit"}, // and nothing answers for the CPU
		{all, "queue.source=OTHER", "from other"},
		{all, "queue.source=cache", "from cache"},
		{all, "queue.system=sidekiq", "from cache"},
		{all, "queue.system=celery", "from cache"},
		{"rabbit=amqp://a", "queue.system=celery", "from rabbit"},
		{"cache=redis://c spare=redis://d", "", "from cache"},
		{"bad=amqp://a:0 cache=redis://c", "", invalid + "bad: its port is not from 1 to 65535"},
		{"bad=amqp://a:0 cache=redis://c", "queue.source=cache", "from cache"},
		{"junk cache=redis://c", "", "from cache"},
		{"junk", "", invalid + "1 has no name: write NAME=URL, and %20 for a space in a password"},
		{"", "", lack + "rabbitmq, redis, nats or kafka source; to read an app's reports instead, set queue.from"},
		{"rabbit=amqp://u:pw@a", "queue.source=rabit", lack + "rabbitmq, redis, nats or kafka source named rabit, only rabbit (rabbitmq)"},
		{"rabbit=amqp://a", "queue.source=rabbit queue.system=rq", lack + "redis source named rabbit, only rabbit (rabbitmq)"},
	} {
		if diff := cmp.Diff([]string{c.want}, answers(t, c.sources, 500*time.Millisecond, c.labels)[c.labels]); diff != "" {
			t.Errorf("%+v: %s", c, diff)
		}
	}
}

func TestASourceThatHangsDelaysNoOther(t *testing.T) {
	got := answers(t, "stuck=amqp://a well=amqp://b", 9500*time.Millisecond, "queue.source=stuck", "queue.source=well", "queue.source=none")
	if len(got["queue.source=stuck"]) != 0 || len(got["queue.source=well"]) != 10 || len(got["queue.source=none"]) != 10 {
		t.Errorf("want a sample each second from all but the stuck one, got %q", got)
	}
}

func TestASourceThatPanicsIsReportedAndBegunAnewWhileOthersGoOn(t *testing.T) {
	got := answers(t, "crashing=amqp://a well=amqp://b", 9500*time.Millisecond, "queue.source=crashing", "queue.source=well")
	told := strings.Join(got["queue.source=crashing"], "\n")
	if len(got["queue.source=well"]) != 10 || strings.Count(told, "from crashing") != 2 {
		t.Errorf("got %q", got)
	}
	if !strings.Contains(told, string(source.Crashed)) || !strings.Contains(told, "catalog_test.go") || strings.Contains(told, "hunter2") {
		t.Errorf("want the place of the panic and not its text, got %s", told)
	}
}

func TestStatusGivesHealthAndWhatCannotBeSeenButNoPassword(t *testing.T) {
	c := catalogOf(t, "bare=amqp://u:hunter2@a/prod full=amqp://u:hunter2@b?management=http://b")
	c.entries[1].health.Set(decision.Cause{})
	got := c.Status()
	if bare := got[0]; bare.Healthy || bare.Error == "" || bare.Address != "amqp://a/prod" || !strings.Contains(bare.Note, "management=") {
		t.Errorf("got %+v", bare)
	}
	if full := got[1]; !full.Healthy || full.Error != "" || full.Address != "amqp://b" || full.Note != "" {
		t.Errorf("got %+v", full)
	}
}

func TestStatusSaysWhatEachBrokerNeedsToSeeMore(t *testing.T) {
	status := catalogOf(t, "a=amqp://mq b=redis://c").Status()
	for i, want := range []string{"management=", "queue.system"} {
		if !strings.Contains(status[i].Note, want) {
			t.Errorf("%s has the note %q, want %q in it", status[i].Name, status[i].Note, want)
		}
	}
}

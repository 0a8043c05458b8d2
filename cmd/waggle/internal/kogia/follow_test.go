package kogia_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

func policyOf(t *testing.T, labels []string) *policy.Policy {
	t.Helper()
	service := policy.Service{Labels: map[string]string{}}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		service.Labels[key] = value
	}
	result := policy.Parse(service, policy.Defaults{})
	if result.Policy == nil || len(result.Hints) > 0 {
		t.Fatalf("%q: %+v", labels, result)
	}
	return result.Policy
}

func examplePolicy(t *testing.T, name string) *policy.Policy {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../../../examples", name))
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Services struct {
			Worker struct{ Deploy struct{ Labels []string } }
		}
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	return policyOf(t, file.Services.Worker.Deploy.Labels)
}

// backlog is how many messages wait from a time on. A negative count is a dead broker.
type backlog struct {
	from     time.Duration
	messages float64
}

// follow plays 20 minutes to a service that does as it is told, and lists its changes.
func follow(p *policy.Policy, replicas int, seesJobs bool, story ...backlog) (changes []string) {
	var state decision.State
	var in decision.Input
	start := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	for passed := p.Sample; passed <= 20*time.Minute; passed += p.Sample {
		if len(story) > 1 && passed > story[1].from {
			story = story[1:]
		}
		in.Now, in.Wanted, in.Running = start.Add(passed), replicas, replicas
		sample := decision.Sample{At: in.Now, Running: replicas, Gap: decision.Cause{Reason: "source_unreachable"}}
		if messages := story[0].messages; messages >= 0 {
			sample.Value, sample.Work.Waiting, sample.Known, sample.Gap = messages, messages, true, decision.Cause{}
		}
		if seesJobs {
			sample.Work.BusyAt = in.Now
		}
		state.Observe(p, "queue", sample)
		if d := state.Decide(p, in); d.To != d.From {
			replicas, in.LastScaled = d.To, in.Now
			changes = append(changes, fmt.Sprintf("%d at %s", d.To, passed))
		}
	}
	return changes
}

// Both sample every 2 s and judge 30 s at a time, with 10 messages to a replica and delays of 3 and 5 minutes.
// The first reading comes once 75% of a window is there, so readings fall at 24 s and 54 s past each minute.
func TestTheImportedPolicyAndTheWindowedExampleFollowTheirWindowsAndDelays(t *testing.T) {
	const s, m = time.Second, time.Minute
	for origin, p := range map[string]*policy.Policy{
		"imported": policyOf(t, imported(t).Services[0].Labels), "example": examplePolicy(t, "windowed.yml"),
	} {
		for name, c := range map[string]struct {
			replicas int
			seesJobs bool
			story    []backlog
			want     []string
		}{
			"growth waits 3 minutes, and shrinking 5": {
				1, true, []backlog{{0, 45}, {m, 80}, {4 * m, 15}, {9 * m, 0}},
				[]string{"5 at 24s", "8 at 3m24s", "2 at 8m24s", "0 at 13m24s"},
			},
			"a burst counts by its share of the window": {
				1, true, []backlog{{0, 5}, {30 * s, 125}, {36 * s, 5}},
				[]string{"3 at 54s", "1 at 5m54s"},
			},
			"a large backlog stops at max":   {1, true, []backlog{{0, 5000}}, []string{"10 at 24s"}},
			"a dead broker shrinks nothing":  {5, true, []backlog{{0, 45}, {m, -1}, {10 * m, 15}}, []string{"2 at 10m24s"}},
			"AMQP alone keeps the last task": {5, false, []backlog{{0, 0}}, []string{"1 at 24s"}},
			"one message wakes within the delay": {
				1, true, []backlog{{0, 0}, {m, 1}},
				[]string{"0 at 24s", "1 at 1m2s"},
			},
		} {
			if diff := cmp.Diff(c.want, follow(p, c.replicas, c.seesJobs, c.story...)); diff != "" {
				t.Errorf("%s: %s (-want +got):\n%s", origin, name, diff)
			}
		}
	}
}

func TestTheWorkerExamplesWakeGrowAndReturnToZero(t *testing.T) {
	for _, name := range []string{"rabbitmq-worker.yml", "redis-worker.yml"} {
		got := follow(examplePolicy(t, name), 0, true, backlog{0, 0}, backlog{time.Minute, 1}, backlog{2 * time.Minute, 45}, backlog{3 * time.Minute, 0})
		if len(got) < 3 || got[0] != "1 at 1m1s" || got[1] != "5 at 2m4s" || !strings.HasPrefix(got[len(got)-1], "0 at ") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

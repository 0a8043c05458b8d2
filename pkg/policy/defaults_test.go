package policy

import (
	"strings"
	"testing"
	"time"
)

func TestOwnLabelsBeatDefaultsWithoutAClash(t *testing.T) {
	for _, c := range []struct{ defaults, labels, sameAs string }{
		{"cpu.out=70 autoscale.WARMUP=5s", "enable=true", "cpu.out=70 warmup=5s"},
		{"cpu.out=70", "cpu.base=core", "cpu.out=70 cpu.base=core"},
		{"cpu.out=70", "memory.out=80", "cpu.out=70 memory.out=80"},
		{"cpu.base=core", "memory.out=80", "memory.out=80"},
		{"cpu.in=60 cpu.out=90", "cpu.out=50", "cpu.out=50"},
		{"memory.in=30", "memory.out=512m", "memory.out=512m"},
		{"out.cooldown=5m", "cpu.out=70 cooldown=10s", "cpu.out=70 cooldown=10s"},
		{"cooldown=5m", "cpu.out=70 in.cooldown=10s", "cpu.out=70 out.cooldown=5m in.cooldown=10s"},
		{"min=3", "cpu.out=70 max=2", "cpu.out=70 min=2 max=2"},
		{"max=3", "cpu.out=70 min=12", "cpu.out=70 min=12"},
		{"sample=10s", "cpu.out=70 interval=2s", "cpu.out=70 sample=2s"},
		{"interval=5s window=5s", "cpu.out=70 sample=10s", "cpu.out=70 sample=10s"},
		{"out.streak=3 in.step=2", "cpu.out=70 out.streak=1m in.step=10%", "cpu.out=70 out.streak=1m in.step=10%"},
	} {
		t.Run(c.defaults+" under "+c.labels, func(t *testing.T) {
			same(t, mustParse(t, service(c.sameAs)), mustParse(t, service(c.labels), strings.Fields(c.defaults)...))
		})
	}
}

func TestDefaultMaxCountsAsLeftOut(t *testing.T) {
	if p := mustParse(t, service("cpu.out=70"), "", " max = 20", "sample=2"); p.Max != 20 || p.MaxSet || p.Sample != 2*time.Second {
		t.Errorf("got %+v", p)
	}
}

func TestDefaultSignalThatCannotWorkSparesTheServicesOwn(t *testing.T) {
	d := mustDefaults(t, "memory.out=80")
	r := Parse(unlimited("cpu.out=70"), d)
	same(t, mustParse(t, unlimited("cpu.out=70")), r.Policy)
	if len(r.Hints) != 1 || r.Hints[0].Key != "--default memory.out" {
		t.Errorf("hints %v", r.Hints)
	}
	same(t, Result{Problems: r.Hints}, Parse(unlimited("enable=true"), d))
}

func TestDefaultsForQueuesApplyOnlyToServicesThatHaveOne(t *testing.T) {
	defaults := []string{"min=0", "in.busy=hold", "queue.target=10"}
	same(t, mustParse(t, service("cpu.out=70")), mustParse(t, service("cpu.out=70"), defaults...))
	same(t, mustParse(t, service("queue.names=mail queue.target=10 min=0 in.busy=hold")), mustParse(t, service("queue.names=mail"), defaults...))
}

func TestFaultyDefaultsAreRefused(t *testing.T) {
	for pairs, want := range map[string]string{
		"max":                   "key=value",
		"max=":                  "empty",
		"enable=true":           "on each service",
		"cpu.otu=70":            `--default cpu.otu="70": unknown label; did you mean cpu.out?`,
		"colour=red":            "not a Waggle label",
		"min=5 max=2":           "above max",
		"max=2 autoscale.max=3": "also given",
		"cpu.in=80 cpu.out=70":  "below cpu.out",
		"cpu.base=host max=x":   "core\n--default max",
	} {
		if _, err := ParseDefaults(strings.Fields(pairs)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", pairs, err, want)
		}
	}
}

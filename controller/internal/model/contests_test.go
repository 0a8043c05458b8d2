package model

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/policy"
)

func TestTheOlderServiceKeepsAHostUntilItGoes(t *testing.T) {
	world := &Snapshot{Services: map[string]*Service{}}
	claim := func(name string, created int64, path string, hosts ...string) {
		world.Services[name] = &Service{
			Service: &swarm.Service{ID: name, Name: name, CreatedAt: time.Unix(created, 0)},
			Policy:  &policy.Policy{HTTP: &policy.HTTP{Hosts: hosts, Path: path}},
		}
	}
	claim("z-old", 1, "/", "a.test")
	claim("new", 2, "/", "a.test", "b.test")
	claim("api", 3, "/api", "a.test")
	world.markContested()
	for name, hosts := range map[string][]string{"z-old": {"a.test"}, "new": {"b.test"}, "api": {"a.test"}} {
		if got := world.Services[name].Hosts(); !slices.Equal(got, hosts) {
			t.Errorf("%s has %v", name, got)
		}
	}
	if problems := world.Services["new"].ContestProblems(); len(problems) != 1 || !strings.Contains(problems[0].Fix, "z-old") {
		t.Errorf("problems: %v", problems)
	}

	delete(world.Services, "z-old")
	world.markContested()
	if got := world.Services["new"].Hosts(); len(got) != 2 {
		t.Errorf("afterwards it has %v", got)
	}
}

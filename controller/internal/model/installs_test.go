package model

import (
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/policy"
)

func helper(name string, role swarm.Role, ips ...string) *Service {
	task := swarm.Task{NodeID: "n1", Phase: swarm.Running}
	for _, ip := range ips {
		task.Addresses = append(task.Addresses, swarm.Address{IP: netip.MustParseAddr(ip)})
	}
	return &Service{Service: &swarm.Service{Name: name, Role: role}, Tasks: []swarm.Task{task}}
}

// seenFrom publishes the services twice to a controller on one network, and gives its log.
func seenFrom(network string, services ...*Service) (*Snapshot, []observer.LoggedEntry) {
	core, log := observer.New(zap.WarnLevel)
	r := NewReconciler(nil, policy.Defaults{}, zap.New(core))
	r.networks = networks{netip.MustParsePrefix(network)}
	all := map[string]*Service{}
	for _, service := range services {
		all[service.Name] = service
	}
	r.publish(&Snapshot{Services: all})
	r.publish(&Snapshot{Services: all})
	return r.Snapshot(), log.All()
}

func TestEachInstallUsesItsOwnHelpersAndNamesTheOther(t *testing.T) {
	world, log := seenFrom("10.1.0.9/24",
		helper("ours_agent", swarm.Agent, "10.3.0.2", "10.1.0.2"),
		helper("theirs_agent", swarm.Agent, "10.2.0.2"),
		helper("theirs_restarter", swarm.Restarter, "10.2.0.3"))
	if got := world.Agents()["n1"].String(); got != "10.1.0.2" || len(world.Restarters()) > 0 {
		t.Errorf("it uses the agent at %s and the restarters %v", got, world.Restarters())
	}
	if err := world.OtherInstall(); err == nil || !strings.Contains(err.Error(), "(theirs_agent, theirs_restarter)") {
		t.Errorf("the warning is %v", err)
	}
	if len(log) != 1 {
		t.Errorf("it logged %v, want one warning", log)
	}
}

func TestAControllerOutsideTheOverlaysUsesTheAgentsThatThereAre(t *testing.T) {
	world, log := seenFrom("192.0.2.1/24", helper("waggle_agent", swarm.Agent, "10.1.0.2"))
	if len(world.Agents()) != 1 || world.OtherInstall() != nil || len(log) > 0 {
		t.Errorf("agents %v, warning %v, log %v", world.Agents(), world.OtherInstall(), log)
	}
}

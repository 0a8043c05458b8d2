package model

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/waggle/waggle/controller/internal/swarm"
)

// networks are those that this process has an address on.
type networks []netip.Prefix

func localNetworks() networks {
	addresses, _ := net.InterfaceAddrs() // without them, every service of Waggle's counts as ours
	var found networks
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			found = append(found, prefix)
		}
	}
	return found
}

func (n networks) reach(address swarm.Address) bool {
	return slices.ContainsFunc(n, func(prefix netip.Prefix) bool { return prefix.Contains(address.IP) })
}

// foreign gives the names of the services of other installs of Waggle: those with which we share no
// network. A controller that shares none with any install cannot tell, and takes all for its own.
func (n networks) foreign(services map[string]*Service) []string {
	apart, anyShared := map[string]bool{}, false
	for _, service := range services {
		if service.Role == "" || service.Role == swarm.Proxy {
			continue
		}
		for _, task := range service.Tasks {
			if slices.ContainsFunc(task.Addresses, n.reach) {
				anyShared = true
				delete(apart, service.Name)
				break
			}
			if len(task.Addresses) > 0 {
				apart[service.Name] = true
			}
		}
	}
	if !anyShared {
		return nil
	}
	return slices.Sorted(maps.Keys(apart))
}

// RoleOf is a service's part in this install of Waggle, or "" if it has none.
func (s *Snapshot) RoleOf(service *Service) swarm.Role {
	if service.Role == "" || slices.Contains(s.foreign, service.Name) {
		return ""
	}
	return service.Role
}

// OtherInstall is nil unless the Swarm has a second install of Waggle.
func (s *Snapshot) OtherInstall() error {
	if s == nil || len(s.foreign) == 0 {
		return nil
	}
	return fmt.Errorf("another install of Waggle runs on networks that this one has not joined (%s); "+
		"the two share one lease, so only one acts and answers; remove one of them", strings.Join(s.foreign, ", "))
}

// Agents gives the address of the agent on each node that has one. An agent
// counts before its first healthcheck has passed, since it answers by then.
func (s *Snapshot) Agents() map[string]netip.Addr { return s.byNode(swarm.Agent) }

// Restarters gives the same for the restarters.
func (s *Snapshot) Restarters() map[string]netip.Addr { return s.byNode(swarm.Restarter) }

func (s *Snapshot) byNode(role swarm.Role) map[string]netip.Addr {
	found := make(map[string]netip.Addr, len(s.Nodes))
	for _, service := range s.Services {
		if s.RoleOf(service) != role {
			continue
		}
		for _, task := range service.Tasks {
			_, taken := found[task.NodeID]
			if len(task.Addresses) > 0 && (task.Phase == swarm.Running || (!taken && task.ContainerID != "")) {
				shared := max(0, slices.IndexFunc(task.Addresses, s.networks.reach))
				found[task.NodeID] = task.Addresses[shared].IP
			}
		}
	}
	return found
}

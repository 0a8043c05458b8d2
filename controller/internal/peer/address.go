package peer

import (
	"net/netip"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/swarm"
)

// Address finds the controller on a node, given the address that it listens on.
// It is empty while the model does not know.
func Address(world *model.Snapshot, nodeID, listen string) string {
	bound, err := netip.ParseAddrPort(listen)
	if err != nil || world == nil {
		return ""
	}
	if !bound.Addr().IsUnspecified() {
		return listen
	}
	ip := taskAddress(world, nodeID)
	if !ip.IsValid() { // the controller is not a Swarm task
		if ip, err = netip.ParseAddr(world.Nodes[nodeID].Address); err != nil {
			return ""
		}
	}
	return netip.AddrPortFrom(ip, bound.Port()).String()
}

// taskAddress prefers the network that the agents are on, which no app joins.
func taskAddress(world *model.Snapshot, nodeID string) netip.Addr {
	private := map[string]bool{}
	var addresses []swarm.Address
	for _, service := range world.Services {
		if service.Role == "" {
			continue
		}
		for _, task := range service.Tasks {
			switch {
			case service.Role == swarm.Agent && len(task.Addresses) > 0:
				private[task.Addresses[0].NetworkID] = true
			case service.Role == swarm.Controller && task.NodeID == nodeID && (addresses == nil || task.ContainerID != ""):
				addresses = task.Addresses
			}
		}
	}
	var best netip.Addr
	for _, address := range addresses {
		if !best.IsValid() || private[address.NetworkID] {
			best = address.IP
		}
	}
	return best
}

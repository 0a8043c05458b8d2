// Package faults injects faults into a lab while services scale up and down, collects what Swarm and
// the controllers say happened, and checks that against the rules that Waggle must never break.
package faults

import (
	"math/rand/v2"
	"time"
)

// Kind is a way to disturb the Swarm.
type Kind string

// Faults of a controller strike the leader, and last until another leads.
const (
	KillController   Kind = "kill controller"
	StopController   Kind = "stop controller"
	FreezeController Kind = "freeze controller" // with a deploy meanwhile, so that it wakes with old specs
	FreezeAgents     Kind = "freeze agents"
	CrashNode        Kind = "crash node"
	CutNode          Kind = "cut node"
	RestartEngine    Kind = "restart engine"
	Deploy           Kind = "deploy"
)

func kinds() []Kind {
	return []Kind{KillController, StopController, FreezeController, FreezeAgents, CrashNode, CutNode, RestartEngine, Deploy}
}

// Fault is one step of a run.
type Fault struct {
	Kind Kind
	// Delay comes first, and shifts the fault against the lease's renewals and the load.
	Delay time.Duration
	// Offset picks the node, counting from the leader's.
	Offset int
	// Length is how long agents stay frozen, or a node stays down or cut off.
	Length time.Duration
}

// Plan deals out faults from shuffled rounds of every kind. The same seed gives the same plan.
func Plan(seed uint64, count int) []Fault {
	random := rand.New(rand.NewPCG(seed, 0))
	millis := func(least, most int) time.Duration {
		return time.Duration(least+random.IntN(most-least)) * time.Millisecond
	}
	var plan []Fault
	for all := kinds(); len(plan) < count; {
		for _, i := range random.Perm(len(all)) {
			// Half of a node's faults strike the leader's. Lengths fall on both sides of the lease's term.
			plan = append(plan, Fault{all[i], millis(0, 1000), max(0, random.IntN(4)-1), millis(4000, 12000)})
		}
	}
	return plan[:count]
}

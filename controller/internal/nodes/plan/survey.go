package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// survey finds the nodes that could go together, and starts the removal of one of ours that has been spare for long enough.
func (r *round) survey() {
	// Ours come first, and of those the emptiest. Tasks go to the other end, which is the last to be emptied.
	order := slices.Clone(r.hosts)
	slices.SortStableFunc(order, func(a, b *host) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.tasks), len(b.tasks)), cmp.Compare(b.Hostname, a.Hostname))
	})
	targets := slices.Clone(order)
	slices.Reverse(targets)
	staying, since := map[*pool]int{}, map[string]time.Time{}
	for _, p := range r.pools {
		staying[p] = r.machines(p, func(m *Machine) bool { return m.Phase == Ready })
	}
	rows := map[string]int{}
	for i, h := range r.hosts {
		rows[h.ID] = i
	}
	for _, h := range order {
		row := &r.Report.Nodes[rows[h.ID]]
		reason, why := r.judge(h, targets, staying)
		row.Reason, row.Why, row.CanGo = string(reason), strings.ToUpper(why[:1])+why[1:]+".", reason == Spare
		if h.Active && reason != Spare && reason != Removing {
			r.Report.Needed++
		}
		// A lost reading delays a removal, and is no sign that the node is needed.
		if began, was := r.spareSince[h.ID]; reason == Spare || (reason == Unmeasured && was) {
			since[h.ID] = cmp.Or(began, r.Now)
		}
		if reason == Spare && h.machine != nil {
			row.Why += r.removeIfDue(h, r.Now.Sub(since[h.ID]))
		}
	}
	r.spareSince = since
	slices.SortStableFunc(r.Report.Nodes, byName)
}

func rank(h *host) int {
	switch {
	case h.machine != nil:
		return 0
	case h.Manager:
		return 2
	default:
		return 1
	}
}

// tie gives what binds a node whatever the room elsewhere, as a reason and a clause.
func (r *round) tie(h *host) (Reason, string) {
	if h.Manager {
		return Manager, "it is a manager"
	}
	if value, set := h.Labels[KeepLabel]; set && !strings.EqualFold(value, "false") {
		return Protected, "it has the label " + KeepLabel
	}
	for _, t := range h.tasks {
		if s := t.Service; s.Stays != "" && !s.Global {
			return s.Stays, "it runs " + s.Name + ", which " + bond(s.Stays)
		}
	}
	return "", ""
}

func (r *round) judge(h *host, targets []*host, staying map[*pool]int) (Reason, string) {
	var p *pool
	if h.machine != nil {
		p = r.pools[h.machine.Pool]
	}
	switch reason, why := r.tie(h); {
	case p != nil && !h.machine.Settled() && !h.machine.coming() && h.machine.Phase != Reopening:
		return Removing, "it is being removed, and is " + string(h.machine.Phase)
	case reason == Manager:
		return reason, why
	case !h.Up:
		return Inactive, "it is down"
	case !h.open() || (p != nil && h.machine.Phase != Ready):
		return Inactive, "its availability is " + string(h.Availability)
	case reason != "":
		return reason, why
	case p != nil && staying[p] <= p.Min:
		return Min, fmt.Sprintf("pool %s has a min of %d", p.Name, p.Min)
	case !h.Measured && len(h.movable()) > 0:
		return Unmeasured, "what its tasks use is not known, since no agent answers there"
	}
	tasks := h.movable()
	if reason, why := evacuate(h, tasks, targets); reason != "" {
		return reason, why
	}
	staying[p]--
	if len(tasks) == 0 {
		return Spare, "it has no task of its own"
	}
	return Spare, "the other nodes have room for its " + plural(len(tasks), "task")
}

// evacuate moves a host's tasks in the model, or else changes nothing and says why.
func evacuate(h *host, tasks []*Task, targets []*host) (reason Reason, why string) {
	h.closed = true
	var takers []*host
	defer func() {
		if reason == "" {
			return
		}
		h.closed = false
		for _, taker := range takers {
			taker.takeBack()
		}
	}()
	slices.SortStableFunc(tasks, largestFirst)
	for _, t := range tasks {
		taker := first(targets, func(to *host) bool { return to.open() && to.bears(t) && to.takes(t.Service) })
		if taker == nil && slices.ContainsFunc(targets, func(to *host) bool { return to.open() && !to.Measured && to.takes(t.Service) }) {
			return Unmeasured, "the node that has room for " + t.Service.Name + " is not measured"
		} else if taker == nil {
			return NoRoom, "no other node has room for its task of " + t.Service.Name
		}
		taker.put(t)
		takers = append(takers, taker)
	}
	// Without room for one more, the least growth would wait for a new machine.
	roomy := func(to *host) bool {
		return to.open() && to.hasRoom(tasks[0].Service.Reserved) && tasks[0].Service.Admits(&to.Node.Node)
	}
	if len(tasks) > 0 && first(targets, roomy) == nil {
		return NoRoom, "its tasks would fit elsewhere, but leave no room for one more of " + tasks[0].Service.Name
	}
	return "", ""
}

// removeIfDue gives a sentence to follow the one on why the node is spare.
func (r *round) removeIfDue(h *host, spareFor time.Duration) string {
	m, p := h.machine, r.pools[h.machine.Pool]
	switch {
	case p.Pool.Fault != "":
		return ""
	case spareFor < p.Idle:
		return fmt.Sprintf(" It goes in %s, if that lasts.", (p.Idle - spareFor).Round(time.Second))
	case r.Held != "":
		return " It stays while " + r.Held + "."
	case p.DryRun:
		p.would = cmp.Or(p.would, "Would remove "+h.Hostname+", whose tasks fit elsewhere.")
		return " It would go, but for the dry run."
	case p.At.IsZero() || (p.Listing.Fault != "" && !p.Refusing):
		return " It stays while its provider fails."
	case r.removing() || len(r.State.Moves) > 0:
		return " It waits for its turn."
	}
	r.tell(p, Idle, 0, "Removing %s, since the other nodes have had room for its tasks for %s.", h.Hostname, spareFor.Round(time.Second))
	r.enter(m, Closing)
	return " It goes now."
}

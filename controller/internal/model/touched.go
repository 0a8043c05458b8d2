package model

import "slices"

// listAllShare is the part of all services from which one whole listing is cheaper than reading each.
const listAllShare = 0.1

// touched is what has asked for a look and not yet had one.
type touched struct {
	all        bool
	queue      []touch // oldest first, and each service once
	generation uint64
}

type touch struct {
	serviceID  string
	generation uint64
}

// add notes a service, or all for "", in a Swarm that has a known number of them. The limit grows
// with the Swarm, or the events that come during one long listing would always call for the next.
func (t *touched) add(serviceID string, known int) {
	t.generation++
	if serviceID == "" || len(t.queue) >= max(maxFilter, int(listAllShare*float64(known))) {
		t.all = true
	} else if !slices.ContainsFunc(t.queue, func(earlier touch) bool { return earlier.serviceID == serviceID }) {
		t.queue = append(t.queue, touch{serviceID, t.generation})
	}
}

// take gives the services for one pass, which are none if all were asked for, and the
// generation up to which that pass leaves nothing unread.
func (t *touched) take() (ids []string, generation uint64) {
	if t.all {
		t.all, t.queue = false, nil
	}
	for len(t.queue) > 0 && len(ids) < maxFilter {
		ids, t.queue = append(ids, t.queue[0].serviceID), t.queue[1:]
	}
	if len(t.queue) > 0 {
		return ids, t.queue[0].generation - 1
	}
	return ids, t.generation
}

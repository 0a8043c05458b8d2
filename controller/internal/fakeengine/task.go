package fakeengine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// NoRoom is Swarm's error on a task beyond a service's Room.
const NoRoom = "no suitable node (insufficient resources on 2 nodes)"

type task struct {
	id, container string
	service       *Service
	slot          int
	node          *node // nil while no node has room
	template      json.RawMessage
	runsAt        time.Time

	cpuNanos  float64
	countedAt time.Time
}

func (t *task) running(now time.Time) bool { return t.node != nil && !now.Before(t.runsAt) }

// converge makes the tasks follow the spec. The highest slots go first.
func (s *Service) converge() {
	s.count(time.Now())
	for i, t := range s.tasks {
		if !bytes.Equal(t.template, s.template) || (t.node == nil && s.fits(i)) {
			delete(s.engine.containers, t.container)
			s.tasks[i] = s.newTask(i)
		}
	}
	if s.global {
		s.resize(len(s.nodes))
	} else {
		s.resize(s.replicas)
	}
}

func (s *Service) resize(count int) {
	for len(s.tasks) < count {
		s.tasks = append(s.tasks, s.newTask(len(s.tasks)))
	}
	for _, t := range s.tasks[count:] {
		delete(s.engine.containers, t.container)
	}
	s.tasks = s.tasks[:count]
}

func (s *Service) fits(place int) bool { return s.room == 0 || place < s.room }

func (s *Service) newTask(place int) *task {
	e, now := s.engine, time.Now()
	t := &task{id: e.newID("task"), service: s, slot: place + 1, template: s.template, runsAt: now.Add(s.startDelay), countedAt: now}
	if s.fits(place) {
		t.node, t.container = s.nodes[(s.firstNode+place)%len(s.nodes)], fmt.Sprintf("%064x", e.serial)
		t.cpuNanos = bootNanos
		e.containers[t.container] = t
	}
	return t
}

// SetRoom changes how many tasks can be placed; zero means any number. Tasks
// that are placed stay. As in Swarm, there is no event.
func (s *Service) SetRoom(room int) {
	defer s.engine.lock()()
	s.room = room
	s.converge()
}

// TaskIDs lists the wanted tasks, by slot.
func (s *Service) TaskIDs() []string {
	defer s.engine.lock()()
	ids := make([]string, len(s.tasks))
	for i, t := range s.tasks {
		ids[i] = t.id
	}
	return ids
}

type taskJSON struct {
	ID, ServiceID string
	NodeID        string `json:",omitempty"`
	Slot          int
	Spec          json.RawMessage
	DesiredState  string
	Status        struct {
		Timestamp       time.Time
		State           string
		Err             string                       `json:",omitempty"`
		ContainerStatus struct{ ContainerID string } `json:",omitzero"`
	}
	NetworksAttachments []attachmentJSON `json:",omitempty"`
}

type attachmentJSON struct {
	Network   struct{ ID string }
	Addresses []string
}

func (t *task) json(now time.Time, version string) taskJSON {
	out := taskJSON{ID: t.id, ServiceID: t.service.ID, Slot: t.slot, Spec: atVersion(t.template, version), DesiredState: "running"}
	out.Status.Timestamp, out.Status.State, out.Status.Err = t.runsAt.Add(-t.service.startDelay), "pending", NoRoom
	if t.node == nil {
		return out
	}
	out.NodeID, out.Status.State, out.Status.Err = t.node.id(), "starting", ""
	out.Status.ContainerStatus.ContainerID = t.container
	if t.running(now) {
		out.Status.Timestamp, out.Status.State = t.runsAt, "running"
	}
	// A task has its node's address, which is one that can be reached.
	out.NetworksAttachments = []attachmentJSON{{struct{ ID string }{"overlay"}, []string{t.node.address.String() + "/8"}}}
	return out
}

func (e *Engine) listTasks(r request) (int, any) {
	services := e.services
	if r.filters.Contains("service") {
		services = map[string]*Service{}
	}
	for _, name := range r.filters.Get("service") {
		s := e.findService(name)
		if s == nil {
			return problem(http.StatusNotFound, "service %s not found", name)
		}
		services[s.ID] = s
	}
	tasks, now := []taskJSON{}, time.Now()
	for _, id := range slices.Sorted(maps.Keys(services)) {
		for _, t := range services[id].tasks {
			out := t.json(now, r.Version)
			if r.filters.ExactMatch("desired-state", out.DesiredState) && r.filters.ExactMatch("node", out.NodeID) {
				tasks = append(tasks, out)
			}
		}
	}
	return http.StatusOK, tasks
}

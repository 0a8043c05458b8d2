package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
)

const leaseConfig = "waggle-lease"

// observer listens to every manager, so that it misses nothing while one is away. Swarm's stamps
// tell which of their reports are of the same write.
type observer struct {
	lab   *lab.Lab
	nodes map[string]int // by Swarm's ID

	mu       sync.Mutex
	writes   map[lab.Event]bool
	specs    map[Spec]bool
	renewals map[Renewal]bool
}

func newObserver(l *lab.Lab) (*observer, error) {
	w := &observer{lab: l, nodes: map[string]int{}, writes: map[lab.Event]bool{}, specs: map[Spec]bool{}, renewals: map[Renewal]bool{}}
	for node := 1; node <= l.Managers; node++ {
		var info struct{ Swarm struct{ NodeID string } }
		if err := l.Get(node, "/info", &info); err != nil {
			return nil, fmt.Errorf("asking node %d for its ID: %w", node, err)
		}
		w.nodes[info.Swarm.NodeID] = node
	}
	_, err := w.readLease(1)
	return w, err
}

// listen reads each object that a manager reports as written. A read that fails is left to the others.
func (w *observer) listen(ctx context.Context, node int, since time.Time) {
	w.lab.Watch(ctx, node, since, func(event lab.Event) {
		switch {
		case event.Name == leaseConfig:
			_, _ = w.readLease(node)
		case event.Type == "service" && strings.HasPrefix(event.Name, stack+"_"):
			if event.From != event.To {
				note(w, w.writes, event)
			}
			_ = w.readSpec(node, event.Name)
		}
	})
}

func (w *observer) readLease(node int) (Renewal, error) {
	var config struct {
		UpdatedAt time.Time
		Spec      struct{ Labels map[string]string }
	}
	if err := w.lab.Get(node, "/configs/"+leaseConfig, &config); err != nil {
		return Renewal{}, fmt.Errorf("reading the lease on node %d: %w", node, err)
	}
	var holder struct{ ID, Node string }
	if err := json.Unmarshal([]byte(config.Spec.Labels["waggle.value"]), &holder); err != nil {
		return Renewal{}, fmt.Errorf("decoding the lease: %w", err)
	}
	renewal := Renewal{config.UpdatedAt, w.nodes[holder.Node], holder.ID}
	note(w, w.renewals, renewal)
	return renewal, nil
}

func (w *observer) readSpec(node int, service string) error {
	var got lab.Inspection
	if err := w.lab.Get(node, "/services/"+service, &got); err != nil {
		return fmt.Errorf("reading %s: %w", service, err)
	}
	var labels struct {
		Release int `json:"release,string"`
	}
	if err := json.Unmarshal(got.Spec["Labels"], &labels); err != nil {
		return fmt.Errorf("decoding the labels of %s: %w", service, err)
	}
	note(w, w.specs, Spec{service, got.UpdatedAt, labels.Release, got.Shape()})
	return nil
}

func note[T comparable](w *observer, set map[T]bool, fact T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	set[fact] = true
}

// report fills in Swarm's part of the evidence.
func (w *observer) report(e *Evidence) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e.Writes = slices.SortedFunc(maps.Keys(w.writes), func(a, b lab.Event) int { return a.At.Compare(b.At) })
	e.Specs = slices.SortedFunc(maps.Keys(w.specs), func(a, b Spec) int { return a.At.Compare(b.At) })
	e.Renewals = slices.SortedFunc(maps.Keys(w.renewals), func(a, b Renewal) int { return a.At.Compare(b.At) })
}

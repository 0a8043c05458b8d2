package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Event is Swarm's own word that a service or a config was written.
type Event struct {
	Type, Name string
	// At is the stamp that Swarm put on the object, so it is the same from every manager.
	At time.Time
	// From and To differ when a service's count changed.
	From, To int
	// Update is the state that a service's update went into, such as "completed".
	Update string
}

// Watch passes on a manager's events until the context ends. It rides out a restart of the engine,
// though not with the events that the engine missed.
func (l *Lab) Watch(ctx context.Context, node int, since time.Time, each func(Event)) {
	for filter := filtered("type", "service", "config"); ctx.Err() == nil; time.Sleep(pollEvery) {
		path := fmt.Sprintf("/events%s&since=%d.%09d", filter, since.Unix(), since.Nanosecond())
		// The stream only ever ends in an error, and the answer to each is to ask again.
		_ = l.read(ctx, node, path, func(stream *json.Decoder) error {
			for {
				event, err := nextEvent(stream)
				if err != nil {
					return err
				}
				since = event.At.Add(time.Nanosecond)
				each(event)
			}
		})
	}
}

func nextEvent(stream *json.Decoder) (Event, error) {
	var raw struct {
		Type     string
		TimeNano int64
		Actor    struct{ Attributes map[string]string }
	}
	err := stream.Decode(&raw)
	about := raw.Actor.Attributes
	from, _ := strconv.Atoi(about["replicas.old"]) // both are absent unless the count changed
	to, _ := strconv.Atoi(about["replicas.new"])
	return Event{raw.Type, about["name"], time.Unix(0, raw.TimeNano), from, to, about["updatestate.new"]}, err
}

// Record collects the service's events from now on, and returns a function that gives those so far.
// Unlike polling, it misses no count, however briefly it stood.
func (s *Service) Record() func() []Event {
	var (
		mu     sync.Mutex
		events []Event
	)
	go s.x.Lab.Watch(s.x.t.Context(), 1, time.Now(), func(event Event) {
		mu.Lock()
		defer mu.Unlock()
		if event.Type == "service" && event.Name == s.Name {
			events = append(events, event)
		}
	})
	return func() []Event {
		s.x.t.Helper()
		var got []Event
		latest := s.Inspect().UpdatedAt
		s.x.Until("the events to catch up", func() error {
			mu.Lock()
			defer mu.Unlock()
			got = slices.Clone(events)
			if len(got) == 0 || got[len(got)-1].At.Before(latest) {
				return fmt.Errorf("none of %v is from %s", got, latest)
			}
			return nil
		})
		return got
	}
}

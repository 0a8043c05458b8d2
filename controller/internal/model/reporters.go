package model

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/waggle/waggle/controller/internal/swarm"
)

// TakesReports says whether some policy may have a use for a service's reports.
func (s *Service) TakesReports() bool { return s.Policy != nil || s.Followed }

// ByID orders services.
func ByID(a, b *Service) int { return strings.Compare(a.ID, b.ID) }

// Task finds one of the Tasks, or gives nil.
func (s *Service) Task(id string) *swarm.Task { return taskIn(s.Tasks, id) }

func taskIn(sorted []swarm.Task, id string) *swarm.Task {
	if i, found := slices.BinarySearchFunc(sorted, id, func(t swarm.Task, id string) int { return strings.Compare(t.ID, id) }); found {
		return &sorted[i]
	}
	return nil
}

// Reporters gives a way to find the service that another's from label names:
// itself for "", else one of its stack, else one with that full name, else nil.
func (s *Snapshot) Reporters() func(of *Service, from string) *Service {
	byName := sync.OnceValue(func() map[string]*Service {
		all := make(map[string]*Service, len(s.Services))
		for _, service := range s.Services {
			all[strings.ToLower(service.Name)] = service
		}
		return all
	})
	return func(of *Service, from string) *Service {
		if from == "" {
			return of
		}
		return cmp.Or(byName()[strings.ToLower(of.Stack)+"_"+from], byName()[from])
	}
}

// markFollowed sets Followed on a snapshot that is not published yet.
func (s *Snapshot) markFollowed() {
	reporterOf, followed := s.Reporters(), map[string]bool{}
	for _, service := range s.Services {
		if service.Policy == nil {
			continue
		}
		for i := range service.Policy.Signals {
			if reporter := reporterOf(service, service.Policy.Signals[i].From); reporter != nil && reporter != service {
				followed[reporter.ID] = true
			}
		}
	}
	for id, service := range s.Services {
		if service.Followed != followed[id] {
			next := *service
			next.Followed = followed[id]
			s.Services[id] = &next
		}
	}
}

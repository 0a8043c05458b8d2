package model

import (
	"errors"
	"slices"
	"strings"

	"github.com/waggle/waggle/controller/internal/failure"
)

// Ready fails only until the first look at the Swarm. An outage of Docker or a
// lost quorum does not fail it: a restart would mend neither, and lose the model.
func (s *Snapshot) Ready() error {
	if s == nil || s.Services == nil {
		return errors.New("the Swarm has not been read yet")
	}
	return nil
}

// Find looks a service up by its name or its ID.
func (s *Snapshot) Find(name string) (*Service, error) {
	if service := s.Services[name]; service != nil {
		return service, nil
	}
	var alike []string
	for _, service := range s.Services {
		if strings.EqualFold(service.Name, name) { // Swarm allows no two that differ only in case
			return service, nil
		}
		if strings.HasSuffix(service.Name, "_"+name) {
			alike = append(alike, service.Name)
		}
	}
	slices.Sort(alike)
	if len(alike) > 0 {
		return nil, failure.New(failure.ErrNotFound, "no service is named %.100q; did you mean %s?", name, strings.Join(alike[:min(3, len(alike))], " or "))
	}
	return nil, failure.New(failure.ErrNotFound, "no service is named %.100q; `waggle status` lists them", name)
}

// ServiceName gives a service's name as Swarm spells it.
func (r *Reconciler) ServiceName(typed string) (string, error) {
	world := r.Snapshot()
	if err := world.Ready(); err != nil {
		return "", err
	}
	service, err := world.Find(typed)
	if err != nil {
		return "", err
	}
	return service.Name, nil
}

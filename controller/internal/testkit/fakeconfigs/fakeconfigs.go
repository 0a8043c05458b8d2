// Package fakeconfigs keeps Swarm configs in memory, for tests of the packages
// that store state in them. It uses no socket, so it works under testing/synctest.
package fakeconfigs

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/controller/internal/wait"
)

// Timeout is how long a Link waits for an answer, as the real client does.
const Timeout = 3 * time.Second

// ErrCut is what a call without an answer gives.
var ErrCut = errors.New("no answer")

// Store is the Raft store. Its zero value is empty.
type Store struct {
	mu      sync.Mutex
	index   uint64
	configs map[string]swarm.Config
}

// Set stores a config whatever was there, as an operator might.
func (s *Store) Set(name, kind, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(swarm.Config{Name: name, Kind: kind, Value: value})
}

func (s *Store) put(config swarm.Config) {
	if s.configs == nil {
		s.configs = map[string]swarm.Config{}
	}
	s.index++
	config.Version = s.index
	if config.ID == "" {
		config.ID = strconv.FormatUint(s.index, 10)
	}
	s.configs[config.Name] = config
}

// Get gives a config, or the zero one.
func (s *Store) Get(name string) swarm.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.configs[name]
}

// Remove deletes a config.
func (s *Store) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.configs, name)
}

// Fault is what is wrong with a Link.
type Fault struct {
	// Before and After are the delays of a request and of its reply. A request
	// that takes Timeout or more never arrives.
	Before, After time.Duration
	// Cut fails calls at once. LoseWrites applies writes and then fails them.
	Cut, LoseWrites bool
	// Patient waits out the delays, as the real client does once it knows that an Engine is slow.
	Patient bool
}

// Link is one controller's way to a Store.
type Link struct {
	store *Store
	mu    sync.Mutex
	fault Fault
}

// Link makes a sound Link.
func (s *Store) Link() *Link { return &Link{store: s} }

// Break sets the fault of later calls; the zero Fault mends the Link.
func (l *Link) Break(fault Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = fault
}

func (l *Link) call(ctx context.Context, writes bool, apply func(*Store) error) error {
	l.mu.Lock()
	fault := l.fault
	l.mu.Unlock()
	timeout := Timeout
	if fault.Patient {
		timeout += fault.Before + fault.After
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if fault.Cut || !wait.For(ctx, fault.Before) {
		return ErrCut
	}
	l.store.mu.Lock()
	err := apply(l.store)
	l.store.mu.Unlock()
	if !wait.For(ctx, fault.After) || (writes && fault.LoseWrites) {
		return ErrCut
	}
	return err
}

// Config reads a config by its name.
func (l *Link) Config(ctx context.Context, name string) (config swarm.Config, err error) {
	err = l.call(ctx, false, func(s *Store) error {
		config = s.configs[name]
		if config.ID == "" {
			return swarm.ErrNotFound
		}
		return nil
	})
	return config, err
}

// Configs lists the configs of one kind.
func (l *Link) Configs(ctx context.Context, kind string) (configs []swarm.Config, err error) {
	err = l.call(ctx, false, func(s *Store) error {
		for _, config := range s.configs {
			if config.Kind == kind {
				configs = append(configs, config)
			}
		}
		return nil
	})
	return configs, err
}

// PutConfig creates a config, or changes it under the version check.
func (l *Link) PutConfig(ctx context.Context, config swarm.Config) error {
	return l.call(ctx, true, func(s *Store) error {
		switch was := s.configs[config.Name]; {
		case config.ID != "" && config.ID != was.ID:
			return swarm.ErrNotFound
		case config.Version != was.Version:
			return swarm.ErrConflict
		}
		s.put(config)
		return nil
	})
}

// RemoveConfig removes a config by its name.
func (l *Link) RemoveConfig(ctx context.Context, name string) error {
	return l.call(ctx, true, func(s *Store) error {
		if s.configs[name].ID == "" {
			return swarm.ErrNotFound
		}
		delete(s.configs, name)
		return nil
	})
}

// Package ledger keeps what the leader knows about each service in Swarm
// configs, so that the next leader knows it too. Only the leader uses it.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/state"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/controller/internal/wait"
)

const (
	kind   = "state"
	prefix = "waggle-state-"
	format = 1

	retryEvery = 2 * time.Second
)

// Ledger holds one Record for each key, in memory and soon after in Swarm.
type Ledger struct {
	configs state.Configs
	log     *zap.Logger
	wake    wait.Signal

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	saving wait.Mutex // held over a write, so that an old value cannot land last
	// ahead is the config as it was read before any write needed it, or nil. It is guarded by saving.
	ahead *swarm.Config

	record  Record
	saved   Record
	doubted bool // a save got no clear answer, so anything may be stored
	removed bool
	// unreadable is set while the stored value is damaged or from a newer
	// version. It may hold something that we would lose, so it is never replaced.
	unreadable error
}

func (e *entry) settled() bool { return e.record == e.saved && !e.doubted && e.unreadable == nil }

// errUnreadable has been logged already, with its cause.
var errUnreadable = errors.New("its saved state cannot be read")

type value struct {
	Format int `json:"format"`
	Record
}

// Open reads all records.
func Open(ctx context.Context, configs state.Configs, log *zap.Logger) (*Ledger, error) {
	all, err := configs.Configs(ctx, kind)
	if err != nil {
		return nil, err
	}
	l := &Ledger{configs: configs, log: log, wake: wait.NewSignal(), entries: map[string]*entry{}}
	for _, config := range all {
		if key, ours := strings.CutPrefix(config.Name, prefix); ours {
			l.entries[key] = &entry{ahead: &config}
			l.load(l.entries[key], config)
		}
	}
	return l, nil
}

func decode(config swarm.Config) (Record, error) {
	return state.Decode[Record](config.Name, []byte(config.Value), format)
}

func (l *Ledger) load(e *entry, config swarm.Config) {
	record, err := decode(config)
	if err != nil && e.unreadable == nil {
		l.log.Error("state unreadable", zap.Error(err))
	}
	e.record, e.saved, e.unreadable = record, record, err
}

// Get returns a key's record, or why its stored form cannot be read.
func (l *Ledger) Get(key string) (Record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[key]; e != nil {
		return e.record, e.unreadable
	}
	return Record{}, nil
}

// Policies gives the Policy of each record that has one.
func (l *Ledger) Policies() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	policies := map[string]string{}
	for key, e := range l.entries {
		if e.record.Policy != "" {
			policies[key] = e.record.Policy
		}
	}
	return policies
}

// Change edits a record, unless it is unreadable. Run saves it shortly.
func (l *Ledger) Change(key string, edit func(*Record)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	if e == nil {
		e = &entry{}
		l.entries[key] = e
	}
	if e.unreadable == nil {
		edit(&e.record)
		e.removed = false
	}
	if e.record != e.saved {
		l.wake.Send()
	}
}

// Keep has Run remove the records whose keys are no longer wanted.
func (l *Ledger) Keep(wanted func(key string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, e := range l.entries {
		if !e.removed && !wanted(key) {
			e.removed = true
			l.wake.Send()
		}
	}
}

// Run saves changes until the context ends, and tries again after failures.
func (l *Ledger) Run(ctx context.Context) {
	for failing := false; ; {
		err := l.SaveAll(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			l.log.Warn("state not saved", zap.Error(err))
		}
		failing = err != nil
		if failing {
			wait.For(ctx, retryEvery)
		} else {
			l.readAhead(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		case <-time.After(retryEvery):
		}
	}
}

// SaveAll brings Swarm up to date with memory, and returns the first failure.
func (l *Ledger) SaveAll(ctx context.Context) error {
	var keys []string
	l.mu.Lock()
	for key, e := range l.entries {
		if e.removed || !e.settled() {
			keys = append(keys, key)
		}
	}
	l.mu.Unlock()
	var first error
	for _, key := range keys {
		if err := l.Save(ctx, key); first == nil && !errors.Is(err, errUnreadable) {
			first = err
		}
	}
	return first
}

// Save writes one record now. An unreadable one is read again instead, in case
// someone has mended or removed it.
func (l *Ledger) Save(ctx context.Context, key string) error {
	l.mu.Lock()
	e := l.entries[key]
	l.mu.Unlock()
	if e == nil {
		return nil
	}
	e.saving.Lock()
	defer e.saving.Unlock()
	l.mu.Lock()
	record, removed, settled := e.record, e.removed, e.settled()
	l.mu.Unlock()
	switch {
	case removed:
		return l.remove(ctx, key, e)
	case settled:
		return nil
	default:
		return l.write(ctx, key, e, record)
	}
}

// readAhead reads back what has been written, while no change waits. Swarm does not answer a write
// with the new version, and the next scaling should not have to wait for it.
func (l *Ledger) readAhead(ctx context.Context) {
	l.mu.Lock()
	entries := maps.Clone(l.entries)
	l.mu.Unlock()
	for key, e := range entries {
		if len(l.wake) > 0 {
			return
		}
		if !e.saving.TryLock() {
			continue
		}
		var err error
		if e.ahead == nil {
			e.ahead, err = l.read(ctx, key)
		}
		e.saving.Unlock()
		if err != nil {
			return // the next write reads for itself, and reports
		}
	}
}

func (l *Ledger) read(ctx context.Context, key string) (*swarm.Config, error) {
	config, err := l.configs.Config(ctx, prefix+key)
	if errors.Is(err, swarm.ErrNotFound) {
		return &swarm.Config{Name: prefix + key, Kind: kind, Value: encode(Record{})}, nil
	} else if err != nil {
		return nil, err
	}
	return &config, nil
}

func (l *Ledger) write(ctx context.Context, key string, e *entry, record Record) error {
	ahead := e.ahead
	e.ahead = nil
	l.mu.Lock()
	readable := e.unreadable == nil
	l.mu.Unlock()
	if ahead != nil && readable {
		err := l.replace(ctx, *ahead, e, record)
		if !errors.Is(err, swarm.ErrConflict) && !errors.Is(err, swarm.ErrNotFound) {
			return err
		}
	}
	config, err := l.read(ctx, key)
	if err != nil {
		return err
	}
	return l.replace(ctx, *config, e, record)
}

// replace writes a record in place of a config, under the version check.
func (l *Ledger) replace(ctx context.Context, config swarm.Config, e *entry, record Record) error {
	_, unreadable := decode(config)
	l.mu.Lock()
	reload := unreadable != nil || e.unreadable != nil
	if reload {
		l.load(e, config)
	}
	l.mu.Unlock()
	if reload {
		return errUnreadable
	}

	config.Value = encode(record)
	err := l.configs.PutConfig(ctx, config)
	l.mu.Lock()
	defer l.mu.Unlock()
	e.saved, e.doubted = record, err != nil
	return err
}

func (l *Ledger) remove(ctx context.Context, key string, e *entry) error {
	e.ahead = nil
	if err := l.configs.RemoveConfig(ctx, prefix+key); err != nil && !errors.Is(err, swarm.ErrNotFound) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	e.saved = (Record{})
	if e.removed {
		delete(l.entries, key)
	}
	return nil
}

func encode(record Record) string {
	text, _ := json.Marshal(value{format, record}) // numbers, strings and times of ours
	return string(text)
}

// Package lease picks the one controller that acts, through a Swarm config.
//
// No two clocks are ever compared. The holder counts its term from before it
// sent a renewal; the others count from after they saw that renewal, and for
// longer. So a term is over by the holder's own clock before another can begin.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/controller/internal/wait"
)

const (
	configName = "waggle-lease"
	format     = 1

	renewEvery = 2 * time.Second
	lookEvery  = time.Second
	term       = 6 * time.Second
	takeover   = 8 * time.Second
)

// Configs is the part of Swarm that a lease needs.
type Configs interface {
	Config(ctx context.Context, name string) (swarm.Config, error)
	PutConfig(ctx context.Context, config swarm.Config) error
}

// Holder says who has the lease. Its ID is empty when nobody has.
type Holder struct {
	ID   string `json:"id,omitempty"` // of one process
	Node string `json:"node,omitempty"`
	// Listen is the address on which it hears other controllers.
	Listen string `json:"listen,omitempty"`
}

// record is the stored form.
type record struct {
	Format int `json:"format"`
	Holder
}

// Lease competes for the lease on behalf of one controller.
type Lease struct {
	configs Configs
	log     *zap.Logger
	self    Holder

	until  atomic.Pointer[time.Time] // the end of our term
	holder atomic.Pointer[Holder]

	// The rest belongs to Run.
	seenVersion uint64
	seenAt      time.Time
	complaint   string
}

// New makes a Lease for the controller on the given node.
func New(configs Configs, nodeID string, log *zap.Logger) *Lease {
	l := &Lease{configs: configs, log: log, self: Holder{ID: rand.Text(), Node: nodeID}}
	l.until.Store(&time.Time{})
	l.holder.Store(&Holder{})
	return l
}

// Announce sets the address that other controllers are told. Call it before Run.
func (l *Lease) Announce(listen string) { l.self.Listen = listen }

// Other is the holder, if that is another controller.
func (l *Lease) Other() (Holder, bool) {
	holder := l.Holder()
	return holder, holder.ID != "" && holder.ID != l.self.ID
}

// Until is when our term ends unless it is renewed. It is past when we do not lead.
func (l *Lease) Until() time.Time { return *l.until.Load() }

// Held says whether our term is running at this instant.
func (l *Lease) Held() bool { return time.Now().Before(l.Until()) }

// Holder is whoever held the lease when we last looked.
func (l *Lease) Holder() Holder { return *l.holder.Load() }

// Run competes until the context ends. It calls lead for each term, with a
// context that ends with the term, and hands the lease over on the way out.
func (l *Lease) Run(ctx context.Context, lead func(context.Context)) error {
	for ctx.Err() == nil {
		if l.try(ctx) {
			l.serve(ctx, lead)
		} else {
			wait.For(ctx, lookEvery)
		}
	}
	l.release(context.WithoutCancel(ctx))
	return nil
}

// serve runs lead, and renews the lease, until the term or the context ends.
func (l *Lease) serve(ctx context.Context, lead func(context.Context)) {
	l.log.Info("leading", zap.String("node_id", l.self.Node))
	leading, stop := context.WithCancel(ctx)
	expiry := time.AfterFunc(time.Until(l.Until()), stop)
	var work sync.WaitGroup
	work.Go(func() { lead(leading) })

	for pause := renewEvery; ; {
		wait.For(leading, pause)
		if leading.Err() != nil || !l.Held() {
			break
		}
		if pause = lookEvery / 2; l.try(leading) {
			expiry.Reset(time.Until(l.Until()))
			pause = renewEvery
		}
	}
	expiry.Stop()
	stop()
	work.Wait()
	l.until.Store(&time.Time{})
	if ctx.Err() == nil {
		l.log.Warn("no longer leading", zap.String("why", "the lease could not be renewed in time"))
	}
}

// try takes or renews the lease if it may, and says whether it did.
func (l *Lease) try(ctx context.Context) bool {
	config, free, err := l.look(ctx)
	if err == nil && free {
		end := time.Now().Add(term)
		if err = l.put(ctx, config, l.self); err == nil {
			l.until.Store(&end)
			l.holder.Store(&l.self)
		}
	}
	switch {
	case err == nil:
		l.complaint = ""
	case ctx.Err() == nil && !errors.Is(err, swarm.ErrConflict):
		l.complain("lease unavailable", err)
	}
	return err == nil && free && l.Held()
}

// look reads the lease, and says whether it is ours to write.
func (l *Lease) look(ctx context.Context) (config swarm.Config, free bool, err error) {
	config, err = l.configs.Config(ctx, configName)
	absent := errors.Is(err, swarm.ErrNotFound)
	if err != nil && !absent {
		return config, false, err
	}
	if config.Version != l.seenVersion {
		l.seenVersion, l.seenAt = config.Version, time.Now()
	}
	expired := time.Since(l.seenAt) >= takeover
	if absent {
		// If someone removed it, its holder may still be within a term.
		return swarm.Config{Name: configName, Kind: "lease"}, expired || l.Held(), nil
	}

	var stored record
	damaged := json.Unmarshal([]byte(config.Value), &stored) != nil || stored.Format < 1
	if stored.ID != l.self.ID {
		l.until.Store(&time.Time{})
	}
	switch {
	case stored.Format > format:
		return config, false, fmt.Errorf("config %s is from a newer Waggle; upgrade, or remove it with `docker config rm %[1]s`", configName)
	case damaged && expired:
		l.log.Warn("replacing a damaged lease", zap.String("config", configName))
	case !damaged:
		l.holder.Store(&stored.Holder)
	}
	return config, expired || (!damaged && (stored.ID == "" || stored.ID == l.self.ID)), nil
}

// put writes the holder. Every write raises the config's version, which is how
// the others see a renewal.
func (l *Lease) put(ctx context.Context, config swarm.Config, holder Holder) error {
	value, err := json.Marshal(record{format, holder})
	if err != nil {
		return fmt.Errorf("encode the lease: %w", err)
	}
	config.Value = string(value)
	l.seenVersion = math.MaxUint64 // whatever the next look finds is news
	return l.configs.PutConfig(ctx, config)
}

func (l *Lease) release(ctx context.Context) {
	if l.Holder().ID != l.self.ID {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	// A renewal that was cut short may still land, and cost us one version check.
	for {
		config, _, err := l.look(ctx)
		if err == nil && l.Holder().ID == l.self.ID {
			err = l.put(ctx, config, Holder{})
		}
		if !errors.Is(err, swarm.ErrConflict) {
			if err != nil {
				l.complain("lease not handed over", err)
			}
			return
		}
	}
}

func (l *Lease) complain(message string, err error) {
	if l.complaint != err.Error() {
		l.complaint = err.Error()
		l.log.Warn(message, zap.Error(err))
	}
}

// Package keys holds the one secret that the controllers of a Swarm share, and
// derives from it the tokens and signatures that they check.
package keys

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/state"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/controller/internal/wait"
)

const (
	configName = "waggle-key"
	format     = 1
	keyBytes   = 32

	// Removing the config makes a new key, which all controllers have this soon.
	lookEvery  = 10 * time.Second
	retryEvery = time.Second
)

// Key is the shared secret. It prints as a placeholder.
type Key []byte

func (Key) String() string { return "[key]" }

// Sign gives a signature of the parts. No other purpose or parts give the same.
func (k Key) Sign(purpose string, parts ...string) string {
	mac := hmac.New(sha256.New, k)
	for _, part := range append([]string{purpose}, parts...) {
		_, _ = fmt.Fprintf(mac, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(mac.Sum(nil)[:20])
}

// Token is the API token for a Swarm whose operator has set none.
func (k Key) Token() string { return k.Sign("api") }

// ReportToken lets its holder report for the service of that name, and do nothing else.
func (k Key) ReportToken(service string) string { return k.Sign("report", service) }

// Same compares two secrets in a time that says nothing about either.
func Same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}

type record struct {
	Format int `json:"format"`
	Key    Key `json:"key"`
}

// Read gives the Swarm's key, or swarm.ErrNotFound before any controller has run.
func Read(ctx context.Context, configs state.Configs) (Key, error) {
	config, err := configs.Config(ctx, configName)
	if err != nil {
		return nil, err
	}
	value, err := state.Decode[record](configName, config.Data, format)
	if err == nil && len(value.Key) < keyBytes {
		return nil, state.Damaged(configName)
	}
	return value.Key, err
}

func readOrMake(ctx context.Context, configs state.Configs) (Key, error) {
	key, err := Read(ctx, configs)
	if !errors.Is(err, swarm.ErrNotFound) {
		return key, err
	}
	key = make(Key, keyBytes)
	_, _ = rand.Read(key)                        // it never fails
	data, _ := json.Marshal(record{format, key}) // a number and bytes
	err = configs.PutConfig(ctx, swarm.Config{Name: configName, Kind: "key", Data: data})
	if errors.Is(err, swarm.ErrConflict) {
		return Read(ctx, configs)
	}
	return key, err
}

// Cache keeps the key at hand.
type Cache struct {
	configs state.Configs
	log     *zap.Logger
	state   atomic.Pointer[cached]
}

type cached struct {
	key Key
	err error
}

// NewCache makes a Cache that has no key until it runs.
func NewCache(configs state.Configs, log *zap.Logger) *Cache {
	c := &Cache{configs: configs, log: log}
	c.state.Store(&cached{err: errors.New("the Swarm's key has not been read yet")})
	return c
}

// Key gives the key, or why there is none.
func (c *Cache) Key() (Key, error) {
	state := c.state.Load()
	return state.key, state.err
}

// Run follows the stored key, and makes one if there is none. The last key
// stays in use while Docker does not answer.
func (c *Cache) Run(ctx context.Context) error {
	for pause := time.Duration(0); wait.For(ctx, pause); {
		key, err := readOrMake(ctx, c.configs)
		pause = retryEvery
		if _, was := c.Key(); err == nil {
			c.state.Store(&cached{key: key})
			pause = lookEvery
		} else if errors.Is(err, state.ErrUnreadable) && !errors.Is(was, state.ErrUnreadable) {
			c.state.Store(&cached{err: err})
			c.log.Error("state unreadable", zap.Error(err))
		}
	}
	return nil
}

package nodes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"

	"github.com/waggle/waggle/controller/internal/nodes/plan"
	"github.com/waggle/waggle/controller/internal/state"
	"github.com/waggle/waggle/controller/internal/swarm"
)

const (
	configName = "waggle-nodes"
	format     = 1
)

type record struct {
	Format int `json:"format"`
	plan.State
}

// stored is the state as it was read, with the version that a change must be made under.
type stored struct {
	plan.State
	config swarm.Config
}

func load(ctx context.Context, configs state.Configs) (stored, error) {
	config, err := configs.Config(ctx, configName)
	if errors.Is(err, swarm.ErrNotFound) {
		// A new tag keeps the names of machines apart from those of a state that was removed.
		return stored{plan.State{Tag: strings.ToLower(rand.Text()[:4])}, swarm.Config{Name: configName, Kind: "nodes"}}, nil
	} else if err != nil {
		return stored{}, err
	}
	value, err := state.Decode[record](configName, []byte(config.Value), format)
	return stored{value.State, config}, err
}

// save writes nothing if nothing has changed.
func (s stored) save(ctx context.Context, configs state.Configs, next plan.State) error {
	value, _ := json.Marshal(record{format, next}) // numbers, strings and times of ours
	if string(value) == s.config.Value || (s.config.ID == "" && len(next.Machines) == 0) {
		return nil
	}
	s.config.Value = string(value)
	return configs.PutConfig(ctx, s.config)
}

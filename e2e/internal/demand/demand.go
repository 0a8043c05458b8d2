// Package demand is how a test steers the workload program. The lab's nodes share a file system, so
// the test and a service's replicas meet in a folder: the test writes the demand there, and each
// replica keeps a file fresh so that all can count how many share it.
package demand

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Mount is where a replica sees the folder.
const Mount = "/demand"

const (
	file = "demand.json"
	// A replica that has been silent for this long was killed.
	silence = 3 * time.Second
)

// Demand is what a service should use: percent of one task's CPU limit, or MiB of memory.
type Demand struct {
	Total float64 // shared among the replicas, so more replicas help
	Each  float64 // used by every replica, so more replicas do not help

	// Burst is added to Each until BurstEnd. The replica ends it, so a slow test cannot stretch it.
	Burst    float64
	BurstEnd time.Time
}

// Write replaces the demand in dir, atomically.
func Write(dir string, d Demand) error {
	data, err := json.Marshal(d)
	if err != nil {
		return fmt.Errorf("encoding the demand: %w", err)
	}
	next := filepath.Join(dir, "next")
	if err := os.WriteFile(next, data, 0o644); err != nil {
		return fmt.Errorf("writing the demand: %w", err)
	}
	return os.Rename(next, filepath.Join(dir, file))
}

// Replica is one reader of the demand in Dir.
type Replica struct{ Dir, Name string }

// Share announces the replica and returns its part of the demand.
func (r Replica) Share(now time.Time) (float64, error) {
	if err := os.Chtimes(r.path(), now, now); err != nil {
		return 0, fmt.Errorf("announcing the replica: %w", err)
	}
	data, err := os.ReadFile(filepath.Join(r.Dir, file))
	if err != nil {
		return 0, fmt.Errorf("reading the demand: %w", err)
	}
	var d Demand
	if err := json.Unmarshal(data, &d); err != nil {
		return 0, fmt.Errorf("decoding the demand: %w", err)
	}
	share := d.Each
	if d.Total > 0 {
		share += d.Total / float64(r.count(now))
	}
	if now.Before(d.BurstEnd) {
		share += d.Burst
	}
	return share, nil
}

// Join takes a part of the total. It comes before Share.
func (r Replica) Join() error { return os.WriteFile(r.path(), nil, 0o644) }

// Leave hands the replica's part back to the others.
func (r Replica) Leave() error { return os.Remove(r.path()) }

func (r Replica) path() string { return filepath.Join(r.Dir, r.Name+".replica") }

func (r Replica) count(now time.Time) int {
	paths, _ := filepath.Glob(filepath.Join(r.Dir, "*.replica")) // fails only on a bad pattern
	live := 0
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && now.Sub(info.ModTime()) < silence {
			live++
		}
	}
	return max(live, 1)
}

// Phase is what the load generator prints, as one JSON line, for each rate that it was given.
type Phase struct {
	Start     time.Time
	Sent, Bad int
}

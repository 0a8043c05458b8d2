package swarm

import (
	"testing"

	"github.com/docker/docker/api/types/container"
)

func TestStatsLeaveOutFileCacheButNotSharedMemory(t *testing.T) {
	for name, stats := range map[string]map[string]uint64{
		"v1": {"total_cache": 500, "total_inactive_file": 100, "total_active_file": 200, "inactive_file": 10, "active_file": 20},
		"v2": {"file": 500, "shmem": 200, "inactive_file": 100, "active_file": 200},
	} {
		if got := withoutCache(container.MemoryStats{Usage: 1000, Stats: stats}); got != 700 {
			t.Errorf("%s: got %d bytes, want 700", name, got)
		}
	}
}

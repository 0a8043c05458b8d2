package agent

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// A counter is a number in a cgroup file: the whole file, or the line that
// starts with key.
type counter struct {
	file, key string
}

// fileNames is all that differs between the cgroup versions.
type fileNames struct {
	cpu, memory, inactive counter
	cpuUnit               uint64 // nanoseconds
}

func v1Files() fileNames {
	return fileNames{
		cpu: counter{file: "cpuacct.usage"}, cpuUnit: 1,
		memory:   counter{file: "memory.usage_in_bytes"},
		inactive: counter{"memory.stat", "total_inactive_file "},
	}
}

func v2Files() fileNames {
	return fileNames{
		cpu: counter{"cpu.stat", "usage_usec "}, cpuUnit: 1000,
		memory:   counter{file: "memory.current"},
		inactive: counter{"memory.stat", "inactive_file "},
	}
}

// A cgroup is where one container's counters are.
type cgroup struct {
	cpuDir, memoryDir string
	files             fileNames
}

func (g cgroup) read(now func() time.Duration) (Counters, error) {
	cpu, err := g.files.cpu.read(g.cpuDir)
	if err != nil {
		return Counters{}, err
	}
	at := now() // next to the CPU read, whose rate depends on it
	memory, err := g.files.memory.read(g.memoryDir)
	if err != nil {
		return Counters{}, err
	}
	inactive, err := g.files.inactive.read(g.memoryDir)
	if err != nil {
		return Counters{}, err
	}
	// The two files are read at different moments. Where they cross, the usage
	// stands, as it does in docker stats.
	if inactive < memory {
		memory -= inactive
	}
	return Counters{CPUNanos: cpu * g.files.cpuUnit, MemoryBytes: memory, At: at}, nil
}

func (c counter) read(dir string) (uint64, error) {
	data, err := os.ReadFile(filepath.Join(dir, c.file)) //nolint:gosec // dir comes from the walk, never from a request
	if err != nil {
		return 0, err
	}
	for line := range bytes.Lines(data) {
		if number, ok := bytes.CutPrefix(line, []byte(c.key)); ok {
			return strconv.ParseUint(string(bytes.TrimSpace(number)), 10, 64)
		}
	}
	return 0, fmt.Errorf("%s has no line %q", c.file, c.key)
}

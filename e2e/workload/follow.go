package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/waggle/waggle/e2e/internal/demand"
)

// follow calls apply with this replica's share of the demand, once a period.
func follow(ctx context.Context, period time.Duration, apply func(share float64) error) error {
	name, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("naming the replica: %w", err)
	}
	replica := demand.Replica{Dir: demand.Mount, Name: name}
	if err := replica.Join(); err != nil {
		return err
	}
	for tick := time.Tick(period); ctx.Err() == nil; <-tick {
		share, err := replica.Share(time.Now())
		if err != nil {
			return err
		}
		if err := apply(share); err != nil {
			return err
		}
	}
	return replica.Leave()
}

// useCPU steers by the process's own CPU clock, so its overhead is part of the demand, not on top.
func useCPU(ctx context.Context, limit string) error {
	cores, err := strconv.ParseFloat(limit, 64)
	if err != nil {
		return fmt.Errorf("reading the CPU limit: %w", err)
	}
	// Waking up costs a noticeable share of so small a limit, and more with a second thread.
	runtime.GOMAXPROCS(1)
	const period = 100 * time.Millisecond
	last, goal := time.Now(), cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)
	return follow(ctx, period, func(percent float64) error {
		// Time lost to a stall is not made up, nor is overhead saved up: either would bend a later reading.
		now := time.Now()
		elapsed := min(now.Sub(last), 2*period)
		last = now
		goal = max(goal, cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)-2*time.Millisecond)
		goal += time.Duration(float64(elapsed) * cores * min(percent, 100) / 100)
		spinUntil(unix.CLOCK_PROCESS_CPUTIME_ID, goal)
		return nil
	})
}

// holdMemory maps its pages itself, so that a lower demand frees them at once.
func holdMemory(ctx context.Context) error {
	var held [][]byte
	return follow(ctx, 250*time.Millisecond, func(mebibytes float64) error {
		for len(held) < int(mebibytes) {
			block, err := unix.Mmap(-1, 0, 1<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
			if err != nil {
				return fmt.Errorf("taking memory: %w", err)
			}
			clear(block) // a page counts only once it is written
			held = append(held, block)
		}
		for ; len(held) > int(mebibytes); held = held[:len(held)-1] {
			if err := unix.Munmap(held[len(held)-1]); err != nil {
				return fmt.Errorf("freeing memory: %w", err)
			}
		}
		return nil
	})
}

func cpuTime(clock int32) time.Duration {
	var ts unix.Timespec
	if err := unix.ClockGettime(clock, &ts); err != nil {
		panic(err) // only an unknown clock fails
	}
	return time.Duration(ts.Nano())
}

func spinUntil(clock int32, goal time.Duration) {
	for cpuTime(clock) < goal {
		continue
	}
}

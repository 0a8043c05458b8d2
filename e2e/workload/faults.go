package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/waggle/waggle/e2e/internal/wait"
)

// crashAfter runs another workload, and fails when the time is up.
func crashAfter(ctx context.Context, after string, args []string) error {
	life, err := time.ParseDuration(after)
	if err != nil {
		return fmt.Errorf("reading the time to live: %w", err)
	}
	alive, cancel := context.WithTimeout(ctx, life)
	defer cancel()
	if err := run(alive, args); err != nil || ctx.Err() != nil {
		return err
	}
	return errors.New("crashed, as asked")
}

// healthyUnless is a healthcheck that never passes in one slot.
func healthyUnless(slot string) error {
	if os.Getenv("SLOT") == slot {
		return errors.New("unhealthy, as asked")
	}
	return nil
}

// reread keeps a file of 50 MiB in the kernel's cache, and on its active list.
func reread(ctx context.Context) error {
	file, err := os.Create("/reread")
	if err != nil {
		return err
	}
	defer file.Close()
	const size = 50 << 20
	if err := file.Truncate(size); err != nil {
		return err
	}
	for ; ctx.Err() == nil; wait.For(ctx, time.Second) {
		if _, err := io.Copy(io.Discard, io.NewSectionReader(file, 0, size)); err != nil {
			return err
		}
	}
	return nil
}

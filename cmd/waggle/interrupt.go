package main

import (
	"context"
	"errors"

	"github.com/alecthomas/kong"
)

var errInterrupted = errors.New("interrupted")

// cleansUp is part of each command that has work to do after Ctrl-C. All others end at once,
// whether they wait for input or for a library that takes no context.
type cleansUp struct{}

func (cleansUp) needsTimeToStop() {}

func run(ctx context.Context, command *kong.Context) error {
	if _, waits := command.Selected().Target.Addr().Interface().(interface{ needsTimeToStop() }); waits {
		return command.Run()
	}
	return unlessInterrupted(ctx, func() error { return command.Run() })
}

// unlessInterrupted leaves the work running when the context ends, for the end of the process to stop.
func unlessInterrupted(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errInterrupted
	}
}

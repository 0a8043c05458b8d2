package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waggle/waggle/cmd/waggle/internal/rollout"
	"github.com/waggle/waggle/pkg/api"
)

type replicasCommand struct {
	Stack       string   `arg:"" help:"The stack's name."`
	ComposeFile []string `short:"c" required:"" env:"-" placeholder:"FILE" help:"The stack file to be deployed, or - for standard input. It may be repeated."`
	callFlags
}

func (r *replicasCommand) Run(ctx context.Context, c console) error {
	stack := strings.TrimSpace(r.Stack)
	if stack == "" {
		return usageError{errors.New("the stack's name is empty")}
	}
	file, err := readStackFiles(r.ComposeFile, c.in)
	if err != nil {
		return err
	}
	return ask(ctx, c, r.callFlags, func(client *api.Client) (rollout.Counts, error) {
		status, err := client.Status(ctx)
		if err != nil {
			return rollout.Counts{}, err
		}
		counts := keepCounts(file, stack, status)
		if len(counts.Services) == 0 { // no failure: a stack's first deploy runs the same pipeline
			c.tell(fmt.Sprintf("no service of this file is scaled in stack %q, so there is no count to keep", stack))
		}
		return counts, nil
	}, printCounts)
}

func keepCounts(file stackFile, stack string, status api.Status) rollout.Counts {
	counts := rollout.Counts{Version: file.Version, Services: map[string]rollout.Count{}}
	for fullName, count := range presentCounts(stack, status) {
		name := strings.TrimPrefix(fullName, stack+"_")
		if service, ok := file.Services[name]; ok && name != fullName && service.takesCount() {
			counts.Set(name, count)
		}
	}
	return counts
}

// presentCounts has the services of a stack whose counts are Waggle's business, by their full names.
func presentCounts(stack string, status api.Status) map[string]int {
	counts := map[string]int{}
	// The deploy that mends a label should not cost the service its count.
	for _, service := range status.LabelProblems {
		if service.Stack == stack && len(service.Problems) > 0 && service.Wanted != nil {
			counts[service.Service] = *service.Wanted
		}
	}
	for _, service := range status.Services {
		if service.DryRun {
			delete(counts, service.Name)
		} else if service.Stack == stack {
			counts[service.Name] = service.Needed
		}
	}
	return counts
}

// printCounts quotes every name, since YAML reads some, such as no and 1.0, as other things.
func printCounts(p *page, counts rollout.Counts) {
	if counts.Version != nil {
		p.line("version: %q", *counts.Version)
	}
	if len(counts.Services) == 0 {
		p.line("services: {}")
		return
	}
	p.line("services:")
	for _, name := range slices.Sorted(maps.Keys(counts.Services)) {
		p.line("  %q:", name)
		p.line("    deploy:")
		p.line("      replicas: %d", counts.Services[name].Deploy.Replicas)
	}
}

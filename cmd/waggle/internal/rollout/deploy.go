// Package rollout runs `docker stack deploy` so that no count drops.
package rollout

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/waggle/waggle/cmd/waggle/internal/docker"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/decision"
)

const (
	mostTries     = 10
	deployTimeout = 15 * time.Minute
	// A hold outlasts a few lost renewals, and soon lapses if this process is killed.
	holdSeconds = 15
	renewEvery  = 2 * time.Second
)

// Job is one deploy.
type Job struct {
	Docker docker.CLI
	// Waggle is nil where no controller runs.
	Waggle *api.Client

	Stack string
	Flags []string
	// Files are paths that can be read again. Stdin is the text of "-".
	Files []string
	Stdin string
	// Version is that of the files, which Docker wants in each of them.
	Version *string
	// Scaled has the full names of the services whose counts the files leave to Waggle.
	Scaled []string

	// Scratch is a private folder.
	Scratch  string
	Out, Err io.Writer
	Tell     func(message string)
}

var errRace = errors.New("someone else kept changing the stack's services, and some may not be updated; deploy again")

// Deploy returns when Swarm has taken every spec.
func (j *Job) Deploy(ctx context.Context) error {
	if j.Waggle != nil {
		release, err := j.hold(ctx)
		defer release()
		if err != nil {
			return fmt.Errorf("nothing was deployed, since Waggle did not make way: %w", err)
		}
	}
	flags := j.Flags
	// Newer clients remark on a deploy that has no --detach, and older ones refuse it.
	if help, _ := j.Docker.Output(ctx, "stack", "deploy", "--help"); strings.Contains(help, "--detach") {
		flags = append(slices.Clone(flags), "--detach=true")
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := j.try(ctx, flags)
		if !errors.Is(err, errRace) {
			return struct{}{}, backoff.Permanent(err)
		}
		return struct{}{}, err
	},
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 1.5, MaxInterval: 2 * time.Second}),
		backoff.WithMaxTries(mostTries),
		backoff.WithNotify(func(error, time.Duration) { j.Tell("another write came in between, so the deploy is repeated") }))
	if ctx.Err() != nil {
		return errors.New("interrupted, so some services may not be updated; deploy again")
	}
	return err
}

// hold keeps Waggle's writes off the stack until release is called. No pause is touched.
func (j *Job) hold(ctx context.Context) (release func(), err error) {
	request := api.HoldRequest{Stack: j.Stack, ID: rand.Text(), Seconds: holdSeconds}
	_, err = j.Waggle.Hold(ctx, request)
	renewing, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for pause(renewing, renewEvery) {
			_, _ = j.Waggle.Hold(renewing, request) // without it a scaling may win a race, and the deploy is repeated
		}
	}()
	return func() {
		stop()
		<-stopped
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		request.Seconds = 0
		_, _ = j.Waggle.Hold(ctx, request) // or else it lapses
	}, err
}

func (j *Job) try(ctx context.Context, flags []string) error {
	counts, err := j.counts(ctx)
	if err != nil {
		return err
	}
	override, err := j.writeCounts(counts)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"stack", "deploy"}, flags)
	for _, file := range append(slices.Clone(j.Files), override) {
		args = append(args, "--compose-file", file)
	}
	ctx, cancel := context.WithTimeout(ctx, deployTimeout)
	defer cancel()
	var complaint bytes.Buffer
	cmd := j.Docker.Command(ctx, append(args, j.Stack)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(j.Stdin), j.Out, io.MultiWriter(j.Err, &complaint)
	switch err := cmd.Run(); {
	case err == nil:
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			j.Tell(fmt.Sprintf("kept %s at %d", name, counts[name]))
		}
		return nil
	case strings.Contains(complaint.String(), "update out of sequence"):
		return errRace
	default:
		return fmt.Errorf("docker stack deploy failed: %w", err)
	}
}

// counts gives those to keep, by full name. A 0 is kept only if Waggle would wake the service from it.
func (j *Job) counts(ctx context.Context) (map[string]int, error) {
	owed, wakes := map[string]int{}, map[string]bool{}
	if j.Waggle != nil {
		status, err := j.Waggle.Status(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the counts: %w", err)
		}
		for _, s := range status.Services {
			if s.Needed > s.Wanted {
				owed[s.Name] = s.Needed
			}
			wakes[s.Name] = !s.DryRun && s.Decision.Reason != string(decision.Stopped)
		}
	}
	services, err := j.Docker.Services(ctx, j.Stack)
	counts := map[string]int{}
	for _, s := range services {
		count := max(s.Wanted, owed[s.Name])
		if s.Replicated && slices.Contains(j.Scaled, s.Name) && (count > 0 || wakes[s.Name]) {
			counts[s.Name] = count
		}
	}
	return counts, err
}

func (j *Job) writeCounts(counts map[string]int) (string, error) {
	file := Counts{Version: j.Version, Services: map[string]Count{}}
	for name, count := range counts {
		file.Set(strings.TrimPrefix(name, j.Stack+"_"), count)
	}
	text, _ := json.Marshal(file) // names and numbers; JSON is YAML too
	path := filepath.Join(j.Scratch, "counts.yml")
	return path, os.WriteFile(path, text, 0o600)
}

// Counts is a stack file that sets counts and nothing else.
type Counts struct {
	Version  *string          `json:"version,omitempty"`
	Services map[string]Count `json:"services"`
}

// Count is one service of Counts.
type Count struct {
	Deploy struct {
		Replicas int `json:"replicas"`
	} `json:"deploy"`
}

// Set takes a service's name as a file has it, without the stack's.
func (c Counts) Set(name string, replicas int) {
	var count Count
	count.Deploy.Replicas = replicas
	c.Services[name] = count
}

// pause says whether the context has outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

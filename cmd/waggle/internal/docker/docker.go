// Package docker reaches a Swarm by way of the docker command, and so wherever that does: through a socket,
// SSH, TLS or a context.
package docker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// callTimeout leaves time to confirm an SSH key.
const callTimeout = 45 * time.Second

// CLI runs the docker command.
type CLI struct {
	// Flags go before the subcommand, as --context does.
	Flags []string
}

// Command prepares a call. The end of the context interrupts it, as Ctrl-C would.
func (c CLI) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "docker", slices.Concat(c.Flags, args)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// Output gives what a short call prints. Its error is what docker said.
func (c CLI) Output(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var complaint bytes.Buffer
	cmd := c.Command(ctx, args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	switch {
	case err == nil || errors.Is(err, exec.ErrNotFound):
		return strings.TrimSpace(string(out)), err
	case ctx.Err() != nil:
		return "", errors.New("docker " + args[0] + " got no answer in time")
	default:
		return "", errors.New(strings.TrimRight(cmp.Or(strings.TrimSpace(complaint.String()), err.Error()), ".?"))
	}
}

// rows gives a listing, with a cell for each field of the template.
func (c CLI) rows(ctx context.Context, fields []string, args ...string) ([][]string, error) {
	// The last mark keeps empty cells at the end from being trimmed away.
	out, err := c.Output(ctx, append(args, "--format", strings.Join(fields, "\x1f")+"\x1f.")...)
	var rows [][]string
	for line := range strings.Lines(out) {
		if cells := strings.Split(line, "\x1f"); len(cells) == len(fields)+1 {
			rows = append(rows, cells)
		}
	}
	return rows, err
}

// Elsewhere says whether docker is sent to another engine than a Docker library would call: by a flag, a context or SSH.
func (c CLI) Elsewhere(ctx context.Context) bool {
	if host := os.Getenv("DOCKER_HOST"); host != "" || len(c.Flags) > 0 {
		return len(c.Flags) > 0 || strings.HasPrefix(host, "ssh://")
	}
	name, err := c.Output(ctx, "context", "inspect", "--format", "{{.Name}}")
	return err == nil && name != "default"
}

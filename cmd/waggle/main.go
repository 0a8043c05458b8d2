// Command waggle is an autoscaler for Docker Swarm: its controller, its node
// agent, and the commands that operators use.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Run         runCommand         `cmd:"" group:"Services" help:"Run the controller, on a Swarm manager."`
	Agent       agentCommand       `cmd:"" group:"Services" help:"Run the agent that reads a node's CPU and memory counters."`
	Healthcheck healthcheckCommand `cmd:"" group:"Services" help:"Ask the controller or agent in this container whether it is well."`

	Version versionCommand `cmd:"" help:"Print the version."`
}

// console is where a command reads and prints.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// errReported is a failure that the command has already told its user about.
var errReported = errors.New("already reported")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr}))
}

// execute runs a command line, and gives its exit status: 1 for a failure, 2 for bad usage.
func execute(ctx context.Context, args []string, c console) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser := kong.Must(&commands{},
		kong.Name("waggle"),
		kong.Description("An autoscaler for Docker Swarm."),
		kong.DefaultEnvars("WAGGLE"),
		kong.Writers(c.out, c.err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(c),
	)
	command, err := parser.Parse(args)
	status := 2
	if err == nil {
		status, err = 1, command.Run()
	}
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		_, _ = fmt.Fprintln(c.err, "waggle:", err)
	}
	return status
}

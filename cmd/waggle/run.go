package main

import (
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller"
	"github.com/waggle/waggle/pkg/agent"
	"github.com/waggle/waggle/pkg/policy"
)

type runCommand struct {
	defaultFlags
	InternalListen string `default:":7071" help:"Address for the overlay networks. Never publish it."`
	AgentPort      uint16 `default:"7072" help:"Port that the agents listen on."`
	logFlags
}

type defaultFlags struct {
	Default []string `placeholder:"KEY=VALUE" help:"Default of a label, such as max=20. Repeat it, or separate pairs with commas or spaces."`
}

func (f defaultFlags) defaults() (policy.Defaults, error) {
	var pairs []string
	for _, value := range f.Default {
		// A word with no "=" belongs to the value before it, as in "cpu.out=70 %".
		for i, word := range strings.Fields(value) {
			if last := len(pairs) - 1; i > 0 && (strings.Index(word, "=") < 1 || strings.HasSuffix(pairs[last], "=")) {
				pairs[last] += " " + word
			} else {
				pairs = append(pairs, word)
			}
		}
	}
	defaults, err := policy.ParseDefaults(pairs)
	if err != nil {
		return defaults, fmt.Errorf("--default: %w", err)
	}
	return defaults, nil
}

func (r *runCommand) Run(ctx context.Context, c console) error {
	return r.logged(c, "controller", func(log *zap.Logger) error {
		defaults, err := r.defaults()
		if err != nil {
			return err
		}
		return controller.Run(ctx, controller.Config{
			InternalListen: r.InternalListen, AgentPort: int(r.AgentPort), Defaults: defaults, Log: log,
		})
	})
}

type agentCommand struct {
	AgentListen string `default:":7072" help:"Address for the controllers."`
	CgroupRoot  string `default:"/sys/fs/cgroup" help:"Where the node's cgroup tree is mounted."`
	logFlags
}

func (a *agentCommand) Run(ctx context.Context, c console) error {
	return a.logged(c, "agent", func(log *zap.Logger) error {
		return agent.Run(ctx, agent.Config{Listen: a.AgentListen, CgroupRoot: a.CgroupRoot, Log: log})
	})
}

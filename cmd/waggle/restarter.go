package main

import (
	"context"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller"
)

type restarterCommand struct {
	Controllers string `default:"tasks.waggle" help:"DNS name of the controllers' tasks. Only its addresses are obeyed."`
	logFlags
}

func (r *restarterCommand) Run(ctx context.Context, c console) error {
	return r.logged(c, "restarter", func(log *zap.Logger) error { return controller.RunRestarter(ctx, r.Controllers, log) })
}

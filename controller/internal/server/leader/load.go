package leader

import (
	"context"

	"github.com/waggle/waggle/pkg/api"
)

// Load gives a service's recorded load, with what it takes to try labels on it.
func (l *Leader) Load(ctx context.Context, q api.Query) (api.Load, error) {
	name, err := l.Model.ServiceName(q.Service)
	if err != nil {
		return api.Load{}, err
	}
	load, err := l.Scaler.Profile(ctx, name)
	if err != nil {
		return load, err
	}
	q.Service = name
	load.Defaults = l.Defaults.Pairs()
	load.Minutes, err = l.History.Load(ctx, q)
	return load, err
}

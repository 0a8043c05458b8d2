// Package provider makes and deletes machines, and reads WAGGLE_POOLS.
package provider

import "context"

// Provider has one pool's machines. Any call may be repeated.
type Provider interface {
	// List gives each machine's hostname, by its name.
	List(ctx context.Context) (map[string]string, error)
	// Create gives the hostname under which the machine will join.
	Create(ctx context.Context, name string, join Join) (hostname string, err error)
	// Delete succeeds for a machine that is gone.
	Delete(ctx context.Context, name string) error
}

// Join is what a machine needs to become a worker. The Token is a secret.
type Join struct {
	Token    string   `json:"join_token"`
	Managers []string `json:"managers"`
}

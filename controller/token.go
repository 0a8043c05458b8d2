package controller

import (
	"context"
	"errors"

	"github.com/waggle/waggle/controller/internal/keys"
	"github.com/waggle/waggle/controller/internal/swarm"
)

// Token reads, through a manager's Engine, the API token that the first
// controller made. It is not the one in use where Config.Token is set.
func Token(ctx context.Context, dockerHost string) (string, error) {
	docker, err := swarm.Connect(ctx, dockerHost)
	if err != nil {
		return "", err
	}
	defer func() { _ = docker.Close() }()
	key, err := keys.Read(ctx, docker)
	if errors.Is(err, swarm.ErrNotFound) {
		return "", errors.New("this Swarm has no token yet; the controller makes one when it first starts")
	} else if err != nil {
		return "", err
	}
	return key.Token(), nil
}

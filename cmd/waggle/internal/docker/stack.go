package docker

import (
	"context"
	"fmt"
)

// Service is a service of a stack, as it is now.
type Service struct {
	Name            string
	Replicated      bool
	Running, Wanted int
}

// Services lists those of a stack, which need not exist.
func (c CLI) Services(ctx context.Context, stack string) ([]Service, error) {
	rows, err := c.rows(ctx, []string{"{{.Name}}", "{{.Mode}}", "{{.Replicas}}"}, "service", "ls", "--filter", "label=com.docker.stack.namespace="+stack)
	if err != nil {
		return nil, fmt.Errorf("list the stack's services: %w", err)
	}
	services := make([]Service, len(rows))
	for i, row := range rows {
		s := &services[i]
		s.Name, s.Replicated = row[0], row[1] == "replicated"
		if _, err := fmt.Sscanf(row[2], "%d/%d", &s.Running, &s.Wanted); err != nil {
			return nil, fmt.Errorf("docker gives %.40q as the replicas of %s", row[2], s.Name)
		}
	}
	return services, nil
}

// Update is how far Swarm is with a service's last update. Its State is empty where Swarm shows none.
type Update struct{ Service, State, Message string }

// Updates reads those of some services.
func (c CLI) Updates(ctx context.Context, services []Service) ([]Update, error) {
	args := []string{"service", "inspect"}
	for _, service := range services {
		args = append(args, service.Name)
	}
	rows, err := c.rows(ctx, []string{"{{.Spec.Name}}", "{{with .UpdateStatus}}{{.State}}{{end}}", "{{with .UpdateStatus}}{{.Message}}{{end}}"}, args...)
	updates := make([]Update, len(rows))
	for i, row := range rows {
		updates[i] = Update{row[0], row[1], row[2]}
	}
	return updates, err
}

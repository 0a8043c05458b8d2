package lab

import "fmt"

const (
	// Gateway is the service of examples/gateway.yml.
	Gateway = "waggle_http-gateway"
	// GatewayAddress is where a container on the network "waggle" reaches its replicas.
	GatewayAddress = Gateway + ":7080"

	gatewayReplicas = 2
)

// InstallWithGateway is Install with examples/gateway.yml, and also waits for the gateway.
func (l *Lab) InstallWithGateway(overrides ...string) error {
	if err := l.Install(append([]string{"examples/gateway.yml", "hack/lab-gateway.yml"}, overrides...)...); err != nil {
		return err
	}
	return l.Until("the gateway to be ready", func() error {
		tasks, err := l.Running(Gateway)
		if err == nil && len(tasks) != gatewayReplicas {
			return fmt.Errorf("it runs %d of %d tasks", len(tasks), gatewayReplicas)
		}
		return err
	})
}

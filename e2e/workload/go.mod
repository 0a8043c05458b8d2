// A module of its own, because it needs a replace directive and `go install` refuses one in the main module.
module github.com/waggle/waggle/e2e/workload

go 1.26.0

require (
	github.com/rabbitmq/amqp091-go v1.17.0
	github.com/waggle/waggle v0.0.0
	github.com/waggle/waggle/pkg/queuetime v0.0.0
	golang.org/x/sys v0.50.0
)

replace (
	github.com/waggle/waggle => ../..
	github.com/waggle/waggle/pkg/queuetime => ../../pkg/queuetime
)

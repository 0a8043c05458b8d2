// A module of its own, because it needs a replace directive and `go install` refuses one in the main module.
module github.com/waggle/waggle/e2e/workload

go 1.26.0

require (
	github.com/coder/websocket v1.8.16
	github.com/rabbitmq/amqp091-go v1.17.0
	github.com/waggle/waggle v0.0.0
	github.com/waggle/waggle/pkg/queuetime v0.0.0
	golang.org/x/sys v0.50.0
	google.golang.org/grpc v1.86.0
	google.golang.org/protobuf v1.36.12
)

require (
	golang.org/x/net v0.63.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
)

replace (
	github.com/waggle/waggle => ../..
	github.com/waggle/waggle/pkg/queuetime => ../../pkg/queuetime
)

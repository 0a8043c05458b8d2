// Workload is the one program that the tests, the demo and the benchmark run as a service.
//
//	workload web                                      serve on 8080, at 4 ms of CPU a request
//	workload load [-text] HOST:PORT RATE:DURATION...  send requests round the addresses of HOST
//	workload cpu CORES                                use the demanded percentage of CORES
//	workload memory                                   hold the demanded MiB
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "workload:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "web":
		return serve(ctx)
	case len(args) > 2 && args[0] == "load":
		return generate(ctx, args[1:])
	case len(args) == 2 && args[0] == "cpu":
		return useCPU(ctx, args[1])
	case len(args) == 1 && args[0] == "memory":
		return holdMemory(ctx)
	}
	return errors.New("want web, load HOST:PORT RATE:DURATION, cpu CORES or memory")
}

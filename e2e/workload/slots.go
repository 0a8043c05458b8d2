package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/waggle/waggle/pkg/queuetime"
)

const (
	slotTime     = 100 * time.Millisecond
	slowSlotTime = 10 * slotTime
)

// serveSlots is an app that waits on its database: it serves count requests at once, each asleep for
// slotTime, and reports to JUDOSCALE_URL. A request that has waited shedAfter for a slot is shed.
//
// SIGUSR1 makes one task a noisy neighbour, whose requests take slowSlotTime from then on:
//
//	x.Lab.Signal(node, container, "USR1")
func serveSlots(ctx context.Context, count string) error {
	size, err := strconv.Atoi(count)
	if err != nil || size < 1 {
		return fmt.Errorf("%q is not a number of slots", count)
	}
	slowed := make(chan os.Signal, 1)
	signal.Notify(slowed, syscall.SIGUSR1)
	reporter := queuetime.Start()
	defer reporter.Stop()
	app := reporter.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if len(slowed) > 0 { // the signal is never taken out
			time.Sleep(slowSlotTime)
		} else {
			time.Sleep(slotTime)
		}
	}))
	// The wait for a slot comes before the middleware, which makes it queue time.
	return listen(ctx, inTurn(size, app))
}

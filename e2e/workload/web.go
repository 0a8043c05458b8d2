package main

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	requestCost = 4 * time.Millisecond
	shedAfter   = time.Second
)

// serve works on one request at a time, first come first served, and sheds those that waited too long.
func serve(ctx context.Context) error {
	turn := make(chan struct{}, 1)
	server := &http.Server{
		Addr:              ":8080",
		ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			select {
			case turn <- struct{}{}:
				work()
				<-turn
			case <-time.After(shedAfter):
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 2*shedAfter)
	defer cancel()
	return errors.Join(server.Shutdown(grace), server.Close())
}

// work counts CPU time, not wall time, so a throttled task is slower, as a real one is.
func work() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	spinUntil(unix.CLOCK_THREAD_CPUTIME_ID, cpuTime(unix.CLOCK_THREAD_CPUTIME_ID)+requestCost)
}

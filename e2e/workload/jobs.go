package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/waggle/waggle/e2e/internal/wait"
	"github.com/waggle/waggle/pkg/queuetime"
)

const jobTime = 500 * time.Millisecond

// workFolder does jobs one at a time, each asleep for jobTime, and reports their waits to JUDOSCALE_URL.
// The queue is a folder that the replicas share, and a job is a file in it that is due at its time of
// change. They are taken in order of name.
func workFolder(ctx context.Context, folder string) error {
	queue := filepath.Base(folder)
	reporter := queuetime.Start(queue)
	defer reporter.Stop()
	for done := func() {}; ctx.Err() == nil; wait.For(ctx, jobTime) {
		done()
		jobs, err := os.ReadDir(folder)
		if err != nil {
			return fmt.Errorf("reading the queue: %w", err)
		}
		if due, ok := claim(folder, jobs); ok {
			done = reporter.JobStarted(queue, due)
		}
	}
	return nil
}

// claim takes the first job that is due. Only one replica can remove a file.
func claim(folder string, jobs []os.DirEntry) (due time.Time, ok bool) {
	for _, job := range jobs {
		info, err := job.Info()
		if err == nil && info.ModTime().Before(time.Now()) && os.Remove(filepath.Join(folder, job.Name())) == nil {
			return info.ModTime(), true
		}
	}
	return time.Time{}, false
}

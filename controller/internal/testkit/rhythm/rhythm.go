// Package rhythm writes a made-up past into a controller's history, since no test can wait for days.
package rhythm

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/history"
	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/decision"
)

// days holds four of every kind of day that a daily rhythm goes by.
const days = 15

// Daily is a CPU load that has risen at the same time on every day.
type Daily struct {
	Service string
	// Next is when it is due again. It then lasts for half an hour.
	Next time.Time
	// Before and After are in replicas, of which one carries Each cores.
	Before, After, Each float64
}

// Store adds it to the SQLite history in a folder, which a controller may have open.
func (d Daily) Store(ctx context.Context, dir string) error {
	past, err := history.New(history.Config{Dir: dir}, zap.NewNop())
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- past.Run(running) }()
	service, now := &model.Service{Service: &swarm.Service{Name: d.Service}}, time.Now()
	for ago := days; ago >= 0; ago-- {
		rise := d.Next.UTC().AddDate(0, 0, -ago)
		for at := rise.Add(-2 * time.Hour); at.Before(rise.Add(30*time.Minute)) && at.Before(now); at = at.Add(time.Minute) {
			replicas := d.After
			if at.Before(rise) {
				replicas = d.Before
			}
			demand := decision.Demand{Total: replicas * d.Each, Known: true, Each: d.Each}
			past.Decided(service, &decision.Input{Now: at}, &decision.Decision{At: at, Readings: []decision.Reading{{Signal: "cpu", Demand: demand}}})
		}
	}
	err = awaitStored(ctx, past, d.Next.AddDate(0, 0, -1))
	stop()
	return errors.Join(err, <-ended, past.Fault())
}

// awaitStored leaves little to the last write, which has under a second.
func awaitStored(ctx context.Context, past *history.History, hour time.Time) error {
	for {
		chunks, err := past.LoadHour(ctx, hour)
		if err != nil || len(chunks) > 0 && past.Backlog() == 0 {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

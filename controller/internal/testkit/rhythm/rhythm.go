// Package rhythm writes a made-up past into a controller's history, since no test can wait for days.
package rhythm

import (
	"context"
	"time"

	"github.com/waggle/waggle/controller/internal/history"
	"github.com/waggle/waggle/controller/internal/history/store"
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
	var decisions []decision.Decision
	now := time.Now().Truncate(time.Minute) // the running minute is the controller's to record
	for ago := days; ago >= 0; ago-- {
		rise := d.Next.UTC().AddDate(0, 0, -ago)
		for at := rise.Add(-2 * time.Hour); at.Before(rise.Add(30*time.Minute)) && at.Before(now); at = at.Add(time.Minute) {
			replicas := d.After
			if at.Before(rise) {
				replicas = d.Before
			}
			demand := decision.Demand{Total: replicas * d.Each, Known: true, Each: d.Each}
			decisions = append(decisions, decision.Decision{At: at, Readings: []decision.Reading{{Signal: "cpu", Demand: demand}}})
		}
	}
	db, err := store.SQLite(dir)(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Adopt(ctx, history.PackLoad(d.Service, decisions))
}

package replay_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/history/replay"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

// rolledUp is a service at a fixed count, whose load swings once a day.
func rolledUp(since time.Time, days, replicas int) replay.Recording {
	series := api.Series{Start: since, StepSeconds: 300}
	cpu := api.SignalSeries{Signal: "cpu", Unit: policy.Percent}
	for i := range days * 288 {
		series.Wanted = append(series.Wanted, &replicas)
		cpu.Mean = append(cpu.Mean, new(55+35*math.Sin(2*math.Pi*float64(i)/288)))
	}
	series.Running, cpu.Peak = series.Wanted, cpu.Mean
	series.Signals = []api.SignalSeries{cpu}
	settings := &api.Settings{Labels: labels("cpu.out=70 max=2000"), CPULimit: 1}
	return replay.Recording{Events: []api.Event{{At: since, Kind: api.PolicySet, Settings: settings}}, Rollups: []api.Series{series}}
}

// BenchmarkReplay replays a CPU service with a daily wave from five-minute means, with and without one new
// label. It leaves out reading the store, and the service has no recorded events. For CPU time and peak memory:
//
//	go test -c -o replay.test ./controller/internal/history/replay
//	/usr/bin/time ./replay.test -test.run '^$' -test.bench Replay/^30d_of_10_ -test.benchtime 1x
func BenchmarkReplay(b *testing.B) {
	for _, size := range []struct{ days, replicas int }{{7, 10}, {30, 10}, {30, 150}} {
		b.Run(fmt.Sprintf("%dd of %d replicas", size.days, size.replicas), func(b *testing.B) {
			now := time.Now().Truncate(time.Hour)
			since := now.Add(-time.Duration(size.days) * day)
			recording := rolledUp(since, size.days, size.replicas)
			plan, err := replay.NewPlan(api.ReplayRequest{Since: since, Labels: labels("cpu.out=80")}, policy.Defaults{}, now)
			for b.Loop() {
				if err == nil {
					_, err = plan.Run(b.Context(), recording)
				}
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

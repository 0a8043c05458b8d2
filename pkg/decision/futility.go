package decision

import (
	"fmt"
	"math"
	"time"
)

const (
	// Replicas are of no use once twice as many run as the work shows to be at work.
	uselessFactor = 2
	// A rate under this many jobs a second is too lumpy to give a replica's pace.
	leastRate = 1.0
	// A rate has changed, and not only wavered, when it is this many times another.
	clearChange = 1.25
	// Jobs may have become slower since the pace was taken, so a verdict from rates ends after this long.
	rateVerdictLife = 15 * time.Minute
)

// futility watches one unbroken backlog for replicas that add nothing, as when a lock, a limit of
// the queue or a database lets only so many jobs run at once.
type futility struct {
	running series  // replicas, over the time that a verdict takes
	busiest float64 // the most jobs seen in progress at once

	// pace is the jobs a second of one replica, as first seen, when pacedOn replicas ran.
	pace, pacedOn float64
	pacedAt       time.Time
	useful        float64 // the most replicas that the completions at that pace account for
	// missed is set once fewer replicas have completed fewer jobs, so those that went were of use.
	missed bool
}

func (f *futility) observe(sample Sample, period time.Duration) {
	w := sample.Work
	if w.Waiting == 0 {
		f.running.reset()
		*f = futility{running: f.running}
		return
	}
	f.running.add(sample.At, float64(sample.Running), period)
	f.busiest = max(f.busiest, w.Busy)
	if sample.At.Sub(f.pacedAt) > rateVerdictLife+period {
		f.pace, f.useful = 0, 0
	}
	running := float64(sample.Running)
	if f.pace == 0 && w.Rated && w.Completing >= leastRate && running > 0 {
		f.pace, f.pacedOn, f.pacedAt = w.Completing/running, running, sample.At
	}
	if f.pace > 0 && w.Rated {
		atPace := w.Completing / f.pace
		f.missed = f.missed || (running < f.useful && atPace*clearChange < f.useful)
		f.useful = max(f.useful, atPace)
	}
}

// verdict gives the count to keep and the evidence, or no evidence while more replicas may help.
//
// Only replicas that are seen to have no job are given back. As many spare ones stay as are at
// work, so they show at once when the queue lets more jobs run.
func (f *futility) verdict(now time.Time, wanted int, period time.Duration) (keep int, evidence string) {
	if f.missed || f.running.remaining(now, period) > 0 {
		return wanted, ""
	}
	running, atWork := f.running.least(), math.Ceil(f.busiest)
	if f.useful > f.pacedOn*clearChange {
		atWork = max(atWork, math.Round(f.useful)) // growth has helped so far, whatever the count of jobs says
	}
	switch {
	case f.busiest > 0 && uselessFactor*atWork <= running:
		return min(wanted, uselessFactor*int(atWork)), fmt.Sprintf("at most %.0f jobs run at once", f.busiest)
	case f.pace > 0 && uselessFactor*math.Round(f.useful) <= running:
		return wanted, fmt.Sprintf("they complete no more jobs than %.0f would", f.useful)
	default:
		return wanted, ""
	}
}

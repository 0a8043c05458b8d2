package policy

import (
	"math"
	"time"
)

const (
	// longestSpike is the most high load that the default out.streak lets pass.
	longestSpike = 2 * time.Second
	// A window this long has averaged spikes away already.
	smoothWindow = 5 * time.Second
	// A load that is measured in each task shows at once when a scale-in was too much, so its
	// default in.streak is shorter.
	defaultInStreak        = 2 * time.Minute
	defaultInStreakPerTask = time.Minute
	// Someone who reads a page makes no request for minutes.
	defaultInStreakActivity = 5 * time.Minute
)

// Streaks gives the streaks that apply to one of the policy's signals: those of the labels, or
// else the signal's defaults.
func (p *Policy) Streaks(signal *Signal) (out, in Streak) {
	out, in = p.Out.Streak, p.In.Streak
	if out == (Streak{}) {
		out.Readings = 1
		if signal.Window < smoothWindow && signal.Deadline == 0 && signal.Lag == 0 {
			// A spike touches one more sample than it fills; one more again outlasts it.
			every := max(p.Interval, signal.Sample)
			out.Readings = int(math.Ceil(float64(longestSpike)/float64(every))) + 2
		}
	}
	if in == (Streak{}) {
		in.Period = defaultInStreak
		if signal.Class == Load && signal.PerTask {
			in.Period = defaultInStreakPerTask
		}
		if signal.Class == Activity {
			in.Period = defaultInStreakActivity
		}
	}
	return out, in
}

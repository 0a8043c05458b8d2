package chart

import "time"

const (
	maxCountTicks = 6
	maxTimeTicks  = 14
	day           = 24 * 3600
)

// countStep is 1, 2 or 5 times a power of ten.
func countStep(most float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range [...]float64{power, 2 * power, 5 * power} {
			if most <= maxCountTicks*step {
				return step
			}
		}
	}
}

type tick struct {
	second int
	label  string
}

// timeTicks fall on round times of the start's zone, also after its clocks change.
func timeTicks(start time.Time, seconds int) []tick {
	step := (seconds/maxTimeTicks/day + 1) * day
	for _, round := range [...]int{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, day} {
		if seconds <= maxTimeTicks*round {
			step = round
			break
		}
	}
	var ticks []tick
	year, month, date := start.Date()
	for wall := 0; ; wall += step {
		at := time.Date(year, month, date, 0, 0, wall, 0, start.Location())
		second, layout := int(at.Unix()-start.Unix()), "15:04"
		if second > seconds {
			return ticks
		} else if step < 60 {
			layout = time.TimeOnly
		} else if wall%day == 0 {
			layout = "2 Jan"
		}
		// An hour that the clocks skip would repeat its neighbour.
		if second >= 0 && (len(ticks) == 0 || second > ticks[len(ticks)-1].second) {
			ticks = append(ticks, tick{second, at.Format(layout)})
		}
	}
}

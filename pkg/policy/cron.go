package policy

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	cronExample = "0 8 * * mon-fri"
	maxCron     = 200
	// The rarest date that cron can name, February's fifth Monday, comes within this many years.
	cronHorizon = 40
	everyHour   = 1<<24 - 1
	// No zone moves its clocks by as much as this.
	longestShift = 3 * time.Hour
)

func cronLine() form[string] {
	return form[string]{"minute, hour, day, month and weekday, as in cron", func(text string) (string, error) {
		text = strings.ToLower(strings.Join(strings.Fields(text), " "))
		spec, err := parseCron(text)
		if err != nil {
			return "", err
		}
		// An empty list of minutes or hours would be searched for one by one.
		if spec.Minute == 0 || spec.Hour == 0 || spec.Next(time.Unix(0, 0)).IsZero() {
			return "", errors.New("this never fires, since no date and time match it; check the day and the month")
		}
		return text, nil
	}}
}

// parseCron gives the times as a wall clock shows them, written in UTC. The library's own handling
// of zones would start a window twice in a repeated hour.
func parseCron(text string) (*cron.SpecSchedule, error) {
	const fiveFields = "write five fields (minute, hour, day, month, weekday), such as " + cronExample
	switch fields := len(strings.Fields(text)); {
	case len(text) > maxCron:
		return nil, fmt.Errorf("write up to %d characters", maxCron)
	case strings.Contains(text, "tz="):
		return nil, errors.New("the zone has a label of its own; move it to this schedule's timezone")
	case fields != 5 && !strings.HasPrefix(text, "@"):
		return nil, fmt.Errorf("%s; this has %d", fiveFields, fields)
	}
	options := cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.Extended
	parsed, err := cron.MustNewParser(options).WithMaxSearchYears(cronHorizon).Parse(text)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), ": strconv.")
		return nil, fmt.Errorf("%s; %s", strings.Replace(cause, "failed to parse int from", "cannot read", 1), fiveFields)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("this names no time of day; " + fiveFields)
	}
	spec.Location = time.UTC
	return spec, nil
}

// Next gives the first start after a time, in the schedule's zone. A start in the hour that daylight
// saving skips comes as the clocks jump. One in a repeated hour comes the first time only, unless the
// schedule starts in every hour. It gives the zero time for a Schedule that Parse would refuse.
func (s Schedule) Next(after time.Time) time.Time {
	spec, badCron := parseCron(s.Cron)
	zone, badZone := loadZone(s.Timezone)
	if badCron != nil || badZone != nil {
		return time.Time{}
	}
	var repeat time.Time
	// When clocks are about to go back, a time that they have passed is yet to come.
	from := after.Add(min(offsetAt(after, zone), offsetAt(after.Add(longestShift), zone)))
	for wall := spec.Next(from); !wall.IsZero(); wall = spec.Next(wall) {
		first, second := instants(wall, zone)
		if repeat.IsZero() && second.After(after) && spec.Hour&everyHour == everyHour {
			repeat = second
		}
		if first.After(after) {
			return earliest(first, repeat).In(zone)
		}
	}
	return time.Time{}
}

// instants says when a zone's clocks show a time, or jump over it. The second is zero unless they show it twice.
func instants(wall time.Time, zone *time.Location) (first, second time.Time) {
	before, after := offsetAt(wall.Add(-day), zone), offsetAt(wall.Add(day), zone)
	byOld, byNew := wall.Add(-before), wall.Add(-after)
	switch oldHolds, newHolds := offsetAt(byOld, zone) == before, offsetAt(byNew, zone) == after; {
	case oldHolds && newHolds && before != after:
		return byOld, byNew
	case oldHolds:
		return byOld, time.Time{}
	case newHolds:
		return byNew, time.Time{}
	default:
		jump, _ := byOld.In(zone).ZoneBounds()
		return jump, time.Time{}
	}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

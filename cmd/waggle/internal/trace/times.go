package trace

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// eitherOrder is a date whose day and month could be swapped. With points, the day is first everywhere.
	eitherOrder = regexp.MustCompile(`^(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)\b`)

	dateLayouts  = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "Jan 2, 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06"}
	orderLayouts = map[bool][]string{
		true:  {"2/1/2006", "2-1-2006", "2/1/06"},
		false: {"1/2/2006", "1-2-2006", "1/2/06"},
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	// offset ends a time of day whose spaces are gone.
	offset = regexp.MustCompile(`^(?:UTC|GMT|(?:UTC|GMT)?([-+])([01]?\d)(?::?([0-5]\d))?(?:UTC)?)$`)
)

const timeForms = "2026-01-31T14:05:00Z, 2026-01-31 14:05 or a Unix time"

func notATime(cell string) error {
	return fmt.Errorf("%.60q is not a time; write it as %s", cell, timeForms)
}

// unixTime tells seconds from their thousandths, millionths and billionths by size.
func unixTime(cell string) (milliseconds int64, ok bool) {
	if strings.Contains(cell, ":") {
		return 0, false // sooner than ParseFloat, which builds an error
	}
	value, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if err != nil {
		return 0, false
	}
	const earliest, latest = 3e8, 1e10 // 1979 and 2286; 202601311405 is thus no Unix time
	for _, perSecond := range [...]float64{1, 1e3, 1e6, 1e9} {
		if value >= earliest*perSecond && value < latest*perSecond {
			return int64(math.Round(value * (1e3 / perSecond))), true
		}
	}
	return 0, false
}

// splitClock cuts a cell before the hour.
func splitClock(cell string) (date, clock string) {
	before, _, found := strings.Cut(cell, ":")
	if !found {
		return cell, ""
	}
	date = strings.TrimRight(before, "0123456789")
	return strings.TrimRight(date, "Tt ,@_"), cell[len(date):]
}

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func parseDate(date string, dayFirst bool) (time.Time, bool) {
	if day, ok := parseAny(dateLayouts, date); ok {
		return day, true
	}
	return parseAny(orderLayouts[dayFirst], date)
}

func isDate(cell string) bool {
	date, _ := splitClock(cell)
	_, ok := parseDate(date, true)
	return ok || eitherOrder.MatchString(date)
}

func isClock(cell string) bool {
	_, _, ok := parseClock(cell)
	return ok
}

// parseClock gives the time since midnight, in UTC if the text has an offset.
func parseClock(text string) (since time.Duration, zoned, ok bool) {
	text = strings.ToUpper(strings.ReplaceAll(text, " ", ""))
	text, zoned = strings.CutSuffix(text, "Z")
	if start := strings.IndexAny(text, "UG+-"); start >= 0 && !zoned {
		parts := offset.FindStringSubmatch(text[start:])
		if parts == nil {
			return 0, false, false
		}
		ahead, _ := time.ParseDuration(parts[1] + "0" + parts[2] + "h0" + parts[3] + "m")
		text, since, zoned = text[:start], -ahead, true
	}
	at, ok := parseAny(clockLayouts, text)
	return since + at.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)), zoned, ok
}

// provenOrder says whether the day is first, if this date can be read in only one way.
func provenOrder(cell string) *bool {
	if len(cell) > 3 && allDigits(cell[:3]) {
		return nil // a year or a Unix time, and no need to search
	}
	parts := eitherOrder.FindStringSubmatch(cell)
	if parts == nil {
		return nil
	}
	first, _ := strconv.Atoi(parts[1])
	second, _ := strconv.Atoi(parts[2])
	if (first > 12) == (second > 12) {
		return nil
	}
	return new(first > 12)
}

// timeReader reads a column from top to bottom.
type timeReader struct {
	zone     *time.Location
	dayFirst *bool
	elapsed  bool

	date       string // the last one, which most rows repeat
	day        time.Time
	last, step int64
}

// read gives Unix milliseconds.
func (t *timeReader) read(cell string) (at int64, err error) {
	at, ok := unixTime(cell)
	if t.elapsed {
		seconds, err := strconv.ParseUint(strings.TrimSuffix(cell, ".0"), 10, 32)
		if err != nil {
			return 0, notATime(cell)
		}
		at = 1000 * int64(seconds)
	} else if !ok {
		at, err = t.readWritten(cell)
	}
	t.last, t.step = at, at-t.last
	return at, err
}

func (t *timeReader) readWritten(cell string) (int64, error) {
	date, clock := splitClock(cell)
	if date != t.date || date == "" {
		day, err := t.readDate(cell, date)
		if err != nil {
			return 0, err
		}
		t.date, t.day = date, day
	}
	since, zoned, ok := parseClock(clock)
	if !ok && clock != "" {
		return 0, notATime(cell)
	} else if clock == "" {
		since = 0 // spreadsheets drop a midnight
	}
	if zoned || t.zone == time.UTC {
		return t.day.Add(since).UnixMilli(), nil
	}
	return t.inZone(cell, t.day.Add(since))
}

func (t *timeReader) readDate(cell, date string) (time.Time, error) {
	dayFirst := t.dayFirst != nil && *t.dayFirst
	day, ok := parseDate(date, dayFirst)
	other, otherOK := parseDate(date, !dayFirst)
	switch {
	case !ok && otherOK:
		return day, fmt.Errorf("%.60q has its day and month in another order than the rest, or than --date-order", cell)
	case !ok:
		return day, notATime(cell)
	case t.dayFirst == nil && !day.Equal(other):
		return day, fmt.Errorf("%.60q is ambiguous: it could be %s or %s; add --date-order dmy or --date-order mdy",
			cell, other.Format("2 January"), day.Format("2 January"))
	}
	return day, nil
}

// inZone finds the moment at which the zone's clocks showed wall. When they go back there are
// two, and it takes the one that continues the rows above.
func (t *timeReader) inZone(cell string, wall time.Time) (int64, error) {
	var found []int64
	for _, around := range [...]time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, ahead := wall.Add(around).In(t.zone).Zone()
		at := wall.Add(-time.Duration(ahead) * time.Second)
		if _, actual := at.In(t.zone).Zone(); actual == ahead {
			found = append(found, at.UnixMilli())
		}
	}
	if len(found) == 0 {
		return 0, fmt.Errorf("%.60q never came in %s, whose clocks went forward; check --timezone", cell, t.zone)
	}
	early, late, expected := found[0], found[len(found)-1], t.last+t.step
	if t.step == t.last { // one row or none gives no step
		expected = t.last
	}
	if expected > (early+late)/2 {
		return late, nil
	}
	return early, nil
}

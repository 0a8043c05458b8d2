package policy

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

var errNotDuration = errors.New("not a duration; write seconds (90) or a time with its unit (90s, 1m30s, 2h, 7d)")

// ParseDuration reads a duration as people type it: 90 (seconds), 90s, 1m30s,
// 7d or "2 h". It is never negative. The error does not repeat the text.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if strings.HasPrefix(text, "-") {
		return 0, errors.New("a duration cannot be negative; remove the minus sign")
	}
	if _, rest, ok := cutNumber(text); ok && rest == "" {
		text += "s"
	}
	var nanos float64
	for {
		n, rest, ok := cutNumber(text)
		after := strings.TrimLeftFunc(rest, unicode.IsLetter)
		unit := timeUnit(rest[:len(rest)-len(after)])
		if !ok || unit == 0 {
			return 0, errNotDuration
		}
		nanos += math.Round(n * float64(unit))
		if nanos >= math.MaxInt64 {
			return 0, errors.New("too long a duration; write a shorter one")
		}
		text = strings.TrimSpace(after)
		if text == "" {
			return time.Duration(nanos), nil
		}
	}
}

// timeUnit returns zero for a word that is no unit.
func timeUnit(word string) time.Duration {
	switch word {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	}
	return 0
}

// formatDuration writes 1h where Duration.String writes 1h0m0s.
func formatDuration(d time.Duration) string {
	switch {
	case d == 0:
		return "0"
	case d%day == 0 && d > day:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

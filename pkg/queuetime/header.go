package queuetime

import (
	"strconv"
	"strings"
	"time"
)

// A stamp further than this from now comes from a broken clock or a client, and not from a queue.
const plausible = time.Hour

// waitSince reads an X-Request-Start header: Unix time, with or without "t=", in seconds, milliseconds,
// microseconds or nanoseconds. A proxy whose clock is a little ahead gives no wait, never a negative one.
func waitSince(header string, now time.Time) (time.Duration, bool) {
	text := strings.TrimPrefix(strings.TrimSpace(header), "t=")
	wholeText, fraction, _ := strings.Cut(text, ".")
	whole, err := strconv.ParseUint(wholeText, 10, 63)
	if err != nil {
		return 0, false
	}
	// The units are a factor of 1000 apart, so the size tells them apart from 1973 to the year 5138.
	unit := time.Second
	for limit := uint64(1e11); unit > time.Nanosecond && whole >= limit; limit *= 1000 {
		unit /= 1000
	}
	perSecond := uint64(time.Second / unit)
	part := time.Duration(whole%perSecond) * unit
	for _, digit := range []byte(fraction) {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		unit /= 10
		part += time.Duration(digit-'0') * unit
	}
	wait := now.Sub(time.Unix(int64(whole/perSecond), int64(part)))
	if wait > plausible || wait < -plausible {
		return 0, false
	}
	return max(wait, 0), true
}

package policy

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/docker/go-units"
)

// Format writes a value for people, such as "72%", "412MiB" or "50ms".
func (u Unit) Format(v float64) string {
	switch {
	case u == Bytes:
		return units.BytesSize(v)
	case u == Percent:
		return decimals(v, 1) + "%"
	case u == Seconds && v < 1:
		return decimals(v*1000, 1) + "ms"
	case u == Seconds && v >= 60 && v < 1e9:
		return formatDuration(time.Duration(math.Round(v)) * time.Second)
	case u == Seconds:
		return decimals(v, 1) + "s"
	case v > 0 && v < 1:
		return decimals(v, 1-int(math.Floor(math.Log10(v))))
	default:
		return decimals(v, 1)
	}
}

// decimals has no trailing zeros. One decimal is the least, so that 70.4 is not
// said to be above a threshold of 70 as "70%".
func decimals(v float64, n int) string {
	scale := math.Pow10(min(n, 12))
	return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64)
}

// String gives the key, the value and the fix on one line.
func (p Problem) String() string {
	return fmt.Sprintf("%s=%q: %s", p.Key, p.Value, p.Fix)
}

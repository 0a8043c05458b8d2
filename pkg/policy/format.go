package policy

import (
	"fmt"
	"math"
	"strconv"

	"github.com/docker/go-units"
)

// Format writes a value for people, such as "72%" or "412MiB".
func (u Unit) Format(v float64) string {
	if u == Bytes {
		return units.BytesSize(v)
	}
	// One decimal, so that 70.4 is not said to be above a threshold of 70 as "70%".
	number := strconv.FormatFloat(math.Round(v*10)/10, 'f', -1, 64)
	if u == Percent {
		return number + "%"
	}
	return number
}

// String gives the key, the value and the fix on one line.
func (p Problem) String() string {
	return fmt.Sprintf("%s=%q: %s", p.Key, p.Value, p.Fix)
}

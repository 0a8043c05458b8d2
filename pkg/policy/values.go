package policy

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Limits that no real policy comes near. They catch slips, and keep the
// arithmetic further on from overflowing.
const (
	maxReplicas = 10000
	maxReadings = 1000
	maxPercent  = 100000 // a thousand cores
	maxBytes    = units.PiB
	minSample   = 250 * time.Millisecond
)

// A form is one kind of value. Its description goes into the reference, and
// its errors say what to write instead.
type form[T any] struct {
	accepts string
	parse   func(text string) (T, error)
}

// cutNumber splits off a leading decimal number. It is narrower than
// ParseFloat, which would let in signs, NaN, Inf and 0x10.
func cutNumber(text string) (n float64, rest string, ok bool) {
	rest = strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(text[:len(text)-len(rest)], 64)
	return n, strings.TrimSpace(rest), err == nil
}

func wholeNumber(least, most int) form[int] {
	accepts := fmt.Sprintf("a whole number from %d to %d", least, most)
	return form[int]{accepts, func(text string) (int, error) {
		n, rest, ok := cutNumber(text)
		if !ok || rest != "" || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
			return 0, errors.New("write " + accepts)
		}
		return int(n), nil
	}}
}

func duration(least, most time.Duration) form[time.Duration] {
	accepts := fmt.Sprintf("a time from %s to %s", formatDuration(least), formatDuration(most))
	return form[time.Duration]{accepts, func(text string) (time.Duration, error) {
		d, err := ParseDuration(text)
		if err == nil && (d < least || d > most) {
			return 0, errors.New("write " + accepts)
		}
		return d, err
	}}
}

func boolean() form[bool] {
	return form[bool]{"true or false", func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, errors.New("write true or false")
	}}
}

func oneOf[T ~string](choices ...T) form[T] {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	accepts := "one of " + strings.Join(words, ", ")
	return form[T]{accepts, func(text string) (T, error) {
		for _, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
		}
		return "", errors.New("write " + accepts)
	}}
}

func share() form[float64] {
	const accepts = "a share above 0 and up to 1, or a percentage"
	return form[float64]{accepts, func(text string) (float64, error) {
		n, rest, ok := cutNumber(text)
		if rest == "%" || n > 1 && n == math.Trunc(n) {
			n /= 100
		}
		if !ok || rest != "" && rest != "%" || n <= 0 || n > 1 {
			return 0, errors.New("write " + accepts + ", such as 0.75 or 75%")
		}
		return n, nil
	}}
}

func streak() form[Streak] {
	count, period := wholeNumber(1, maxReadings), duration(minSample, day)
	accepts := count.accepts + ", or " + period.accepts + " with its unit"
	return form[Streak]{accepts, func(text string) (s Streak, err error) {
		if _, rest, _ := cutNumber(text); rest == "" {
			s.Readings, err = count.parse(text)
		} else {
			s.Period, err = period.parse(text)
		}
		if err != nil {
			return Streak{}, errors.New("write " + accepts + ", such as 3 or 2m")
		}
		return s, nil
	}}
}

func step(mostPercent float64) form[Step] {
	count := wholeNumber(1, maxReplicas)
	accepts := fmt.Sprintf("%s, or a percentage up to %g%%", count.accepts, mostPercent)
	return form[Step]{accepts, func(text string) (Step, error) {
		if n, rest, ok := cutNumber(text); ok && rest == "%" && n > 0 && n <= mostPercent {
			return Step{Percent: n}, nil
		}
		n, err := count.parse(text)
		if err != nil {
			return Step{}, errors.New("write " + accepts + ", such as 1 or 50%")
		}
		return Step{Replicas: n}, nil
	}}
}

// A quantity is a threshold in the unit that it was written in.
type quantity struct {
	value float64
	unit  Unit
}

func percentage() form[quantity] {
	return form[quantity]{"a percentage", func(text string) (quantity, error) {
		n, rest, ok := cutNumber(text)
		if !ok || rest != "" && rest != "%" || n <= 0 || n > maxPercent {
			return quantity{}, fmt.Errorf("write a percentage above 0 and up to %d, such as 70", maxPercent)
		}
		if n < 1 && rest == "" {
			return quantity{}, fmt.Errorf("this is a percentage: did you mean %.6g? If not, write %s%%", n*100, text)
		}
		return quantity{n, Percent}, nil
	}}
}

func percentageOrSize() form[quantity] {
	return form[quantity]{"a percentage or a size", func(text string) (quantity, error) {
		n, rest, ok := cutNumber(text)
		if ok && rest == "" && n > 100 {
			return quantity{}, fmt.Errorf("a bare number is a percentage of the limit; for a size add its unit, such as %sMiB", text)
		}
		if ok && (rest == "" || rest == "%") {
			return percentage().parse(text)
		}
		if strings.HasSuffix(strings.ToLower(rest), "i") {
			rest += "B" // 512Mi, as Kubernetes has it
		}
		size, err := units.RAMInBytes(strconv.FormatFloat(n, 'f', -1, 64) + rest)
		if !ok || err != nil || size <= 0 || size > maxBytes {
			return quantity{}, errors.New("write a percentage of the limit or a size, such as 70% or 512MiB")
		}
		return quantity{float64(size), Bytes}, nil
	}}
}

func amount() form[quantity] {
	const most = 1e15
	return form[quantity]{"a number", func(text string) (quantity, error) {
		n, rest, ok := cutNumber(text)
		if !ok || rest != "" || n <= 0 || n > most {
			return quantity{}, errors.New("write a number above 0, such as 10, with no unit and no thousands separator")
		}
		return quantity{n, Count}, nil
	}}
}

func delay() form[quantity] {
	return form[quantity]{"a time with its unit", func(text string) (quantity, error) {
		if _, rest, ok := cutNumber(text); ok && rest == "" {
			return quantity{}, fmt.Errorf("a delay needs its unit; write %sms or %[1]ss", text)
		}
		d, err := duration(time.Millisecond, 7*day).parse(text)
		return quantity{d.Seconds(), Seconds}, err
	}}
}

package trace

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The decimal marks.
const (
	point = iota
	comma
	unknownMark
)

// maxCount keeps sums of counts finite.
const maxCount = 1e18

var (
	// number has a sign, digits with their marks, an exponent, and what Grafana's formatting adds.
	number = regexp.MustCompile(`^([-+−]?)([\d.,][\d.,' ’]*?)([eE][-+]?\d+)? ?([kKM]|Mil)? ?((?:req|ops|c)/s|rps|reqps)?$`)
	// digits are valid under each decimal mark. Groups may be India's, as in 12,34,567.
	digits = [...]*regexp.Regexp{
		point: regexp.MustCompile(`^(\d*|[1-9]\d{0,2}([,' ’]\d{2,3})*[,' ’]\d{3})(\.\d*)?$`),
		comma: regexp.MustCompile(`^(\d*|[1-9]\d{0,2}([.' ’]\d{3})+)(,\d*)?$`),
	}
	plainDigits = [...]*strings.Replacer{
		point: strings.NewReplacer(",", "", "'", "", " ", "", "’", ""),
		comma: strings.NewReplacer(".", "", "'", "", " ", "", "’", "", ",", "."),
	}
	multiples = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6}
)

// count is a cell as read under each decimal mark.
type count struct {
	cell      string
	value     [2]float64
	valid     [2]bool
	perSecond bool
}

func parseCount(cell string) count {
	c := count{cell: cell}
	// Most cells are plain, and a trace may have millions. Only three digits after a point can be a group.
	if whole, fraction, pointed := strings.Cut(cell, "."); allDigits(whole) && allDigits(fraction) && len(fraction) != 3 {
		value, err := strconv.ParseFloat(cell, 64)
		c.value[point], c.valid[point] = value, err == nil
		if !pointed {
			c.value[comma], c.valid[comma] = value, err == nil
		}
		return c
	}
	parts := number.FindStringSubmatch(cell)
	if parts == nil {
		return c
	}
	sign, written, exponent, multiple, unit := strings.Replace(parts[1], "−", "-", 1), parts[2], parts[3], parts[4], parts[5]
	for mark := range digits {
		if digits[mark].MatchString(written) {
			value, err := strconv.ParseFloat(sign+plainDigits[mark].Replace(written)+exponent, 64)
			c.value[mark], c.valid[mark] = value*multiples[multiple], err == nil
		}
	}
	c.perSecond = unit != ""
	return c
}

func allDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func isCount(cell string) bool { return parseCount(cell).valid != [2]bool{} }

func isMissing(cell string) bool {
	switch strings.ToLower(cell) {
	case "", "-", "–", "—", "null", "nil", "none", "undefined", "nan", "na", "n/a", "#n/a", "no data":
		return true
	}
	return false
}

// under gives the count, given the file's decimal mark.
func (c count) under(mark int) (float64, error) {
	if c.valid == [2]bool{} {
		return 0, fmt.Errorf("%.60q is not a count; write a number, or leave the cell empty if it is not known", c.cell)
	}
	if max(c.value[point], c.value[comma]) <= 0 && min(c.value[point], c.value[comma]) < 0 {
		return 0, fmt.Errorf("%.60q is negative, which a count of requests cannot be", c.cell)
	}
	if mark == unknownMark {
		if c.value[point] != c.value[comma] {
			return 0, fmt.Errorf("%.60q could be %v or %v; add --decimal point or --decimal comma", c.cell, c.value[point], c.value[comma])
		}
		mark = point
	}
	if !c.valid[mark] {
		return 0, fmt.Errorf("%.60q does not fit the decimal %s of this trace", c.cell, [...]string{"point", "comma"}[mark])
	}
	if c.value[mark] > maxCount {
		return 0, fmt.Errorf("%.60q is above the limit of %g", c.cell, maxCount)
	}
	return math.Abs(c.value[mark]), nil // -0 is 0
}

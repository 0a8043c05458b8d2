package trace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var requestsName = regexp.MustCompile(`(?i)^(requests?|request[ _]?count|hits|rps)$`)

// survey is what one pass over all the rows shows.
type survey struct {
	columns []column
	// dayFirst is the order that some date proves, or nil.
	dayFirst *bool
}

type column struct {
	counts, words int
	// marks counts the cells that only one decimal mark can explain.
	marks [2]int
}

func (t *table) survey() (survey, error) {
	var s survey
	for r := range t.rows() {
		if r.runaway {
			return s, unclosedQuote(r)
		}
		if s.dayFirst == nil {
			s.dayFirst = provenOrder(r.cell(t.time))
		}
		s.columns = append(s.columns, make([]column, max(0, len(r.cells)-len(s.columns)))...)
		for i, cell := range r.cells {
			if i != t.time && i != t.clock && !isMissing(cell) {
				s.columns[i].add(parseCount(cell))
			}
		}
	}
	return s, nil
}

func (c *column) add(n count) {
	if !n.valid[point] && !n.valid[comma] {
		c.words++
		return
	}
	c.counts++
	if !n.valid[comma] {
		c.marks[point]++
	} else if !n.valid[point] {
		c.marks[comma]++
	}
}

// countColumns gives the columns to add up: those asked for, or else the only one that can be meant.
func (t *table) countColumns(s survey, asked []string) ([]int, error) {
	var numeric, named, filled []int
	for i, c := range s.columns {
		if c.counts > c.words {
			numeric = append(numeric, i)
		}
		if c.counts+c.words > 0 {
			filled = append(filled, i)
			if requestsName.MatchString(t.header.cell(i)) {
				named = append(named, i)
			}
		}
	}
	// Beside named columns, one with no name holds row numbers, or the rest of a number cut at its comma.
	if unnamed := func(i int) bool { return t.header.cell(i) == "" }; slices.ContainsFunc(numeric, func(i int) bool { return !unnamed(i) }) {
		numeric = slices.DeleteFunc(numeric, unnamed)
	}
	switch {
	case len(asked) > 0 && len(numeric) > 0:
		return t.askedColumns(asked, numeric)
	case len(named) == 1:
		return named, nil
	case len(numeric) == 1:
		return numeric, nil
	case len(numeric) > 1:
		return nil, fmt.Errorf("line %d: several columns hold numbers (%s); choose with --column NAME, or add them up with --column '*'", t.firstLine, t.list(numeric))
	case len(filled) > 0:
		return filled[len(filled)-1:], nil // reading it names the cell that is no count
	}
	return nil, errors.New("no row has a count")
}

// spills says whether a comma without quotes has cut a column's number in two.
func (t *table) spills(r record, column int) bool {
	next := column + 1
	if t.separator != ',' || t.header.cells == nil || next == t.time {
		return false
	}
	return (t.header.cell(next) == "" || r.cell(len(t.header.cells)) != "") && isCount(r.cell(next))
}

func (t *table) askedColumns(asked []string, numeric []int) ([]int, error) {
	var chosen []int
	for _, name := range asked {
		before := len(chosen)
		name = strings.TrimSpace(name)
		for _, i := range numeric {
			if name == "*" || strings.EqualFold(name, t.name(i)) {
				chosen = append(chosen, i)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("--column %s: the columns that hold numbers are %s", name, t.list(numeric))
		}
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// name is a column's number, from 1, where the header has no name for it.
func (t *table) name(column int) string {
	if name := t.header.cell(column); name != "" {
		return name
	}
	return strconv.Itoa(column + 1)
}

func (t *table) list(columns []int) string {
	const most = 8
	var names []string
	for _, i := range columns[:min(len(columns), most)] {
		names = append(names, fmt.Sprintf("%.80q", t.name(i)))
	}
	if len(columns) > most {
		names = append(names, fmt.Sprintf("and %d more", len(columns)-most))
	}
	return strings.Join(names, ", ")
}

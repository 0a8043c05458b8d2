package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	maxDays = 100
	// A gap of over longGap periods gets a note.
	longGap = 10
	// Elapsed seconds start below this. A spreadsheet's day numbers, such as 46053, do not.
	maxFirstSecond = 10_000
)

// Options settle what a file leaves open. The zero value suits most files.
type Options struct {
	// Columns names the columns to add up; * is all that hold numbers.
	Columns []string
	// Zone is that of times written without one. Nil is UTC.
	Zone *time.Location
	// DayFirst and DecimalComma, if nil, are found from the file.
	DayFirst, DecimalComma *bool
}

// Read reads a trace from its text.
func Read(text string, o Options) (Trace, error) {
	text, err := asLines(text)
	if err != nil {
		return Trace{}, err
	}
	found, err := findTable(text)
	if err != nil {
		return Trace{}, err
	}
	seen, err := found.survey()
	if err != nil {
		return Trace{}, err
	}
	columns, err := found.countColumns(seen, o.Columns)
	if err != nil {
		return Trace{}, err
	}
	r := reader{table: found, columns: columns, mark: found.decimalMark(seen, columns, o.DecimalComma)}
	r.zone = cmp.Or(o.Zone, time.UTC)
	r.times = timeReader{zone: r.zone, dayFirst: cmp.Or(o.DayFirst, seen.dayFirst), elapsed: found.elapsed}
	for record := range found.rows() {
		if err := r.add(record); err != nil {
			return Trace{}, fmt.Errorf("line %d: %w", record.line, err)
		}
	}
	return r.finish()
}

func (t *table) decimalMark(s survey, columns []int, decimalComma *bool) int {
	var proofs [2]int
	for _, i := range columns {
		proofs[point] += s.columns[i].marks[point]
		proofs[comma] += s.columns[i].marks[comma]
	}
	switch {
	case decimalComma != nil && *decimalComma, decimalComma == nil && proofs[comma] > proofs[point]:
		return comma
	case decimalComma != nil, proofs[point] > 0, t.separator == ',':
		return point
	}
	return unknownMark
}

// reader turns a table's records into a Trace.
type reader struct {
	Trace
	table   table
	columns []int
	mark    int
	times   timeReader

	earliest, latest      row
	missing, firstMissing int
}

func (r *reader) add(rec record) error {
	at, err := r.times.read(r.table.timeOf(rec))
	if err != nil {
		return err
	}
	if last := r.columns[len(r.columns)-1]; r.table.spills(rec, last) {
		return fmt.Errorf("%.60q has more cells than the header; put a number that holds a comma in quotes", rec.cell(last)+","+rec.cell(last+1))
	}
	next, known := row{at: at, line: rec.line}, true
	for _, i := range r.columns {
		if isMissing(rec.cell(i)) {
			known = false // a part of a sum is not the sum
			continue
		}
		n := parseCount(rec.cell(i))
		value, err := n.under(r.mark)
		if err != nil {
			return err
		}
		next.value += value
		r.PerSecond = r.PerSecond || n.perSecond
	}
	if !known {
		r.missing, r.firstMissing = r.missing+1, cmp.Or(r.firstMissing, rec.line)
		return nil
	}
	return r.keep(next)
}

func (r *reader) keep(next row) error {
	if len(r.rows) == 0 {
		r.earliest, r.latest = next, next
	}
	other := r.earliest
	if next.at < r.earliest.at {
		r.earliest, other = next, r.latest
	} else if next.at > r.latest.at {
		r.latest = next
	}
	if r.latest.since(r.earliest) > maxDays*24*time.Hour {
		return fmt.Errorf("%s is too far from %s on line %d; the limit of a trace's span is %d days", r.stamp(next), r.stamp(other), other.line, maxDays)
	}
	r.rows = append(r.rows, next)
	return nil
}

func (r *reader) stamp(of row) string { return time.UnixMilli(of.at).In(r.zone).Format(time.RFC3339) }

func (r *reader) finish() (Trace, error) {
	if r.table.elapsed && r.earliest.at >= 1000*maxFirstSecond {
		return Trace{}, fmt.Errorf("line %d: %d is not a time; write it as %s", r.earliest.line, r.earliest.at/1000, timeForms)
	}
	slices.SortFunc(r.rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.line, b.line)) })
	for i := 1; i < len(r.rows); i++ {
		if a, b := r.rows[i-1], r.rows[i]; a.at == b.at && a.value != b.value {
			return Trace{}, fmt.Errorf("line %d: %s has another count on line %d; export one series, or give --timezone if the clocks went back then", b.line, r.stamp(b), a.line)
		}
	}
	r.rows = slices.CompactFunc(r.rows, func(a, b row) bool { return a.at == b.at })
	if r.latest.since(r.earliest) < time.Second {
		return Trace{}, errors.New("a trace needs at least two rows with a count, a second or more apart")
	}
	if r.missing > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("rows with no count are left out, not read as zero: %d, the first on line %d", r.missing, r.firstMissing))
	}
	r.noteLongestGap()
	return r.Trace, nil
}

func (r *reader) noteLongestGap() {
	from, to := r.rows[0], r.rows[1]
	for i, next := range r.rows[1:] {
		if next.since(r.rows[i]) > to.since(from) {
			from, to = r.rows[i], next
		}
	}
	if to.since(from) > longGap*r.Period() && from.value+to.value > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("a straight line bridges the %s between lines %d and %d", to.since(from), from.line, to.line))
	}
}

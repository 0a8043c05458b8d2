package trace

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// headRows is how many rows are searched for the header and the column of times.
const headRows = 200

var (
	timeName   = regexp.MustCompile(`(?i)^_?(t|ts|time|timestamp|date|datetime|seconds?|epoch)$`)
	summaryRow = regexp.MustCompile(`(?i)^(grand )?(totals?|sum|average|avg|mean|min|max|minimum|maximum):?$`)
)

// table says where a file keeps its times and counts.
type table struct {
	text      string
	separator rune
	// time is a column. So is clock, where the time of day stands apart from the date; otherwise it is -1.
	time, clock int
	// elapsed is true when the times are seconds from the start.
	elapsed   bool
	firstLine int
	header    record
}

// findTable takes the separator and the column that give the most times. A sep= line is thus
// one more title row. Commas come last, since they also stand inside numbers and dates.
func findTable(text string) (table, error) {
	var best table
	var bestHead, head []record
	bestScore := 0
	for _, separator := range "\t;|," {
		head = nil
		for r := range records(text, separator) {
			head = append(head, r)
			if len(head) == headRows {
				break
			}
		}
		if column, score, elapsed := timeColumn(head); score > bestScore {
			best, bestHead, bestScore = table{text: text, separator: separator, time: column, clock: -1, elapsed: elapsed}, head, score
		}
	}
	if bestScore == 0 || !best.findTop(bestHead) {
		return best, noTable(head)
	}
	return best, nil
}

// timeColumn scores dates above Unix times, which a large count can pass for.
// With neither, a column of small numbers will do if it has a name such as "second".
func timeColumn(head []record) (column, score int, elapsed bool) {
	var scores []int
	named, rows := -1, 0
	for _, r := range head {
		if len(r.cells) < 2 {
			continue
		}
		rows++
		scores = append(scores, make([]int, max(0, len(r.cells)-len(scores)))...)
		for i, cell := range r.cells {
			if _, ok := unixTime(cell); ok {
				scores[i] += 2
			} else if isDate(cell) {
				scores[i] += 4
			} else if timeName.MatchString(cell) {
				scores[i]++
				named = i
			}
		}
	}
	if len(scores) == 0 {
		return 0, 0, false
	}
	score = slices.Max(scores)
	if named >= 0 && scores[named] == 1 && score > 1 && score < rows {
		return named, 1, true // a spike, or a title's date, makes no column of times
	}
	return slices.Index(scores, score), score, score == 1 && named >= 0
}

func noTable(head []record) error {
	for _, r := range head {
		if r.runaway {
			return unclosedQuote(r)
		} else if slices.ContainsFunc(r.cells, startsWithDigit) {
			return fmt.Errorf("line %d: %.60q is not a time and a count; write a row as 2026-01-31T14:05:00Z,120", r.line, strings.Join(r.cells, ","))
		}
	}
	return errors.New("it has no rows of a time and a count, such as 2026-01-31T14:05:00Z,120")
}

func unclosedQuote(r record) error { return fmt.Errorf("line %d: a quote is never closed", r.line) }

// findTop parts the rows of data from the titles and the header above them.
func (t *table) findTop(head []record) bool {
	first := slices.IndexFunc(head, func(r record) bool {
		return t.hasTime(r) && (slices.ContainsFunc(r.cells[:t.time], isCount) || slices.ContainsFunc(r.cells[t.time+1:], isCount))
	})
	if first < 0 {
		first = slices.IndexFunc(head, t.hasTime)
		if first < 0 {
			return false
		}
	}
	if r := head[first]; !strings.Contains(r.cell(t.time), ":") && isDate(r.cell(t.time)) {
		t.clock = slices.IndexFunc(r.cells, isClock)
	}
	// A faulty first row must get its message, and not pass for a title.
	for first > 0 && len(head[first-1].cells) > 1 && startsWithDigit(head[first-1].cell(t.time)) {
		first--
	}
	if header := slices.IndexFunc(head[:first], func(r record) bool { return timeName.MatchString(r.cell(t.time)) }); header >= 0 {
		if faulty := slices.IndexFunc(head[header+1:first], func(r record) bool { return slices.ContainsFunc(r.cells, isCount) }); faulty >= 0 {
			first = header + 1 + faulty
		}
	}
	t.firstLine = head[first].line
	// The header is the fullest row above, and of equals the last. A row of units seldom is.
	most := 1
	for _, r := range head[:first] {
		names := len(slices.DeleteFunc(slices.Clone(r.cells), isMissing))
		if names >= most && len(r.cells) > max(t.time, 1) && !slices.ContainsFunc(r.cells, isDate) {
			t.header, most = r, names
		}
	}
	return true
}

func (t *table) hasTime(r record) bool {
	cell := r.cell(t.time)
	_, unix := unixTime(cell)
	return unix || isDate(cell) || t.elapsed && isCount(cell)
}

func (t *table) timeOf(r record) string {
	if t.clock < 0 {
		return r.cell(t.time)
	}
	return r.cell(t.time) + " " + r.cell(t.clock)
}

// rows leaves out totals, footnotes, and the header again where exports were joined.
func (t *table) rows() iter.Seq[record] {
	return func(yield func(record) bool) {
		for r := range records(t.text, t.separator) {
			if r.line >= t.firstLine && (r.runaway || !t.isAside(r)) && !yield(r) {
				return
			}
		}
	}
}

func (t *table) isAside(r record) bool {
	if startsWithDigit(r.cell(t.time)) || t.hasTime(r) {
		return false
	}
	return slices.Equal(r.cells, t.header.cells) || slices.ContainsFunc(r.cells, summaryRow.MatchString) || !slices.ContainsFunc(r.cells, isCount)
}

func startsWithDigit(cell string) bool { return cell != "" && unicode.IsDigit(rune(cell[0])) }

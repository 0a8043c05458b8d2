package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const maxLine = 64 << 10

// record is a row of the file that is not blank.
type record struct {
	line  int
	cells []string
	// runaway marks a quote that was never closed, and has swallowed the rows below.
	runaway bool
}

func (r record) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// asLines gives text with one kind of line end, or says why it is no CSV.
func asLines(text string) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", errors.New("it is not text; save a workbook as CSV, and unpack an archive")
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	number := 0
	for line := range strings.Lines(text) {
		number++
		if len(line) > maxLine {
			return "", fmt.Errorf("line %d is longer than the limit of %d KiB", number, maxLine>>10)
		}
	}
	return text, nil
}

func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\ufeff' }

func records(text string, separator rune) iter.Seq[record] {
	return func(yield func(record) bool) {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
		reader.TrimLeadingSpace = separator != '\t' // it would trim empty cells too
		for {
			cells, err := reader.Read()
			if err != nil {
				return // with these settings, the only error is the end
			}
			r := record{cells: cells}
			r.line, _ = reader.FieldPos(0)
			for i, cell := range cells {
				_, below, _ := strings.Cut(cell, "\n")
				r.runaway = r.runaway || strings.ContainsRune(below, separator)
				// NFKC makes plain ones of no-break spaces and full-width digits.
				cells[i] = strings.TrimFunc(norm.NFKC.String(cell), isPadding)
			}
			if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) && !yield(r) {
				return
			}
		}
	}
}

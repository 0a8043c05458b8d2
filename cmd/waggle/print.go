package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// outputFlags belongs to every command that prints.
type outputFlags struct {
	JSON bool `env:"-" xor:"format" help:"Print JSON."`
}

// show prints value as JSON if that was asked for, and otherwise what forPeople makes of it.
func show[T any](out io.Writer, flags outputFlags, value T, forPeople func(*page, T)) error {
	var p page
	if flags.JSON {
		encoded, err := json.MarshalIndent(value, "", "  ")
		if err != nil {
			return fmt.Errorf("encode the result: %w", err)
		}
		// The encoder leaves DEL, the C1 controls and the bidirectional marks as they are.
		for line := range strings.SplitSeq(string(encoded), "\n") {
			p.line("%s", line)
		}
	} else {
		forPeople(&p, value)
	}
	_, err := io.WriteString(out, p.text.String())
	return err
}

// page is text for a terminal. All that is added to it goes through plain.
type page struct{ text strings.Builder }

func (p *page) line(format string, args ...any) {
	p.text.WriteString(plain(fmt.Sprintf(format, args...)) + "\n")
}

// gap parts two blocks.
func (p *page) gap() {
	if p.text.Len() > 0 {
		p.line("")
	}
}

// section is a block of indented lines under a title. With no lines it is left out.
func (p *page) section(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.gap()
	p.line("%s:", title)
	for _, line := range lines {
		p.line("  %s", line)
	}
}

func linesOf[T fmt.Stringer](items []T) []string {
	var lines []string
	for _, item := range items {
		lines = append(lines, item.String())
	}
	return lines
}

// table is a block of aligned columns. With no rows it is left out.
func (p *page) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.gap()
	columns := tabwriter.NewWriter(&p.text, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // a Builder cannot fail
	}
	_ = columns.Flush()
}

// plain spells out, as JSON would, the characters that move a terminal's cursor or reorder its text.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// tell writes one line to standard error.
func (c console) tell(message string) {
	_, _ = fmt.Fprintln(c.err, "waggle:", plain(strings.Join(strings.Fields(message), " ")))
}

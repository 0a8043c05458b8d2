package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Read reads a trace from its text.
func Read(text string) (Trace, error) {
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(records) < 3 || len(records[0]) != 2 {
		return Trace{}, errors.Join(err, errors.New("a trace needs a header and two rows of timestamp,requests"))
	}
	var t Trace
	for i, cells := range records[1:] {
		at, badTime := time.Parse(time.RFC3339, cells[0])
		value, badValue := strconv.ParseFloat(cells[1], 64)
		if err := errors.Join(badTime, badValue); err != nil {
			return Trace{}, fmt.Errorf("line %d: %w", i+2, err)
		}
		t.rows = append(t.rows, row{at, value, i + 2})
	}
	return t, nil
}

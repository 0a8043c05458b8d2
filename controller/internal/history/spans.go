package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/history/store"
)

// Span is a time in which a controller that uses this store led.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Recorded is false if data was lost because the store was slow, full or dead.
	Recorded bool `json:"recorded"`
}

// Spans gives the spans that touch a time, uncut and oldest first. A term is split around its losses.
func (h *History) Spans(ctx context.Context, since, until time.Time) ([]Span, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	db, err := h.opened(ctx)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	h.saveTerm(time.Now())
	unwritten := maps.Clone(h.out.spans)
	h.mu.Unlock()
	rows, err := db.Spans(ctx, nanos(since), nanos(until))
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row store.Span) bool { return unwritten[row.ID].ID != 0 })
	rows = slices.AppendSeq(rows, maps.Values(unwritten))
	slices.SortFunc(rows, func(a, b store.Span) int { return cmp.Compare(a.Since, b.Since) })
	losses := slices.DeleteFunc(slices.Clone(rows), func(row store.Span) bool { return row.Recorded })

	spans := []Span{}
	for _, term := range rows {
		if !term.Recorded {
			continue
		}
		at := term.Since
		reach := func(end int64, recorded bool) {
			end = min(end, term.Until)
			if end <= at {
				return
			}
			if end >= nanos(since) && at <= nanos(until) {
				spans = append(spans, Span{From: moment(at), Until: moment(end), Recorded: recorded})
			}
			at = end
		}
		for _, loss := range losses {
			reach(loss.Since, true)
			reach(loss.Until, false)
		}
		reach(term.Until, true)
	}
	return spans, nil
}

package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/history/store"
	"github.com/waggle/waggle/pkg/api"
)

// mostTapeBytes bounds an answer. It holds an hour of some 400 tasks.
const mostTapeBytes = 16 << 20

// Tape is up to two minutes of one service's frames. They stay packed until they are played.
type Tape struct {
	Start, Writer int64
	Body          []byte
}

// Frames unpacks the samples and inputs, in the order that they were seen.
func (t Tape) Frames() ([]Frame, error) { return readFrames(t.Body) }

// Tapes gives the newest of the tapes that may touch a time, oldest first.
func (h *History) Tapes(ctx context.Context, service string, since, until time.Time) ([]Tape, error) {
	var tapes []Tape
	size := 0
	err := h.chunks(ctx, service, store.FrameStep, nanos(since.Add(-tapeTime)), nanos(until.Add(tapeTime)), func(chunk store.Chunk) error {
		if chunk.Service != service {
			return nil
		}
		tapes = append(tapes, Tape{Start: chunk.Start, Writer: chunk.Writer, Body: slices.Clone(chunk.Body)})
		size += len(chunk.Body)
		for size > mostTapeBytes {
			size -= len(tapes[0].Body)
			tapes = slices.Delete(tapes, 0, 1)
		}
		return nil
	})
	return tapes, err
}

// MergeTapes orders the tapes of several controllers. Of two copies it keeps the one that had grown further.
func MergeTapes(tapes []Tape) []Tape {
	slices.SortFunc(tapes, func(a, b Tape) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Writer, b.Writer), cmp.Compare(len(b.Body), len(a.Body)))
	})
	return slices.CompactFunc(tapes, func(a, b Tape) bool { return a.Start == b.Start && a.Writer == b.Writer })
}

// Finest splits a time into queries for a Series, oldest first, each at the finest step that is still kept for it.
func Finest(service string, since, until, now time.Time) (queries []api.Query) {
	all := tiers()
	// Splitting at an edge of the coarsest step cuts no cell in two, and the margin allows for other clocks.
	edge := time.Duration(all[len(all)-1].step) * time.Second
	for i, t := range all {
		from := since
		if kept := now.Add(-t.keep).Truncate(edge).Add(2 * edge); i < len(all)-1 && kept.After(since) {
			from = kept
		}
		if from.Before(until) {
			queries = append(queries, api.Query{Service: service, Since: from, Until: until, Limit: int((until.Unix()-from.Unix())/t.step) + 2})
			until = from.Add(-time.Nanosecond)
		}
	}
	slices.Reverse(queries)
	return queries
}

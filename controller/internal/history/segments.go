package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/history/store"
	"github.com/waggle/waggle/pkg/api"
)

// mostSegmentBytes bounds an answer. It holds an hour of some 400 tasks.
const mostSegmentBytes = 16 << 20

// Segment is up to two minutes of one service's frames. They stay packed until they are played.
type Segment struct {
	Start, Writer int64
	Body          []byte
}

// Frames unpacks the samples and inputs, in the order that they were seen.
func (t Segment) Frames() ([]Frame, error) { return readFrames(t.Body) }

// Segments gives the newest of the segments that may touch a time, oldest first.
func (h *History) Segments(ctx context.Context, service string, since, until time.Time) ([]Segment, error) {
	var segments []Segment
	size := 0
	err := h.chunks(ctx, service, store.FrameStep, nanos(since.Add(-segmentTime)), nanos(until.Add(segmentTime)), func(chunk store.Chunk) {
		if chunk.Service != service {
			return
		}
		segments = append(segments, Segment{Start: chunk.Start, Writer: chunk.Writer, Body: slices.Clone(chunk.Body)})
		size += len(chunk.Body)
		for size > mostSegmentBytes {
			size -= len(segments[0].Body)
			segments = slices.Delete(segments, 0, 1)
		}
	})
	return segments, err
}

// MergeSegments orders the segments of several controllers. Of two copies it keeps the one that had grown further.
func MergeSegments(segments []Segment) []Segment {
	slices.SortFunc(segments, func(a, b Segment) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Writer, b.Writer), cmp.Compare(len(b.Body), len(a.Body)))
	})
	return slices.CompactFunc(segments, func(a, b Segment) bool { return a.Start == b.Start && a.Writer == b.Writer })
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

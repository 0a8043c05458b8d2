package history

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/waggle/waggle/controller/internal/history/store"
	"github.com/waggle/waggle/pkg/api"
)

// phrases is the dictionary with which an event's JSON is deflated. It is part of the
// format: a change to it needs a new version.
const phrases = `"kind":"policy""kind":"deployed""kind":"resized""kind":"would_scale"Someone else changed the count from ` +
	`"warning":true,"waiting":"busy":"wait_seconds":"signal":"queue""signal":"memory""signal":"requestwait""unit":"seconds"` +
	`"reason":"cooldown""reason":"confirming_in""reason":"confirming_out""reason":"below_in""reason":"above_out"` +
	` replicas per replica It cannot grow unless max is raised above It does not shrink below its min of ` +
	`{"at":"20Z","kind":"scaled","kind":"held","node":"manager","from":1,"to":2,"reason":"steady","why":"cpu is ` +
	`","decision":{"at":"20Z","from":1,"to":2,"running":1,"min":1,"max":10,"reason":"steady","why":"cpu is ` +
	`","next":"It grows if cpu stays above 70%, or memory stays above . It shrinks if cpu stays below 45% for a scale-in period, and ` +
	`.","signal":"cpu","readings":[{"signal":"cpu","value":,"unit":"percent","out":70,"in":45,"target":60,"measured":2,"tasks":2,` +
	`"proposal":2,"reason":"steady","why":"cpu is ."}],"limits":[{"reason":"}],"limits":[]}}`

const longestEvent = 1 << 20

// packer encodes events. It keeps its compressor, which is large.
type packer struct {
	buffer   bytes.Buffer
	deflater *flate.Writer
}

// pack cannot fail: it writes to memory, at a valid level.
func (p *packer) pack(q queued) store.Event {
	row := q.row()
	q.Service = "" // the row has it
	text, err := json.Marshal(q.Event)
	if err != nil || len(text) > longestEvent {
		// JSON has no infinity. The event matters more than its numbers.
		text, _ = json.Marshal(api.Event{At: moment(row.At), Kind: q.Kind, Node: q.Node, From: q.From, To: q.To,
			Reason: q.Reason, Why: q.Why[:min(len(q.Why), longestEvent/8)]})
	}
	if p.deflater == nil {
		p.deflater, _ = flate.NewWriterDict(&p.buffer, flate.BestCompression, []byte(phrases))
	}
	p.buffer.Reset()
	p.buffer.WriteByte(firstVersion)
	p.deflater.Reset(&p.buffer)
	_, _ = p.deflater.Write(text)
	_ = p.deflater.Close()
	row.Body = bytes.Clone(p.buffer.Bytes())
	return row
}

// unpacker decodes events.
type unpacker struct {
	buffer   bytes.Buffer
	inflater io.Reader
}

func (u *unpacker) unpack(row store.Event) (event api.Event, err error) {
	d := decode(row.Body, eventsVersion)
	if d.err != nil {
		return event, d.err
	}
	packed := bytes.NewReader(d.body)
	if used, ok := u.inflater.(flate.Resetter); !ok || used.Reset(packed, []byte(phrases)) != nil {
		u.inflater = flate.NewReaderDict(packed, []byte(phrases))
	}
	u.buffer.Reset()
	if _, err := u.buffer.ReadFrom(io.LimitReader(u.inflater, longestEvent)); err != nil || json.Unmarshal(u.buffer.Bytes(), &event) != nil {
		return event, errBody
	}
	event.Service = row.Service
	return event, nil
}

// Events gives the newest q.Limit events from q.Since to q.Until, both included, oldest first.
func (h *History) Events(ctx context.Context, q api.Query) (api.History, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	db, err := h.opened(ctx)
	if err != nil {
		return api.History{}, err
	}
	limit, since, until := max(q.Limit, 1), nanos(q.Since), nanos(q.Until)
	var rows []store.Event
	unwritten := map[int64]api.Event{}
	h.mu.Lock()
	for _, e := range h.out.events {
		row := e.row()
		if row.At >= since && row.At <= until && (q.Service == "" || q.Service == e.Service) && (len(q.Kinds) == 0 || slices.Contains(q.Kinds, e.Kind)) {
			rows, unwritten[row.ID] = append(rows, row), e.Event
		}
	}
	h.mu.Unlock()
	stored, err := db.Events(ctx, q.Service, q.Kinds, since, until, limit+1)
	if err != nil {
		return api.History{}, err
	}
	rows = store.Newest(append(rows, stored...), limit+1)

	answer := api.History{Events: make([]api.Event, 0, len(rows)), Truncated: len(rows) > limit, Missing: []string{}}
	var u unpacker
	for _, row := range slices.Backward(rows[:min(limit, len(rows))]) {
		event, found := unwritten[row.ID]
		if !found {
			event, err = u.unpack(row)
			if err != nil {
				answer.Missing = unreadable()
				continue
			}
		}
		answer.Events = append(answer.Events, event)
	}
	return answer, nil
}

func unreadable() []string { return []string{"Some records are damaged, or from a newer Waggle."} }

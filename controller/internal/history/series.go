package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/waggle/waggle/controller/internal/history/store"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

// Series gives one service's numbers in at most q.Limit steps.
func (h *History) Series(ctx context.Context, q api.Query) (api.Series, error) {
	g := newGrid(q, time.Now(), 1)
	cells := make([]*cell, g.length)
	missing, err := h.cells(ctx, q.Service, g, func(service string, i int, c *cell) {
		if service == q.Service {
			if cells[i] == nil {
				cells[i] = &cell{}
			}
			cells[i].add(c)
		}
	})
	if err != nil {
		return api.Series{}, err
	}
	series := api.Series{
		Service: q.Service, Start: time.Unix(g.start, 0).UTC(), StepSeconds: int(g.step),
		Wanted: make([]*int, g.length), Running: make([]*int, g.length), Signals: []api.SignalSeries{}, Missing: missing,
	}
	// From new to old, so that a signal whose unit was changed is shown in its latest.
	for i, c := range slices.Backward(cells) {
		if c == nil {
			continue
		}
		series.Wanted[i], series.Running[i] = &c.wanted, &c.running
		for _, l := range c.levels {
			plot(&series, i, l)
		}
	}
	return series, h.plotAhead(ctx, &series, g)
}

func plot(series *api.Series, i int, l level) {
	at := slices.IndexFunc(series.Signals, func(s api.SignalSeries) bool { return s.Signal == l.signal })
	if at < 0 {
		line := func() []*float64 { return make([]*float64, len(series.Wanted)) }
		at = len(series.Signals)
		series.Signals = append(series.Signals, api.SignalSeries{Signal: l.signal, Unit: l.unit, Mean: line(), Peak: line(), Out: line(), In: line()})
	}
	s := series.Signals[at]
	if s.Unit != l.unit {
		return
	}
	if l.signal != policy.HTTPSignal {
		s.Out[i], s.In[i] = number(l.out), number(l.in)
	}
	if l.count > 0 {
		s.Mean[i], s.Peak[i] = number(rounded(l.sum/float64(l.count))), number(rounded(l.peak))
	}
}

func number(v float64) *float64 {
	if !finite(v) {
		return nil
	}
	return &v
}

// rounded drops the digits that a cell does not keep, so that 0.1 comes back as 0.1.
func rounded(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', -1, 32), 64)
	return v
}

// short does the same for the digits of a minute.
func short(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return v
}

// Trends gives every service's wanted count in at most q.Limit steps, of a minute or more.
func (h *History) Trends(ctx context.Context, q api.Query) (api.Trends, error) {
	g := newGrid(q, time.Now(), tiers()[1].step)
	trends := api.Trends{Start: time.Unix(g.start, 0).UTC(), StepSeconds: int(g.step), Wanted: map[string][]*int{}}
	var err error
	trends.Missing, err = h.cells(ctx, q.Service, g, func(service string, i int, c *cell) {
		line := trends.Wanted[service]
		if line == nil {
			line = make([]*int, g.length)
			trends.Wanted[service] = line
		}
		if line[i] == nil || *line[i] < c.wanted {
			line[i] = new(c.wanted)
		}
	})
	return trends, err
}

// cells visits the cells that lie in a grid, each with its step.
func (h *History) cells(ctx context.Context, service string, g grid, visit func(service string, i int, c *cell)) ([]string, error) {
	missing := []string{}
	since, until := nanos(time.Unix(g.start-g.start%g.tier.chunk, 0)), nanos(time.Unix(g.end()-1, 0))
	err := h.chunks(ctx, service, g.tier.step, since, until, func(chunk store.Chunk) {
		err := readCells(chunk.Body, func(c *cell) {
			if i, inside := g.place(c.at); inside {
				visit(chunk.Service, i, c)
			}
		})
		if err != nil {
			missing = unreadable()
		}
	})
	return missing, err
}

// chunks visits, oldest first, the chunks that start in a time. One in memory replaces its stored form.
func (h *History) chunks(ctx context.Context, service string, step, since, until int64, visit func(store.Chunk)) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	db, err := h.opened(ctx)
	if err != nil {
		return err
	}
	unwritten := h.unwritten(service, step, since, until)
	keys := slices.SortedFunc(maps.Keys(unwritten), func(a, b store.Key) int { return cmp.Compare(a.Start, b.Start) })
	catchUp := func(start int64) {
		for ; len(keys) > 0 && keys[0].Start < start; keys = keys[1:] {
			visit(store.Chunk{Key: keys[0], Body: unwritten[keys[0]]})
		}
	}
	err = db.Chunks(ctx, service, step, since, until, func(c store.Chunk) {
		catchUp(c.Start)
		if unwritten[c.Key] == nil {
			visit(c)
		}
	})
	if err != nil {
		return err
	}
	catchUp(until + 1)
	return nil
}

func (h *History) unwritten(service string, step, since, until int64) map[store.Key][]byte {
	found := map[store.Key][]byte{}
	wanted := func(k store.Key) bool {
		return k.Step == step && k.Start >= since && k.Start <= until && (service == "" || k.Service == service)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.catchUp()
	for key, body := range h.out.chunks {
		if wanted(key) {
			found[key] = body
		}
	}
	for name, r := range h.recorders {
		if service != "" && name != service {
			continue
		}
		if c, ok := r.chunk(step); ok && wanted(c.Key) {
			found[c.Key] = c.Body
		}
	}
	return found
}

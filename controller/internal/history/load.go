package history

import (
	"context"
	"time"

	"github.com/waggle/waggle/controller/internal/history/store"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/forecast"
)

// Used records what a service's tasks have just used.
func (h *History) Used(service string, usage api.Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.recorders[service]; r != nil {
		r.load.used(usage)
	}
}

// minutes gives those from since up to until. A chunk that cannot be read is a gap.
func (h *History) minutes(ctx context.Context, service string, since, until time.Time) ([]minute, error) {
	var found []minute
	err := h.chunks(ctx, service, store.LoadStep, nanos(since.Truncate(loadChunk*time.Second)), nanos(until)-1, func(chunk store.Chunk) {
		minutes, _ := readMinutes(chunk.Body)
		for _, m := range minutes {
			if chunk.Service == service && m.at >= since.Unix() && m.at*second < nanos(until) {
				found = append(found, m)
			}
		}
	})
	return inOrder(found), err
}

// Demand gives what a forecast learns from, oldest first.
func (h *History) Demand(ctx context.Context, service string, spans []forecast.Span) (demand []forecast.Minute, err error) {
	for _, span := range spans {
		minutes, err := h.minutes(ctx, service, span.Since, span.Until)
		if err != nil {
			return nil, err
		}
		for _, m := range minutes {
			demand = append(demand, m.signals...)
		}
	}
	return demand, nil
}

// Load gives a service's minutes, oldest first.
func (h *History) Load(ctx context.Context, q api.Query) ([]api.LoadMinute, error) {
	minutes, err := h.minutes(ctx, q.Service, q.Since, q.Until)
	load := make([]api.LoadMinute, len(minutes))
	for i, m := range minutes {
		load[i] = api.LoadMinute{At: time.Unix(m.at, 0).UTC(), Running: m.running}
		if u := m.usage; u != nil {
			load[i].Usage = &api.Usage{
				Cores: short(u.Cores), PeakCores: short(u.PeakCores), TaskCores: short(u.TaskCores), TaskMemory: short(u.TaskMemory),
			}
		}
		for _, s := range m.signals {
			load[i].Signals = append(load[i].Signals, api.Demand{Signal: s.Signal, Mean: short(s.Mean), Peak: short(s.Peak), Saturated: s.Saturated})
		}
	}
	return load, err
}

// plotAhead adds the forecast and the reserve to the steps of a series that have a count.
func (h *History) plotAhead(ctx context.Context, series *api.Series, g grid) error {
	minutes, err := h.minutes(ctx, series.Service, time.Unix(g.start-g.start%60, 0), time.Unix(g.end(), 0))
	raise := func(line *[]*int, i, count int) {
		if count == 0 || series.Wanted[i] == nil {
			return
		}
		if *line == nil {
			*line = make([]*int, g.length)
		}
		if have := (*line)[i]; have == nil || *have < count {
			(*line)[i] = &count
		}
	}
	for _, m := range minutes {
		for at := m.at; at < m.at+60; at += g.step {
			if i, inside := g.place(at); inside {
				raise(&series.Forecast, i, m.forecast)
				raise(&series.Reserve, i, m.reserve)
			}
		}
	}
	return err
}

// LoadHour gives all services' stored chunks of the first hour, from since on, that has any.
func (h *History) LoadHour(ctx context.Context, since time.Time) ([]store.Chunk, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	db, err := h.opened(ctx)
	if err != nil {
		return nil, err
	}
	return db.FirstChunks(ctx, store.LoadStep, nanos(since))
}

// LastLoadHour gives the start of the newest stored hour that began by a time, or 1970.
func (h *History) LastLoadHour(ctx context.Context, until time.Time) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	db, err := h.opened(ctx)
	if err != nil {
		return time.Time{}, err
	}
	start, err := db.RecordedBack(ctx, store.LoadStep, nanos(until), 1)
	return moment(start), err
}

// AdoptLoad stores what LoadHour gave on another controller.
func (h *History) AdoptLoad(ctx context.Context, chunks []store.Chunk) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	db, err := h.opened(ctx)
	if err != nil {
		return err
	}
	return db.Adopt(ctx, chunks)
}

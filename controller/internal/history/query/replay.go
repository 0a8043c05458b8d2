package query

import (
	"context"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/failure"
	"github.com/waggle/waggle/controller/internal/history"
	"github.com/waggle/waggle/controller/internal/history/replay"
	"github.com/waggle/waggle/controller/internal/instant"
	"github.com/waggle/waggle/pkg/api"
)

const (
	// replayTimeout leaves time to say so before the server's own timeout.
	replayTimeout = 50 * time.Second
	// Events are read a page at a time, since they are large until they are cut down.
	eventPage, mostEvents = 1000, 40_000
	mostPolicies          = 1000
)

// details is what a replay needs of a service, apart from its roll-ups and policies.
type details struct {
	Segments []history.Segment `json:"Tapes"` // the name that released controllers know
	Events   []api.Event
	// CutAt is set if there were too many events, and those before it are left out.
	CutAt time.Time
}

// Replay runs the decision over a service's history. It keeps a core busy, so it runs one at a time.
func (a *Querier) Replay(ctx context.Context, request api.ReplayRequest) (api.Replay, error) {
	now := time.Now()
	plan, err := replay.NewPlan(request, a.Defaults, now)
	if err != nil {
		return api.Replay{}, err
	}
	if !a.replaying.TryLock() {
		return api.Replay{}, failure.New(failure.ErrUnavailable, "this controller is busy with another replay; try again in a minute")
	}
	defer a.replaying.Unlock()
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	service, err := a.name(ctx, request.Service)
	if err != nil {
		return api.Replay{}, err
	}
	return plan.Run(ctx, a.recording(ctx, service, plan.Start(), plan.Until, now))
}

func (a *Querier) recording(ctx context.Context, service string, since, until, now time.Time) replay.Recording {
	question := Question{
		Events: []api.Query{
			{Service: service, Since: epoch(), Until: until, Kinds: []api.EventKind{api.PolicySet}, Limit: mostPolicies},
			{Since: since, Until: until, Kinds: []api.EventKind{api.Leading}, Limit: eventPage},
		},
		SpansUntil: time.Now(),
		Rollups:    history.Finest(service, since, until, now),
		Details:    &api.Query{Service: service, Since: since, Until: until},
	}
	parts, missing := a.gather(ctx, question)
	r := replay.Recording{Service: service, Missing: missing}
	for _, part := range parts {
		r.Segments = append(r.Segments, part.Details.Segments...)
		r.Events = slices.Concat(r.Events, part.Events[0].Events, part.Events[1].Events, part.Details.Events)
		r.CutAt = instant.Later(r.CutAt, part.Details.CutAt)
	}
	r.Segments = history.MergeSegments(r.Segments)
	r.Events = append(r.Events, gaps(parts, since, until, now, len(missing) == 0)...)
	r.Events = newest(api.History{Events: r.Events}, len(r.Events)).Events
	for i := range question.Rollups {
		for j := range parts {
			parts[j].Series = parts[j].Rollups[i]
			r.Missing = append(r.Missing, parts[j].Series.Missing...)
		}
		r.Rollups = append(r.Rollups, mergeSeries(parts, service))
	}
	r.Missing = slices.Compact(r.Missing)
	return r
}

func (a *Querier) ownDetails(ctx context.Context, q api.Query) (f details, err error) {
	f.Segments, err = a.Store.Segments(ctx, q.Service, q.Since, q.Until)
	if err != nil {
		return f, err
	}
	read := func(q api.Query) (api.History, error) {
		page, err := a.Store.Events(ctx, q)
		for _, e := range page.Events {
			f.Events = append(f.Events, api.Event{At: e.At, Kind: e.Kind, From: e.From, To: e.To, Reason: e.Reason})
		}
		return page, err
	}
	// A pause that still stands may have begun long before.
	decided := []api.EventKind{api.Scaled, api.WouldScale, api.Held}
	_, err = read(lastOf(q.Service, q.Since, decided...))
	q.Kinds, q.Limit = append(decided, api.Deployed, api.Resized), eventPage
	for err == nil {
		var page api.History
		page, err = read(q)
		if !page.Truncated || len(page.Events) == 0 {
			break
		}
		q.Until = page.Events[0].At.Add(-time.Nanosecond)
		if len(f.Events) >= mostEvents {
			f.CutAt = page.Events[0].At
			break
		}
	}
	return f, err
}

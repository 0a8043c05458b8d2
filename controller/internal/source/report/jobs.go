package report

import (
	"slices"
	"strings"
	"time"

	"github.com/waggle/waggle/controller/internal/instant"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/report/wire"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// queueView is one queue as all processes see it. Each reports the whole queue,
// so only the jobs that they started are summed.
type queueView struct {
	depth, busy, wait figure
	startRate         float64
	rated             bool
}

// figure has a zero time if nobody reports it.
type figure struct {
	value float64
	at    time.Time
}

func (v *queueView) add(q *wire.Queue, p *process) {
	if q.Depth != nil && p.last.After(v.depth.at) {
		v.depth = figure{*q.Depth, p.last}
	}
	if q.Busy != nil && q.Started != nil { // an adapter that sees only its own jobs
		v.busy = figure{v.busy.value + *q.Busy, instant.Earlier(v.busy.at, p.last)}
	} else if q.Busy != nil && p.last.After(v.busy.at) {
		v.busy = figure{*q.Busy, p.last}
	}
	if q.Wait != nil {
		v.wait = figure{max(v.wait.value, *q.Wait), instant.Earlier(v.wait.at, p.last)}
	}
	if q.Started != nil {
		v.startRate, v.rated = v.startRate+*q.Started/max(p.last.Sub(p.previous).Seconds(), 1), true
	}
}

// queues gives the queues that the patterns match, and a pattern that matches none, if any.
func (f *feed) queues(now time.Time, patterns []string) (views map[string]*queueView, unmatched string) {
	views = map[string]*queueView{}
	matched := make([]bool, len(patterns))
	for _, p := range f.live(now) {
		for name, q := range p.queues {
			for i, pattern := range patterns {
				if views[name] == nil && matches(pattern, name) {
					views[name] = &queueView{}
				}
				matched[i] = matched[i] || matches(pattern, name)
			}
			if view := views[name]; view != nil {
				view.add(q, p)
			}
		}
	}
	if i := slices.Index(matched, false); i >= 0 {
		unmatched = patterns[i]
	}
	return views, unmatched
}

// matches takes a * for any text, and all else as it stands.
func matches(pattern, name string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, head)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		head, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(name, head)
		}
		_, name, ok = strings.Cut(name, head)
		if !ok {
			return false
		}
	}
}

// jobs reads queue or jobwait.
func (f *feed) jobs(now time.Time, signal *policy.Signal) (sample decision.Sample) {
	views, unmatched := f.queues(now, signal.Queues.Names())
	backlog, work := signal.Class == policy.Backlog, &sample.Work
	lacking, allBusy := false, true
	for _, view := range views {
		read := view.wait
		if backlog {
			read = view.depth
		}
		lacking, allBusy = lacking || read.at.IsZero(), allBusy && !view.busy.at.IsZero()
		sample.Value, sample.AsOf = max(sample.Value, read.value), instant.Earlier(sample.AsOf, read.at)
		work.Waiting, work.Busy = work.Waiting+view.depth.value, work.Busy+view.busy.value
		work.BusyAt = instant.Earlier(work.BusyAt, view.busy.at)
		if !backlog && view.rated {
			work.Arriving, work.Rated = work.Arriving+view.startRate, true
		}
	}
	work.Completing, sample.Known = work.Arriving, !sample.AsOf.IsZero()
	if !allBusy && work.Busy == 0 {
		work.BusyAt = time.Time{} // jobs may be running in a queue that does not say
	}
	if backlog {
		sample.Value = work.Waiting + work.Busy
	}
	switch {
	case unmatched != "":
		sample.Gap = source.Gap(source.NoQueue, "the reports name no queue that matches %q", unmatched)
	case lacking && backlog:
		sample.Gap = source.Gap(NotReported, "a queue is reported with no depth, which Python's adapters and those for Ruby's database queues never send; "+
			"scale on jobwait, or read the queue from its broker or database")
	case lacking:
		sample.Gap = source.Gap(NotReported, "a queue is reported with no job queue time, which Node's adapters never send; "+
			"scale on queue, or read jobwait from Redis")
	}
	return sample
}

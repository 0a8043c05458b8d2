package report

import (
	"context"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/report/wire"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// Reasons that reports give for a missing value.
const (
	NoReports      decision.Reason = "no_reports"
	FewReports     decision.Reason = "few_reports"
	NoHeader       decision.Reason = "no_request_start"
	NotReported    decision.Reason = "not_reported"
	UnknownService decision.Reason = "unknown_service"
)

// Serves implements source.Sampler.
func (*Store) Serves(signal *policy.Signal) bool { return signal.Source == policy.Reports }

// Sample implements source.Sampler.
func (s *Store) Sample(_ context.Context, now time.Time, world *model.Snapshot, targets []source.Target) []source.Result {
	reporterOf := world.Reporters()
	results := make([]source.Result, len(targets))
	for i, target := range targets {
		sample := s.sample(now, world, target, reporterOf(target.Service, target.Signal.From))
		sample.At, sample.Running = now, ranAt(target.Service, sample.AsOf)
		results[i] = source.Result{Target: target, Sample: sample}
	}
	return results
}

func (s *Store) sample(now time.Time, world *model.Snapshot, target source.Target, reporter *model.Service) decision.Sample {
	if !slices.Contains([]string{"rps", "requestwait", "responsetime", "queue", "jobwait"}, target.Signal.Name) {
		return decision.Sample{Gap: source.UnknownSignal(target.Signal)}
	}
	if reporter == nil {
		return decision.Sample{Gap: source.Gap(UnknownService, "no service is named %s, in this stack or in full; correct the from label", target.Signal.From)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.feed(reporter.ID)
	mark := f.watermark(now, reporter)
	switch {
	case mark.IsZero():
		return decision.Sample{Gap: source.Gap(NoReports, `%s sends no reports; give it an adapter, set JUDOSCALE_URL: `+
			`"http://waggle:7071/report/{{.Task.ID}}" in its environment, and join it to the network waggle`, reporter.Name)}
	case target.Signal.Stat == "":
		return f.jobs(now, target.Signal)
	}
	s.judge(now, world, reporter, f)
	return f.requests(now, mark, target)
}

// ranAt counts the running tasks that had started by then.
func ranAt(service *model.Service, then time.Time) (count int) {
	for _, t := range service.Tasks {
		if t.Phase == swarm.Running && (then.IsZero() || !t.Since.After(then)) {
			count++
		}
	}
	return max(count, min(service.Running, 1))
}

// requests reads requestwait, responsetime or rps over the window that ends at the watermark.
func (f *feed) requests(now, mark time.Time, target source.Target) decision.Sample {
	service, signal := target.Service, target.Signal
	to := mark.Unix()
	from := min(max(mark.Add(-signal.Window).Unix(), f.began.Unix()), to-1)
	var judged wire.Requests
	var count float64
	for _, t := range f.tasks {
		all := t.sum(from, to)
		count += all.Count()
		judged.Add(t.sum(max(from, t.excusedUntil), to))
	}
	rate := count / float64(to-from)
	sample := decision.Sample{AsOf: mark, Known: true, Work: decision.Work{Arriving: rate, Completing: rate, Rated: true}}
	reporting := f.reporting(now, service)
	if float64(reporting) < service.Policy.Coverage*float64(service.Running) {
		sample.Gap = source.Gap(FewReports, "only %d of %d running tasks report", reporting, service.Running)
	}

	waits := signal.Name == "requestwait"
	switch {
	case signal.Class == policy.Load:
		sample.Value = rate
	case waits && f.onlyProbed(from, to, service) && !f.awaitsSiblings(now, service, reporting):
		sample.Work = decision.Work{Rated: true}
	// A long request gives its two times in different windows.
	case waits && judged.Work.N > 0 && now.Sub(f.waitSeen) > signal.Window+time.Minute+deadAfter:
		return decision.Sample{Gap: source.Gap(NoHeader, "requests are reported with no queue time, so the proxy sets no X-Request-Start header; "+
			"have it set one, or scale on responsetime or rps")}
	case !waits && judged.Work.N == 0 && judged.Wait.N > 0:
		return decision.Sample{Gap: source.Gap(NotReported, "requests are reported with no app time: none has finished, or the adapter is too old to send it")}
	case f.awaitsSiblings(now, service, reporting):
		return decision.Sample{Gap: decision.Cause{Reason: decision.Collecting}}
	case signal.Stat == policy.P95:
		return f.withPercentile(sample, from, to, waits, judged)
	case waits:
		sample.Value = judged.Wait.Mean()
	default:
		sample.Value = judged.Work.Mean()
	}
	return sample
}

// onlyProbed says whether the requests of a time are no more than healthchecks make, which pass no
// proxy and so have no queue time. Should they be real after all, one task could serve them with no
// queue. It needs no memory of earlier requests, so a new leader judges as the last one did.
func (f *feed) onlyProbed(from, to int64, service *model.Service) bool {
	const (
		probeRate = 2   // a second, for each task: Docker's check and a proxy's
		mostBusy  = 0.5 // of one request at a time, for all tasks together
	)
	seconds, busy := float64(to-from), 0.0
	for id, t := range f.tasks {
		tasks, all := 1, t.sum(from, to)
		if id == "" {
			tasks = max(service.Running, 1)
		}
		if all.Wait.N > 0 || all.Work.N > probeRate*seconds*float64(tasks) {
			return false
		}
		busy += all.Work.Total
	}
	return busy <= mostBusy*seconds
}

func (f *feed) withPercentile(sample decision.Sample, from, to int64, waits bool, judged wire.Requests) decision.Sample {
	all, sketched := wire.NewSketch(), false
	for _, t := range f.tasks {
		t.merge(all, from, to, waits)
		sketched = sketched || len(t.sketches) > 0
	}
	if !sketched && judged.Count() > 0 { // the label has only just asked for a percentile
		return decision.Sample{Gap: decision.Cause{Reason: decision.Collecting}}
	}
	if value, err := all.GetValueAtQuantile(0.95); err == nil { // it fails for no requests
		sample.Value = value
	}
	return sample
}

package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source/report/wire"
	"github.com/waggle/waggle/controller/internal/swarm"
	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

const (
	// A slow task takes this many times as long as its siblings, and this many seconds more.
	slowFactor, slowMargin = 3, 0.025
	fewestTasks            = 3
	fewestRequests         = 5
	// confirmAfter is long enough for at least one more report.
	confirmAfter = 15 * time.Second
)

// Outlier is a task that has stayed far slower than its siblings.
type Outlier struct {
	ServiceID, TaskID string
	// Since is when it first seemed slow.
	Since time.Time

	shown api.Outlier
}

// Outliers lists the confirmed ones, by service name and task ID.
func (s *Store) Outliers() (list []Outlier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.feeds {
		for _, t := range f.tasks {
			if t.outlier != nil {
				list = append(list, *t.outlier)
			}
		}
	}
	slices.SortFunc(list, func(a, b Outlier) int {
		return cmp.Or(cmp.Compare(a.shown.Service, b.shown.Service), cmp.Compare(a.TaskID, b.TaskID))
	})
	return list
}

// pace is a task's time per request, beside the median of its siblings'.
type pace struct {
	id         string
	own, usual float64
}

func perRequest(r wire.Requests) (seconds float64, enough bool) {
	return r.Wait.Mean() + r.Work.Mean(), r.Count() >= fewestRequests
}

func slow(own, usual float64) bool { return own > usual*slowFactor && own > usual+slowMargin }

// warmTasks lists the tasks that are past their warm-up, unless outliers are off.
func warmTasks(now time.Time, service *model.Service) (ids []string) {
	if service.Policy == nil || service.Policy.Outlier == policy.OutlierOff {
		return nil
	}
	for _, t := range service.Tasks {
		if t.Phase == swarm.Running && now.Sub(t.Since) >= service.Policy.Warmup {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// awaitsSiblings is true during the first round of reports from a service that
// is large and old enough to have an outlier, whose report might be the first.
func (f *feed) awaitsSiblings(now time.Time, service *model.Service, reporting int) bool {
	return reporting < fewestTasks && now.Sub(f.began) <= 2*reportEvery && len(warmTasks(now, service)) >= fewestTasks
}

// suspects gives the slow tasks. Unless they are a minority, it is the service that is slow.
func (f *feed) suspects(now time.Time, service *model.Service) map[string]pace {
	var paces []pace
	from := f.watermark(now, service).Add(-reportEvery).Unix()
	for _, id := range warmTasks(now, service) {
		if t := f.tasks[id]; t.reports(now) {
			if own, enough := perRequest(t.sum(from, math.MaxInt64)); enough {
				paces = append(paces, pace{id: id, own: own})
			}
		}
	}
	if len(paces) < fewestTasks {
		return nil
	}
	slices.SortFunc(paces, func(a, b pace) int { return cmp.Compare(a.own, b.own) })
	// The siblings of any task in the slower half have this one in their middle.
	usual, suspects := paces[(len(paces)-1)/2].own, map[string]pace{}
	for _, p := range paces {
		p.usual = usual
		if slow(p.own, usual) {
			suspects[p.id] = p
		}
	}
	if 2*len(suspects) >= len(paces) {
		return nil
	}
	return suspects
}

// judge excuses a slow task at once, and names it when later requests are slow too.
func (s *Store) judge(now time.Time, world *model.Snapshot, service *model.Service, f *feed) {
	suspects := f.suspects(now, service)
	for id, t := range f.tasks {
		p, suspected := suspects[id]
		if !suspected {
			t.suspected, t.outlier = time.Time{}, nil
			continue
		}
		t.suspected, t.excusedUntil = cmp.Or(t.suspected, now), now.Unix()
		if t.outlier != nil {
			t.outlier.shown.Seconds, t.outlier.shown.SiblingSeconds = p.own, p.usual
			continue
		}
		lately, enough := perRequest(t.sum(t.suspected.Unix(), math.MaxInt64))
		if now.Sub(t.suspected) < confirmAfter || !enough || !slow(lately, p.usual) {
			continue
		}
		node := world.NodeName(service.Task(id).NodeID)
		t.outlier = &Outlier{service.ID, id, t.suspected, api.Outlier{
			Service: service.Name, Task: id, Node: node, Since: t.suspected.UTC(), Seconds: p.own, SiblingSeconds: p.usual,
		}}
		s.log.Warn("outlier", zap.String("service", service.Name), zap.String("task", id), zap.String("node", node),
			zap.Float64("seconds", p.own), zap.Float64("sibling_seconds", p.usual))
	}
}

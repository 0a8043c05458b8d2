package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/waggle/waggle/controller/internal/swarm"
)

const (
	// A task that fails sooner than this after its start is in a crash loop. The next
	// one in its slot counts as running only when it has lasted as long.
	provenAfter = 10 * time.Second
	// Swarm creates a replacement as it gives up on the task before. A task that
	// came later than this belongs to a scale-out that reuses the slot.
	replacedWithin = 5 * time.Second
	// deathsFor is how long a death is counted.
	deathsFor     = 5 * time.Minute
	maxDepartures = 1000
)

// failure is why a slot has no task that has proved itself.
type failure struct {
	why string
	// lasted is true if the failed task had proved itself, so that the next is trusted at once.
	lasted bool
}

// departure is a task that we saw running, and that runs no more.
type departure struct {
	taskID string
	at     time.Time
	lasted bool
	// death is Swarm's error. It is empty until a listing has shown how the task ended.
	death string
}

// exit is about the replicas whose tasks Swarm will not replace.
type exit struct {
	count int
	why   string
}

// forgetFailures is for a new template, against which nothing is known.
func (s *Service) forgetFailures() { s.failures, s.departures, s.exit = nil, nil, exit{} }

// awaitsHistory says whether a task has gone, and only a listing of ended tasks can say why.
func (s *Service) awaitsHistory() bool {
	return slices.ContainsFunc(s.departures, func(d departure) bool { return d.death == "" })
}

// failedOnItsSpec leaves out the failures of older specs.
func (s *Service) failedOnItsSpec(task swarm.Task) bool {
	return task.Stage == swarm.Failed && task.EndedOn == s.Template
}

func errorOf(task swarm.Task) string { return cmp.Or(task.Error, "a task failed") }

// lastEnded gives the newest of each slot's ended tasks.
func lastEnded(listed []swarm.Task) map[int]swarm.Task {
	var last map[int]swarm.Task
	for _, task := range listed {
		if task.Phase != swarm.Ended {
			continue
		}
		if last == nil {
			last = map[int]swarm.Task{}
		}
		other, found := last[task.Slot]
		if !found || cmp.Or(task.CreatedAt.Compare(other.CreatedAt), task.Since.Compare(other.Since)) > 0 {
			last[task.Slot] = task
		}
	}
	return last
}

// departuresOf keeps the recent deaths, and the tasks that may turn out to be such. listed is sorted by ID.
func departuresOf(was *Service, listed []swarm.Task, withEnded bool, now time.Time) []departure {
	candidates := slices.Clone(was.departures)
	for _, task := range was.Tasks {
		if task.Phase != swarm.Running {
			continue
		}
		if is := taskIn(listed, task.ID); is == nil || is.Phase != swarm.Running {
			candidates = append(candidates, departure{taskID: task.ID, at: now, lasted: now.Sub(task.Since) >= provenAfter})
		}
	}
	var kept []departure
	for _, d := range candidates {
		if task := taskIn(listed, d.taskID); task != nil && was.failedOnItsSpec(*task) {
			d.death = errorOf(*task)
		}
		if now.Sub(d.at) < deathsFor && (d.death != "" || !withEnded) {
			kept = append(kept, d)
		}
	}
	return kept[max(0, len(kept)-maxDepartures):]
}

// judgeSlots finds the slots whose tasks fail. It sets a task back to Waiting while it is too young to end a crash loop.
func (s *Service) judgeSlots(was *Service, ended map[int]swarm.Task, now time.Time) map[int]failure {
	var failures map[int]failure
	for i := range s.Tasks {
		task := &s.Tasks[i]
		if task.Phase == swarm.Running && now.Sub(task.Since) >= provenAfter {
			continue
		}
		f, found := s.failureBehind(*task, ended, was.failures)
		if !found {
			continue
		}
		if task.Phase == swarm.Running && !f.lasted {
			task.Phase = swarm.Waiting
		}
		if failures == nil {
			failures = map[int]failure{}
		}
		failures[task.Slot] = f
	}
	return failures
}

// failureBehind gives the failure of a wanted task, or of the one that it replaces.
func (s *Service) failureBehind(task swarm.Task, ended map[int]swarm.Task, known map[int]failure) (failure, bool) {
	failed := task
	if task.Stage != swarm.Failed {
		before, found := ended[task.Slot]
		if !found { // the listing lacks ended tasks, or Swarm keeps none
			f, failing := known[task.Slot]
			return f, failing
		}
		if task.CreatedAt.After(before.Since.Add(replacedWithin)) {
			return failure{}, false
		}
		failed = before
	}
	lasted := slices.ContainsFunc(s.departures, func(d departure) bool { return d.taskID == failed.ID && d.lasted })
	return failure{why: errorOf(failed), lasted: lasted}, s.failedOnItsSpec(failed)
}

// exitOf counts the slots that the restart policy has left without a task.
func (s *Service) exitOf(ended map[int]swarm.Task, withEnded bool) exit {
	missing := s.Replicas - len(s.Tasks)
	if missing <= 0 || s.Stopping.Final == "" {
		return exit{}
	}
	if !withEnded {
		return exit{min(missing, s.exit.count), s.exit.why}
	}
	taken := make(map[int]bool, len(s.Tasks))
	for _, task := range s.Tasks {
		taken[task.Slot] = true
	}
	var found exit
	for slot, task := range ended {
		if taken[slot] || task.EndedOn != s.Template {
			continue
		}
		how := "a task exited with code 0"
		if task.Stage == swarm.Failed {
			how = errorOf(task)
		}
		// max picks the same one of several errors at each listing.
		found.why = max(found.why, fmt.Sprintf("%s, and under restart_policy %s Swarm does not replace it", how, s.Stopping.Final))
		found.count = min(missing, found.count+1)
	}
	return found
}

// countFailing counts the failing slots in which nothing runs or waits for room. The error may be
// from any failing slot: in a start-first update, the old task runs on beside the one that fails.
func (s *Service) countFailing() (count int, why string) {
	if len(s.failures) == 0 {
		return 0, ""
	}
	count = len(s.failures)
	excused := map[int]bool{}
	for _, task := range s.Tasks {
		f, failing := s.failures[task.Slot]
		switch {
		case !failing:
		case task.Phase == swarm.Waiting:
			why = max(why, f.why)
		default:
			excused[task.Slot] = true
		}
	}
	return count - len(excused), why
}

// countDeaths also gives the error of the latest.
func (s *Service) countDeaths() (count int, why string) {
	for _, d := range s.departures {
		if d.death != "" {
			count++
			why = d.death
		}
	}
	return count, why
}

package simulation

import (
	"context"
	"fmt"
	"strings"
	"time"

	fake "github.com/waggle/waggle/controller/internal/fakeengine"
	"github.com/waggle/waggle/pkg/api"
)

const (
	// patience is how long an overload may meet with neither growth nor warning, beyond the service's own timing.
	patience = time.Minute
	// sampling is the part of that timing that no label of the scenario sets: a window, and a slow query.
	sampling = 10 * time.Second
	// idlePatience is how long an idle service above its floor may go without a scale-in. It is
	// twice the default streak and cooldown, plus a warm-up.
	idlePatience = 7 * time.Minute
	// takeover is how long no controller may lead while one with a healthy Engine runs.
	takeover = 30 * time.Second
	// statusEvery is how often the status is read for no special cause.
	statusEvery = time.Minute
)

// verdicts is what the checker remembers of a service.
type verdicts struct {
	judged                int // writes
	grew, shrank          fake.Write
	grewFreely            bool // the last growth was a signal's
	images                []string
	owed                  int // the highest count that a deploy has lowered
	undone                int // scale-ins, since steadySince
	tasksBefore, tasksNow []fake.Task
	// rolledBack is true while Swarm has rolled back to the very release that failed.
	rolledBack bool

	// warned is true while the log's last word on it is a warning.
	warned bool
	// Each of these is the last moment at which the thing was not so.
	steadySince, stalledSince, idleSince, misledSince time.Time
}

// check judges the last second.
func (w *world) check(now time.Time) {
	leader, fit := w.readLogs(now)
	if leader != nil || !fit {
		w.ledAt = now
	}
	if since := later(w.ledAt, w.upsetAt); now.Sub(since) > takeover {
		w.journal.broke(leaderless, "", "none has led since %s", clock(since.Sub(w.began)))
	}
	if leader != nil && now.Sub(w.began)%statusEvery == 0 {
		w.checkStatus(leader)
	}
	for _, s := range w.services {
		s.checkSteady(now)
		s.checkWrites()
		s.checkStall(now, leader)
		s.checkIdle(now)
		s.checkRollback(now)
		s.tasksBefore = s.tasksNow
	}
	w.locked(func() { w.attempts = w.attempts[:0] })
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// readLogs gives the controller that says it leads, and whether any has a healthy Engine.
func (w *world) readLogs(now time.Time) (leader *process, fit bool) {
	for _, m := range w.managers {
		if m.faulty.Load() {
			w.slowAt = now
		}
		if m.process == nil {
			continue
		}
		lines, leading := m.process.news()
		if leading {
			leader = m.process
		}
		fit = fit || !m.faulty.Load()
		for _, l := range lines {
			w.readLine(m.process, l)
		}
	}
	return leader, fit
}

func (w *world) readLine(p *process, l line) {
	switch s := w.service(l.Service); {
	case l.Msg == "leading":
		w.journal.count(tally{terms: 1})
		p.complains = false
		for _, s := range w.services {
			s.warned = false
		}
	case l.Msg == "docker unreachable", l.Msg == "lease unavailable", l.Msg == "state not loaded":
		p.complains = true
	case s != nil && (l.Msg == "holding" || l.Msg == "scaled" || l.Msg == "write failed"):
		s.warned = l.Level == "warn"
		if s.warned {
			w.journal.count(tally{warnings: 1})
		}
	}
}

func (w *world) checkLine(l line) {
	if (l.Msg == "scaled" || l.Msg == "holding") && (l.Reason == "" || l.Why == "" || len(l.Readings) <= len("[]")) {
		w.journal.broke(unexplained, l.Service, "has a line without its reason, sentence or readings: %+v", l)
	}
	if l.Msg == "holding" && l.Level == "warn" && (l.Concern == "" || l.Fix == "") {
		w.journal.broke(silentStall, l.Service, "has a warning without its cause or fix: %+v", l)
	}
}

// status asks a leader, and gives false if it does not answer at once, as when it is still taking over.
func (w *world) status(leader *process) (api.Status, bool) {
	ctx, cancel := context.WithTimeout(w.ctx, time.Millisecond)
	defer cancel()
	status, err := leader.api.Status(ctx)
	return status, err == nil
}

func (w *world) checkStatus(leader *process) {
	status, _ := w.status(leader)
	for _, s := range status.Services {
		if d := s.Decision; !d.At.IsZero() && (d.Reason == "" || d.Why == "" || len(d.Readings) == 0 || strings.Contains(d.Why, "%!")) {
			w.journal.broke(unexplained, s.Name, "has a status without its reason, sentence or readings: %+v", d)
		}
	}
}

// outOfReach says whether no controller can be expected to act, and each that runs has said so.
func (w *world) outOfReach() bool {
	for _, m := range w.managers {
		if m.process != nil && !(m.faulty.Load() && m.process.complains) {
			return false
		}
	}
	return true
}

func (s *service) checkSteady(now time.Time) {
	m, was := s.now(), s.since(time.Second)[0]
	if m.demand != was.demand || m.floor != was.floor || m.hindered || m.blind || m.overridden {
		s.steadySince, s.undone = now, 0
	}
}

// need says why the service should grow, if it should.
func (s *service) need(m moment) string {
	switch {
	case m.running < m.wanted:
		return "short of running tasks"
	case m.overridden:
		return ""
	case m.wanted < m.floor:
		return "below its floor"
	case m.wanted == 0 && m.jobs > 0, m.wanted > 0 && s.pressure(m, m.running) > overload:
		return "overloaded"
	default:
		return ""
	}
}

// checkStall wants a service in need to grow, or to carry a warning both in the log and in the status.
// A fault of the managers starts the time anew, and a change of leader without one does not.
func (s *service) checkStall(now time.Time, leader *process) {
	w, m, was := s.world, s.now(), s.since(time.Second)[0]
	need := s.need(m)
	gained := m.wanted > was.wanted || (m.running > was.running && !m.hindered)
	if need == "" || gained || w.outOfReach() {
		s.stalledSince = now
	}
	since := later(s.stalledSince, w.upsetAt)
	if now.Sub(since) <= patience+sampling+s.timing+s.startDelay {
		return
	}
	shown := "no leader answers"
	if leader != nil {
		status, _ := w.status(leader)
		for _, listed := range status.Services {
			if listed.Name != s.Name {
				continue
			}
			if listed.Decision.Warning && s.warned {
				// The warning must stand for as long as the need does, so it is soon looked at again.
				s.stalledSince = since.Add(20 * time.Second)
				return
			}
			shown = fmt.Sprintf("the status has %s (warning: %t): %s", listed.Decision.Reason, listed.Decision.Warning, listed.Decision.Why)
		}
	}
	w.journal.broke(silentStall, s.Name, "is %s at %d of %d since %s or before; the log warns: %t; %s",
		need, m.running, m.wanted, clock(since.Sub(w.began)), s.warned, shown)
	s.stalledSince = now
}

// checkIdle wants a healthy service with no load to keep shrinking until it is at its floor.
func (s *service) checkIdle(now time.Time) {
	w, m, was := s.world, s.now(), s.since(time.Second)[0]
	if m.demand > 0 || m.jobs > 0 || m.wanted <= m.floor || m.wanted < was.wanted || m.hindered || m.blind || m.overridden || w.outOfReach() {
		s.idleSince = now
	}
	if since := later(s.idleSince, w.upsetAt); now.Sub(since) > idlePatience {
		w.journal.broke(neverShrinks, s.Name, "is idle at %d, above %d, since %s", m.wanted, m.floor, clock(since.Sub(w.began)))
	}
}

// checkRollback wants a release that Swarm rolled back not to stay, though Waggle's write made it the previous spec too.
func (s *service) checkRollback(now time.Time) {
	w, m := s.world, s.now()
	if !strings.HasPrefix(m.update, "rollback") && m.update != "" || m.image != s.images[len(s.images)-1] {
		s.rolledBack = false
	}
	s.rolledBack = s.rolledBack || (strings.HasPrefix(m.update, "rollback") && m.image == s.images[len(s.images)-1])
	if !s.rolledBack || m.overridden || w.outOfReach() {
		s.misledSince = now
	}
	if since := later(s.misledSince, w.upsetAt); now.Sub(since) > patience {
		w.journal.broke(lostChange, s.Name, "was rolled back to %s, the release that failed, at %s", m.image, clock(since.Sub(w.began)))
	}
}

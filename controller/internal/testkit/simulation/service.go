package simulation

import (
	"slices"
	"time"

	fake "github.com/waggle/waggle/controller/internal/testkit/fakeengine"
	"github.com/waggle/waggle/pkg/api"
)

// service is a managed service, and the truth about it.
type service struct {
	*fake.Service
	world *world

	signals  []signal
	min, max int
	window   *window
	// timing is how long its labels let a growth wait, and calm how long a scale-in.
	timing, calm time.Duration
	rolling      fake.Rolling
	startDelay   time.Duration
	bootBurn     time.Duration
	queryTime    time.Duration

	demand, blip float64
	jobs         float64
	release      int
	// releases say what becomes of the tasks of each image, and trouble of all others.
	releases map[string]fake.Lives
	trouble  fake.Lives
	// hindered counts the faults that keep its tasks from running.
	hindered   int
	pause, pin order

	// past has a moment for each second so far.
	past []moment
	verdicts
}

// window is a schedule that raises min.
type window struct {
	from, until time.Time
	min         int
}

// order is an operator's pause or pin. It may be in force from when it was asked for,
// and surely is once it has been confirmed.
type order struct {
	asked, confirmed, until time.Time
	count                   int
	atLeast                 bool
}

func (o order) possible(now time.Time) bool { return !o.asked.IsZero() && now.Before(o.until) }

// moment is the truth about a service at one second.
type moment struct {
	at time.Time
	// demand has blips, and lasting has none.
	demand, lasting, jobs float64
	wanted, running       int
	// replacing is how many tasks a healthy update may have down.
	replacing int
	// floor and ceiling are what bounds, schedule and pin leave of its count.
	floor, ceiling int
	// overridden is true while a pause or an exact pin may be in force.
	overridden bool
	// blind is true while some signal cannot be read whole, and dark while one cannot be read at all.
	blind, dark bool
	// hindered is true while its tasks fail or find no room, or it is being deployed.
	hindered      bool
	update, image string
}

func (s *service) now() moment { return s.past[len(s.past)-1] }

// since gives the moments of the last while.
func (s *service) since(while time.Duration) []moment {
	return s.past[max(0, len(s.past)-1-int(while/time.Second)):]
}

func (s *service) has(g signal) bool { return slices.Contains(s.signals, g) }

// pressure is the highest of its signals.
func (s *service) pressure(m moment, tasks int) (highest float64) {
	for _, g := range s.signals {
		highest = max(highest, g.pressure(m, tasks))
	}
	return highest
}

func (w *world) service(name string) *service {
	for _, s := range w.services {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// observe moves the queue on by a second, and records the truth.
func (s *service) observe(now time.Time) {
	w, tasks := s.world, s.Running()
	m := moment{
		at: now, demand: s.demand + s.blip, lasting: s.demand, wanted: s.Replicas(), running: len(tasks),
		floor: s.min, ceiling: s.max, update: s.UpdateState(), image: imageOf(s.Spec()),
	}
	if s.has(backlog) {
		arriving := s.demand * jobsArriving
		s.jobs = min(max(0, s.jobs+arriving-float64(m.running*jobsDone)), longestQueue)
		m.jobs = s.jobs + arriving
	}
	if s.window != nil && !now.Before(s.window.from) && now.Before(s.window.until) {
		m.floor = s.window.min
	}
	unmeasured := func(t fake.Task) bool { return w.deadAgents[t.Node] > 0 }
	for _, g := range s.signals {
		if g.fromProm() {
			m.dark = m.dark || w.promDown > 0
		} else if slices.ContainsFunc(tasks, unmeasured) {
			m.blind, m.dark = true, m.dark || always(tasks, unmeasured)
		}
	}
	m.blind = m.blind || m.dark
	s.tasksNow = tasks
	broken := s.releases[m.image] != nil
	if (m.update == "updating" || m.update == "rollback_started") && !broken && s.hindered == 0 {
		m.replacing = s.rolling.Parallelism
	}
	m.hindered = s.hindered > 0 || broken || (m.update != "" && m.update != "completed" && m.update != "rollback_completed")

	w.truth.Lock()
	defer w.truth.Unlock()
	m.overridden = s.pause.possible(now) || (s.pin.possible(now) && (!s.pin.atLeast || s.pin.confirmed.IsZero()))
	if s.pin.possible(now) && !s.pin.confirmed.IsZero() {
		m.floor, m.ceiling = max(m.floor, s.pin.count), max(m.ceiling, s.pin.count)
	}
	if len(s.past) > 0 && s.now().running != m.running {
		w.journal.note(s.Name, "runs %d of %d", m.running, m.wanted)
	}
	if len(s.past) > 0 && s.now().update != m.update && m.update != "" {
		w.journal.note(s.Name, "is %s, with %s", m.update, m.image)
	}
	s.past = append(s.past, m)
}

func (s *service) setDemand(demand, blip float64) {
	s.demand, s.blip = demand, blip
	s.SetLoad(s.load(demand + blip))
	s.world.journal.note(s.Name, "has a demand of %.1f", demand+blip)
}

func (s *service) lives(b fake.Birth) fake.Life {
	s.world.truth.Lock()
	defer s.world.truth.Unlock()
	switch {
	case s.releases[b.Image] != nil:
		return s.releases[b.Image](b)
	case s.trouble != nil:
		return s.trouble(b)
	default:
		return fake.Life{}
	}
}

// override has an operator ask any controller for a pause, or for a pin of a count.
func (s *service) override(o *order, through *process, lasting time.Duration, pin *int, atLeast bool) {
	w, now := s.world, time.Now()
	// The time runs from when the leader takes the order, which is before the client gives up.
	w.locked(func() { *o = order{asked: now, until: now.Add(lasting + time.Minute), atLeast: atLeast} })
	request := api.PauseRequest{Scope: api.Scope{Service: s.Name}, For: lasting.String()}
	w.chores.Go(func() {
		var outcome api.Outcome
		var err error
		if pin == nil {
			outcome, err = through.api.Pause(w.ctx, request)
		} else {
			w.locked(func() { o.count = *pin })
			outcome, err = through.api.Pin(w.ctx, api.PinRequest{PauseRequest: request, Count: pin, AtLeast: atLeast})
		}
		if err != nil {
			w.journal.note(s.Name, "was perhaps not overridden: %v", err)
			return
		}
		w.journal.note(s.Name, "is overridden: %s", outcome.Message)
		w.locked(func() { o.confirmed, o.until = time.Now(), outcome.Override.Until })
	})
}

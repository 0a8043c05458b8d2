package queuetime

import (
	"math/rand/v2"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	// maxRequests is how many requests one report holds.
	maxRequests  = 50_000
	maxQueues    = 100
	maxQueueName = 200 // Waggle refuses a report with a longer one
)

type sample struct {
	second int64
	took   time.Duration
}

// reservoir keeps every sample up to maxRequests, and past that a fair draw, so that the mean and the
// percentiles stay true.
type reservoir struct {
	kept []sample
	seen int
}

func (r *reservoir) add(s sample) {
	r.seen++
	if len(r.kept) < maxRequests {
		r.kept = append(r.kept, s)
	} else if i := rand.IntN(r.seen); i < maxRequests {
		r.kept[i] = s
	}
}

type jobs struct {
	started, running int
	longestWait      time.Duration
}

// interval is what happened between two reports.
type interval struct {
	waits, appTimes reservoir
	queues          map[string]jobs
	badHeaders      int
	strayJobs       int // of queues past the limits
}

// buffer gathers the present interval. Its lock is never held over I/O.
type buffer struct {
	mu      sync.Mutex
	present interval
	// The last interval's memory serves the next, so that requests allocate only at a new peak.
	last interval
}

func newBuffer(queues []string) *buffer {
	b := &buffer{present: interval{queues: map[string]jobs{}}}
	for _, queue := range queues {
		if b.present.admits(queue) {
			b.present.queues[queue] = jobs{}
		}
	}
	return b
}

func (i *interval) admits(queue string) bool {
	_, known := i.queues[queue]
	// A wait without a queue's name would be read as a request's.
	return known || (queue != "" && len(queue) <= maxQueueName && utf8.ValidString(queue) && len(i.queues) < maxQueues)
}

func (b *buffer) addWait(at time.Time, wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.present.waits.add(sample{at.Unix(), wait})
}

func (b *buffer) addAppTime(at time.Time, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.present.appTimes.add(sample{at.Unix(), took})
}

func (b *buffer) addBadHeader() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.present.badHeaders++
}

func (b *buffer) addJob(queue string, wait time.Duration) (admitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.present.admits(queue) {
		b.present.strayJobs++
		return false
	}
	before := b.present.queues[queue]
	if before.started > 0 {
		wait = max(wait, before.longestWait)
	}
	b.present.queues[queue] = jobs{before.started + 1, before.running + 1, wait}
	return true
}

func (b *buffer) endJob(queue string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j := b.present.queues[queue]
	j.running--
	b.present.queues[queue] = j
}

// take ends the interval. The result is valid until the next call.
func (b *buffer) take() interval {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := interval{
		waits:    reservoir{kept: b.last.waits.kept[:0]},
		appTimes: reservoir{kept: b.last.appTimes.kept[:0]},
		queues:   make(map[string]jobs, len(b.present.queues)),
	}
	for queue, j := range b.present.queues {
		// A worker that is busy for a whole interval learns nothing of the queue, so the last wait stands.
		j.started = 0
		if j.running == 0 {
			j.longestWait = 0
		}
		next.queues[queue] = j
	}
	b.last, b.present = b.present, next
	return b.last
}

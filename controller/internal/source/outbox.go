package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/wait"
)

// batchEvery is the shortest time between two batches of one source.
const batchEvery = 20 * time.Millisecond

// Outbox turns results that come one by one into batches. It holds only the newest of each
// target, so a source that floods it takes neither memory nor the turns of other sources.
type Outbox struct {
	news wait.Signal

	mu      sync.Mutex
	results []Result
	places  map[targetID]int // in results
}

// NewOutbox makes an empty Outbox.
func NewOutbox() *Outbox {
	return &Outbox{news: wait.NewSignal(), places: map[targetID]int{}}
}

// Put is a Deliver.
func (o *Outbox) Put(results ...Result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, result := range results {
		if i, held := o.places[result.id()]; held {
			o.results[i] = result
			continue
		}
		o.places[result.id()] = len(o.results)
		o.results = append(o.results, result)
	}
	o.news.Send()
}

// Run sends batches until the context ends. In each, the results of a service stand together.
func (o *Outbox) Run(ctx context.Context, samples chan<- []Result) {
	for {
		select {
		case <-o.news:
		case <-ctx.Done():
			return
		}
		batch := o.take()
		if len(batch) == 0 {
			continue
		}
		slices.SortStableFunc(batch, func(a, b Result) int { return model.ByID(a.Service, b.Service) })
		select {
		case samples <- batch:
		case <-ctx.Done():
		}
		wait.For(ctx, batchEvery)
	}
}

func (o *Outbox) take() []Result {
	o.mu.Lock()
	defer o.mu.Unlock()
	batch := o.results
	o.results = nil
	clear(o.places)
	return batch
}

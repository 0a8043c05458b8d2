// Package metrics serves /metrics for Prometheus. The evaluation loop only adds to a few
// counters; every series is made when it is scraped, so none outlives its service or its term.
package metrics

import (
	"context"
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/waggle/waggle/pkg/api"
)

const (
	// statusTimeout leaves time to answer within Prometheus's default of 10 s.
	statusTimeout = 5 * time.Second
	// maxScrapes bounds the work that callers without a token can ask for at once.
	maxScrapes = 4
)

// Term is what a leader has to show.
type Term struct {
	Status func(context.Context) (api.Status, error)
	Tally  *Tally
}

// Parts are where the figures come from. Each func is called at every scrape.
type Parts struct {
	Version string
	// Term gives nil unless this controller leads.
	Term func() *Term
	// HistoryHealthy is nil without a history.
	HistoryHealthy func() bool
	// Webhook counts the messages so far. It is nil without a webhook.
	Webhook func() (sent, dropped uint64)
}

// Handler answers scrapes.
func Handler(parts Parts) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{parts, newFamilies()},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

type collector struct {
	Parts
	*families
}

// Describe implements prometheus.Collector.
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range c.all {
		out <- f.desc
	}
}

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{c.families, out}
	s.add(s.build, 1, c.Version, runtime.Version())
	if c.HistoryHealthy != nil {
		s.add(s.history, truth(c.HistoryHealthy()))
	}
	if c.Webhook != nil {
		sent, dropped := c.Webhook()
		s.add(s.messages, float64(sent), "sent")
		s.add(s.messages, float64(dropped), "dropped")
	}
	term, status := c.leading()
	s.add(s.leader, truth(term != nil))
	if term != nil {
		s.addStatus(status)
		s.addTally(term.Tally)
	}
}

// leading gives no term for a leader whose loop has ended or is stuck, since that one scales nothing.
func (c *collector) leading() (*Term, api.Status) {
	term := c.Term()
	if term == nil {
		return nil, api.Status{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	status, err := term.Status(ctx)
	if err != nil {
		return nil, api.Status{}
	}
	return term, status
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

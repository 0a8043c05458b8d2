package controller

import (
	"net/http"

	"github.com/waggle/waggle/controller/internal/monitor/metrics"
	"github.com/waggle/waggle/controller/internal/monitor/webhook"
)

// Webhook is where scalings and lasting problems are posted. The zero value posts nothing.
type Webhook struct{ target *webhook.Target }

// ParseWebhook checks a URL, which may be empty, and a format: json or slack. No error shows the URL.
func ParseWebhook(url, format string) (Webhook, error) {
	target, err := webhook.Parse(url, format)
	return Webhook{target}, err
}

func (c *controller) metrics() http.Handler {
	parts := metrics.Parts{Version: c.Version, Term: c.leader.Metrics}
	parts.HistoryHealthy = func() bool { return c.history.Fault() == nil }
	if c.sender != nil {
		parts.Webhook = c.sender.Counts
	}
	return metrics.Handler(parts)
}

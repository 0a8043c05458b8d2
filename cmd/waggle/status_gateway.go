package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// requestsCell is the reading of the signal http.
func requestsCell(r api.Reading) string {
	switch {
	case r.Value == nil:
		return r.Signal + " unknown"
	case r.Waiting == nil || r.Busy == nil:
		return fmt.Sprintf("%s %.0f in flight or waiting", r.Signal, *r.Value)
	case *r.Waiting > 0:
		return fmt.Sprintf("%s %.0f in flight and %.0f waiting", r.Signal, *r.Busy, *r.Waiting)
	default:
		return fmt.Sprintf("%s %.0f in flight", r.Signal, *r.Busy)
	}
}

func routedLines(status api.Status) []string {
	var lines []string
	for _, service := range status.Services {
		if service.HTTP != nil {
			lines = append(lines, service.Name+": "+routedLine(service.HTTP, service.Wanted, service.Running, status.At))
		}
	}
	return lines
}

// routedLine ends with the request, so that a stranger's text cannot pass for another part of the line.
func routedLine(h *api.HTTP, wanted, running int, now time.Time) string {
	var places []string
	for _, host := range h.Hosts {
		places = append(places, host+strings.TrimSuffix(h.Path, "/"))
	}
	line := wakefulness(h, wanted, running) + " at " + cmp.Or(strings.Join(places, ", "), "no host")
	if h.Refused > 0 {
		line += fmt.Sprintf("; %d of %d requests refused", h.Refused, h.Requests)
	}
	if !h.WokenAt.IsZero() {
		line += fmt.Sprintf("; last woken %s ago by %s", span(now.Sub(h.WokenAt)), h.WokenBy)
	}
	return line
}

func wakefulness(h *api.HTTP, wanted, running int) string {
	switch {
	case h.Asleep:
		return "asleep"
	case wanted == 0:
		return "switched off"
	case running == 0:
		return "starting"
	default:
		return "awake"
	}
}

func gatewayLines(gateways []api.Gateway) []string {
	var lines []string
	for _, g := range gateways {
		state := "healthy"
		if !g.Healthy {
			state = fmt.Sprintf("does not answer: %s. %s", g.Error, g.Fix)
		}
		lines = append(lines, fmt.Sprintf("%s (task %.12s): %s", g.Node, g.Task, state))
	}
	return lines
}

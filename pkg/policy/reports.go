package policy

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// reportEvery is how often the adapters report.
	reportEvery = 10 * time.Second
	// A percentile needs far more requests than an average does.
	percentileWindow = 2 * time.Minute
	// longestReportWindow is what the controller keeps of an app's requests.
	longestReportWindow = 10 * time.Minute
)

func requestDelay(name, meaning string) signalRow {
	return signalRow{
		Signal:  Signal{Name: name, Class: Symptom, Source: Reports, Lag: reportEvery, Window: reportEvery},
		meaning: meaning, threshold: delay(),
		fit: func(sig *Signal, _ Service) (string, string) {
			if sig.Stat == P95 {
				sig.Window = percentileWindow
			}
			return "", ""
		},
		extras: []setting[Signal]{{
			name: "stat", preset: string(Average),
			meaning: "the mean of all requests, or the 95th percentile, whose default `window` is `2m`",
			field:   into(oneOf(Average, P95), func(s *Signal, v Stat) { s.Stat = v }),
		}},
	}
}

// fitReportedQueue turns a signal of queues to the reports of From, or of the service itself.
func fitReportedQueue(sig *Signal, s Service) (extra, fix string) {
	if sig.SourceName != "" || sig.System != "" || sig.Group != "" {
		return "", "queues are read from a broker (source, system) or from reports (from); keep one of the two"
	}
	if sig.Deadline > 0 {
		return "from", "reports do not tell how fast jobs arrive, as queue.deadline needs; use queue.target, or read the queues from their broker"
	}
	if name := strings.ToLower(s.Name); name == sig.From || strings.HasSuffix(name, "_"+sig.From) {
		sig.From = ""
	}
	sig.Source, sig.Lag, sig.Queues = Reports, reportEvery, cmp.Or(sig.Queues, "*")
	sig.AtZero = sig.From != "" // workers at zero report nothing
	return "", ""
}

func (p *parser) limitReportWindow(sig *Signal) {
	if sig.Stat == "" || sig.Window <= longestReportWindow {
		return
	}
	sig.Window = longestReportWindow
	if l := p.inForce("window"); l.origin == fromService {
		problem := l.problem("requests are kept for " + formatDuration(longestReportWindow) + "; write that or less")
		if !slices.Contains(p.problems, problem) {
			p.problems = append(p.problems, problem)
		}
	}
}

func serviceName() form[string] {
	return form[string]{"a service's name, with or without its stack's", func(text string) (string, error) {
		if !regexp.MustCompile(`^[\w.-]{1,63}$`).MatchString(text) {
			return "", errors.New("write the name of a service, such as web or shop_web")
		}
		return strings.ToLower(text), nil
	}}
}

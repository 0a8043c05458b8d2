package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

type doctorCommand struct{ callFlags }

// The checks that are made from the status and the history.
const (
	checkController api.Check = "controller"
	checkSources    api.Check = "sources"
	checkHistory    api.Check = "history"
	checkServices   api.Check = "services"
)

// diagnosis is what doctor prints. Advice does not fail it.
type diagnosis struct {
	Checks   []api.Check   `json:"checks"`
	Findings []api.Finding `json:"findings"`
	Advice   []api.Finding `json:"advice"`
}

func (d *doctorCommand) Run(ctx context.Context, c console) error {
	found, err := d.diagnose(ctx, c)
	if err != nil {
		found = diagnosis{[]api.Check{checkController}, []api.Finding{{Check: checkController, Text: explainClosedPort(err).Error()}}, []api.Finding{}}
	}
	if err := show(c.out, d.outputFlags, found, printDiagnosis); err != nil {
		return err
	}
	if len(found.Findings) > 0 {
		return errReported
	}
	return nil
}

func (d *doctorCommand) diagnose(ctx context.Context, c console) (diagnosis, error) {
	client, err := d.client(ctx, c)
	if err != nil {
		return diagnosis{}, err
	}
	status, err := client.Status(ctx)
	if err != nil {
		return diagnosis{}, err
	}
	checkup, err := client.Checkup(ctx)
	if err != nil {
		return diagnosis{}, err
	}
	history, err := client.History(ctx, api.Query{Since: status.At.Add(-time.Minute), Limit: 1})
	if err != nil {
		history.Missing = []string{err.Error()}
	}
	found := diagnosis{
		Checks: []api.Check{
			checkController, api.CheckNodes, api.CheckImage, api.CheckAgents, api.CheckOverlay, api.CheckClocks, checkSources, checkHistory, checkServices,
		},
		Findings: append([]api.Finding{}, checkup.Findings...), Advice: []api.Finding{},
	}
	found.addHistory(history.Missing)
	found.addStatus(status)
	return found, nil
}

func (d *diagnosis) addHistory(missing []string) {
	for _, text := range missing {
		if strings.Contains(text, "the history is switched off") {
			continue // that is a choice, and a fault that led to it is among the status's warnings
		}
		d.Findings = append(d.Findings, api.Finding{Check: checkHistory, Text: text, Fix: "See that controller's log, and its data volume or WAGGLE_HISTORY."})
	}
}

func (d *diagnosis) addStatus(status api.Status) {
	for _, text := range status.Warnings {
		d.Findings = append(d.Findings, api.Finding{Check: checkController, Text: text})
	}
	for _, g := range status.Gateways {
		if !g.Healthy {
			d.Findings = append(d.Findings, api.Finding{Check: api.CheckOverlay, Subject: g.Node, Text: "Its gateway does not answer: " + g.Error + ".", Fix: g.Fix})
		}
	}
	for _, pool := range status.Pools {
		if pool.Warning {
			d.Findings = append(d.Findings, api.Finding{Check: api.CheckNodes, Subject: "pool " + pool.Name, Text: pool.Why, Fix: pool.Fix})
		}
	}
	for _, s := range status.Sources {
		if !s.Healthy {
			d.Findings = append(d.Findings, api.Finding{Check: checkSources, Subject: s.Name, Text: s.Error + ".", Fix: s.Fix})
		}
	}
	for _, labels := range status.LabelProblems {
		for _, problem := range labels.Problems {
			d.Findings = append(d.Findings, api.Finding{Check: checkServices, Subject: labels.Service, Text: problem.String()})
		}
		for _, hint := range labels.Hints {
			d.Advice = append(d.Advice, api.Finding{Check: checkServices, Subject: labels.Service, Text: hint.String()})
		}
	}
	for _, s := range status.Services {
		if s.Decision.Warning {
			d.Findings = append(d.Findings, api.Finding{Check: checkServices, Subject: s.Name, Text: s.Decision.Why, Fix: s.Decision.Fix})
		}
		for _, text := range s.Advice {
			d.Advice = append(d.Advice, api.Finding{Check: checkServices, Subject: s.Name, Text: text})
		}
	}
}

func printDiagnosis(p *page, d diagnosis) {
	var advice []string
	for _, check := range d.Checks {
		own := slices.DeleteFunc(slices.Clone(d.Findings), func(f api.Finding) bool { return f.Check != check })
		if len(own) == 0 {
			p.line("ok     %s", check)
			continue
		}
		p.line("FAULT  %s", check)
		for _, finding := range own {
			p.line("         %s", findingLine(finding))
			if finding.Fix != "" {
				p.line("           Fix: %s", finding.Fix)
			}
		}
	}
	for _, finding := range d.Advice {
		advice = append(advice, findingLine(finding))
	}
	p.section("Advice", advice)
}

func findingLine(f api.Finding) string {
	if f.Subject == "" {
		return f.Text
	}
	return fmt.Sprintf("%s: %s", f.Subject, f.Text)
}

package faults

import (
	"fmt"
	"slices"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
)

const (
	// leaseLife is how long after a renewal the other controllers may take the lease.
	leaseLife = 8 * time.Second
	// lostLine is how near to a fault a write must be for its log line to have been lost with it.
	lostLine = time.Second
	// readingLag is how long after a rise in load a scale-in may still rest on the readings before it.
	readingLag = 3 * time.Second
)

// Rule is something that must never happen.
type Rule string

// The rules.
const (
	SecondWriter Rule = "second writer"
	OutOfBounds  Rule = "count out of bounds"
	LostChange   Rule = "lost spec change"
	BlindScaleIn Rule = "scale-in on missing data"
	ThinEvidence Rule = "incomplete evidence"
)

// Finding is a broken rule.
type Finding struct {
	Rule   Rule
	Detail string
}

func (f Finding) String() string { return string(f.Rule) + ": " + f.Detail }

func found(rule Rule, service string, at time.Time, format string, args ...any) Finding {
	return Finding{rule, fmt.Sprintf("%s at %s ", service, at.UTC().Format("15:04:05.000")) + fmt.Sprintf(format, args...)}
}

// Check returns every broken rule.
func (e *Evidence) Check() []Finding {
	scalings, findings := e.scalings()
	return slices.Concat(findings, e.checkEvidence(scalings), e.checkWriters(scalings),
		e.checkBounds(), e.checkSpecs(), e.checkScaleIns(scalings))
}

// scaling is a write that no deploy explains, with the nodes whose controllers say that they made it.
type scaling struct {
	lab.Event
	nodes []int
}

func (e *Evidence) scalings() (all []scaling, findings []Finding) {
	for _, write := range e.Writes {
		all = append(all, scaling{Event: write})
	}
claims:
	for _, claim := range e.Claims {
		// A line follows its write, by as long as a freeze lasts.
		for i, s := range slices.Backward(all) {
			if s.Name == claim.Service && s.From == claim.From && s.To == claim.To && !s.At.After(claim.Time) {
				all[i].nodes = append(s.nodes, claim.Node)
				continue claims
			}
		}
		findings = append(findings, found(ThinEvidence, claim.Service, claim.Time,
			"was scaled from %d to %d by node %d, and Swarm has no such event", claim.From, claim.To, claim.Node))
	}
	return slices.DeleteFunc(all, func(s scaling) bool {
		return len(s.nodes) == 0 && s.To == e.Services[s.Name].Deployed &&
			slices.ContainsFunc(e.Deploys, func(r Release) bool { return r.near(s.At, 0, 0) })
	}), findings
}

// checkEvidence keeps a run from passing because it saw too little.
func (e *Evidence) checkEvidence(scalings []scaling) (findings []Finding) {
	counts := map[string]int{}
	for name, service := range e.Services {
		counts[name] = service.Deployed
	}
	for _, write := range e.Writes {
		if last := counts[write.Name]; last != write.From {
			findings = append(findings, found(ThinEvidence, write.Name, write.At, "left %d, but was last seen at %d", write.From, last))
		}
		counts[write.Name] = write.To
	}
	if !slices.ContainsFunc(scalings, func(s scaling) bool { return s.To > s.From }) ||
		!slices.ContainsFunc(scalings, func(s scaling) bool { return s.To < s.From }) {
		findings = append(findings, Finding{ThinEvidence, "Waggle did not scale both out and in"})
	}
	return findings
}

// checkWriters wants each scaling to come from the one node that had the lease in Swarm's store.
func (e *Evidence) checkWriters(scalings []scaling) (findings []Finding) {
	for _, s := range scalings {
		var lease Renewal
		for _, renewal := range e.Renewals {
			if !renewal.At.After(s.At) {
				lease = renewal
			}
		}
		var problem string
		switch {
		case lease.Node == 0 || s.At.Sub(lease.At) > leaseLife:
			problem = "while nobody had the lease"
		case len(s.nodes) > 0 && !slices.Equal(s.nodes, []int{lease.Node}):
			problem = fmt.Sprintf("by nodes %v while node %d had the lease", s.nodes, lease.Node)
		case len(s.nodes) == 0 && !e.couldLoseLine(s.At, lease.Node):
			problem = "by a writer that logged nothing"
		default:
			continue
		}
		findings = append(findings, found(SecondWriter, s.Name, s.At, "went from %d to %d %s", s.From, s.To, problem))
	}
	return findings
}

// couldLoseLine says whether a fault may have come between a write and its reply. The loss of any
// node may, since the reply passes through Swarm's own leader. And a leader works on while its engine
// shuts down, which then takes the container's log with it.
func (e *Evidence) couldLoseLine(at time.Time, leader int) bool {
	return slices.ContainsFunc(e.Faults, func(f Injected) bool {
		if f.Kind == RestartEngine && f.Node == leader && f.near(at, 0, 0) {
			return true
		}
		return f.Kind != Deploy && f.Kind != FreezeAgents && f.Start.Sub(at).Abs() <= lostLine
	})
}

func (e *Evidence) checkBounds() (findings []Finding) {
	for _, write := range e.Writes {
		if s := e.Services[write.Name]; write.To < s.Min || write.To > s.Max {
			findings = append(findings, found(OutOfBounds, write.Name, write.At, "went to %d, outside %d to %d", write.To, s.Min, s.Max))
		}
	}
	return findings
}

// checkSpecs wants a spec to change only by a deploy, and the last deploy to stand.
func (e *Evidence) checkSpecs() (findings []Finding) {
	latest := map[string]Spec{}
	for _, spec := range e.Specs {
		switch last, seen := latest[spec.Service]; {
		case spec.Release < last.Release:
			findings = append(findings, found(LostChange, spec.Service, spec.At, "went from release %d back to %d", last.Release, spec.Release))
		case seen && spec.Release == last.Release && spec.Shape != last.Shape:
			findings = append(findings, found(LostChange, spec.Service, spec.At, "changed without a deploy from %s to %s", last.Shape, spec.Shape))
		}
		latest[spec.Service] = spec
	}
	for _, deploy := range e.Deploys {
		for name := range e.Services {
			if !slices.ContainsFunc(e.Specs, func(s Spec) bool { return s.Service == name && s.Release == deploy.Number }) {
				findings = append(findings, found(LostChange, name, deploy.End, "never had release %d", deploy.Number))
			}
		}
	}
	return findings
}

// checkScaleIns needs no word of Waggle's on what it measured: the run sets the load, so a scale-in
// while that was high can only have come of readings that were missing.
func (e *Evidence) checkScaleIns(scalings []scaling) (findings []Finding) {
	for _, s := range scalings {
		quiet := slices.ContainsFunc(e.Services[s.Name].Quiet, func(q Span) bool { return q.near(s.At, 0, readingLag) })
		if s.To < s.From && !quiet {
			findings = append(findings, found(BlindScaleIn, s.Name, s.At, "went from %d to %d under full load", s.From, s.To))
		}
	}
	return findings
}

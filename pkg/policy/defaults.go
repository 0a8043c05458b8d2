package policy

import (
	"errors"
	"maps"
	"math"
	"strings"
)

// Defaults are values for the labels that a service leaves out. They never
// enrol a service. The zero value holds none.
type Defaults struct {
	labels          layer
	containerLabels bool
}

// WithContainerLabels also reads the labels of a service's containers, for panels that can set no others.
func (d Defaults) WithContainerLabels() Defaults {
	d.containerLabels = true
	return d
}

// ReadsContainerLabels says whether WithContainerLabels was called.
func (d Defaults) ReadsContainerLabels() bool { return d.containerLabels }

// Gather gives the service with all the labels that count among its deploy labels, which win over the containers'.
func (d Defaults) Gather(s Service) Service {
	if !d.containerLabels {
		return s
	}
	own, labels := map[string]bool{}, map[string]string{}
	for _, l := range matching(s.Labels, isOurs) {
		own[l.name()] = true
	}
	for _, l := range matching(s.ContainerLabels, isOurs) {
		if !own[l.name()] {
			labels[l.key] = l.raw
		}
	}
	maps.Copy(labels, s.Labels)
	s.Labels, s.ContainerLabels = labels, nil
	return s
}

// Pairs gives the defaults in the form that ParseDefaults reads.
func (d Defaults) Pairs() []string {
	pairs := []string{}
	for _, name := range d.labels.names() {
		pairs = append(pairs, name+"="+d.labels[name].raw)
	}
	return pairs
}

// ParseDefaults reads key=value pairs, with or without the "autoscale." prefix.
// The error names every faulty pair.
func ParseDefaults(pairs []string) (Defaults, error) {
	// This service suits every signal, so what fails on it would fail on all.
	p := parser{service: Service{CPUReservation: 1, MemoryLimit: math.MaxInt64}, defaults: layer{}, trial: true}
	for _, pair := range pairs {
		key, raw, found := strings.Cut(pair, "=")
		switch l := (label{key, raw, fromDefaults}); {
		case strings.TrimSpace(pair) == "": // an environment variable that is set but empty
		case !found:
			p.report(l, "write key=value, such as max=20")
		case l.name() == "enable":
			p.report(l, "a default cannot switch services on or off; put %senable on each service", prefix)
		default:
			p.problems = append(p.problems, p.defaults.add(l)...)
		}
	}
	typos, strangers := p.defaults.removeUnknown()
	p.problems = append(append(p.problems, typos...), strangers...)
	o := p.readOptions()
	p.readSchedules(&o)
	p.readHTTP(&o)
	p.readSignals(&o)

	var errs []error
	for _, problem := range p.sortedProblems() {
		errs = append(errs, errors.New(problem.String()))
	}
	if err := errors.Join(errs...); err != nil {
		return Defaults{}, err
	}
	return Defaults{labels: p.defaults}, nil
}

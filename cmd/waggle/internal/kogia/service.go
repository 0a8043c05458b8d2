package kogia

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/waggle/waggle/pkg/policy"
)

const prefix = "autoscale."

// A setting is one of kogia's keys, and the labels that take its value.
type setting struct {
	key    string
	labels []string
	// optional ones are 0 when left out. kogia has no other default.
	optional bool
	read     func(m *importer, key string, value *yaml.Node) (string, bool)
}

func settings() []setting {
	return []setting{
		{key: "service", read: (*importer).name},
		{key: "metrics", labels: []string{"queue.names"}, read: (*importer).queues},
		{key: "threshold", labels: []string{"queue.target"}, read: (*importer).scalar},
		{key: "min_replicas", labels: []string{"min"}, optional: true, read: (*importer).scalar},
		{key: "max_replicas", labels: []string{"max"}, read: (*importer).scalar},
		{key: "sample_rate", labels: []string{"sample"}, read: (*importer).duration},
		{key: "scale_rate", labels: []string{"interval", "window"}, read: (*importer).duration},
		{key: "coverage", labels: []string{"coverage"}, read: (*importer).scalar},
		{key: "upscale_delay", labels: []string{"out.cooldown"}, optional: true, read: (*importer).duration},
		{key: "downscale_delay", labels: []string{"in.cooldown"}, optional: true, read: (*importer).duration},
	}
}

// commonLabels make Waggle act on each reading and go straight to its count, as kogia does.
func commonLabels() []string {
	return []string{prefix + "out.streak=1", prefix + "in.streak=1", prefix + "in.step=100%", prefix + "queue.source=" + sourceName}
}

// formerKeys are found in kogia's README and example, though its latest code ignores them.
func formerKeys() map[string]string {
	return map[string]string{"metric": "metrics", "queue": "metrics", "minpods": "min_replicas", "maxpods": "max_replicas"}
}

// settings reads the block of a service, or the defaults.
func (m *importer) settings(block *yaml.Node, what string) (fields, bool) {
	var known []string
	for _, s := range settings() {
		known = append(known, s.key)
	}
	former := slices.Sorted(maps.Keys(formerKeys()))
	found, ok := m.mapping(block, what, append(known, former...)...)
	for _, old := range former {
		switch value, key := found[old], formerKeys()[old]; {
		case value == nil:
		case found[key] != nil:
			m.note(value, "%s is ignored, since %s is given", old, key)
		default:
			found[key] = value
			m.note(value, "%s is read as %s, though kogia's latest code ignores it", old, key)
		}
	}
	return found, ok
}

func (m *importer) service(entry *yaml.Node, defaults fields) (service Service, ok bool) {
	own, ok := m.settings(entry, "a service")
	if !ok {
		return service, false
	}
	origins := map[string]origin{}
	for _, s := range settings() {
		value, text, read := m.inForce(s, own[s.key], defaults[s.key]), "0", s.optional
		if value != nil {
			text, read = s.read(m, s.key, value)
		} else if !s.optional {
			m.refuse(entry, "this service needs %s, here or under defaults; empty or 0 counts as left out", s.key)
		}
		value = cmp.Or(value, entry)
		ok = ok && read
		if s.key == "service" {
			service.Name = text
		}
		for _, label := range s.labels {
			if read {
				service.Labels = append(service.Labels, prefix+label+"="+text)
				origins[prefix+label] = origin{s.key, value}
			}
		}
	}
	service.Labels = append(service.Labels, commonLabels()...)
	if ok {
		m.check(service, origins)
	}
	return service, ok
}

// inForce follows kogia, which cannot tell 0 from a value that is left out.
func (m *importer) inForce(s setting, own, preset *yaml.Node) *yaml.Node {
	switch {
	case !isZero(s, own):
		return own
	case isZero(s, preset):
		return nil
	case own != nil:
		m.note(own, "kogia takes this %s as left out and uses the default at line %d, and so do these labels", s.key, preset.Line)
	}
	return preset
}

func isZero(s setting, n *yaml.Node) bool {
	if n == nil || n.Kind != yaml.ScalarNode {
		return n == nil || len(n.Content) == 0
	}
	amount, err := policy.ParseDuration(n.Value) // it reads plain numbers too
	isName := s.key == "service" || s.key == "metrics"
	return strings.TrimSpace(n.Value) == "" || (!isName && err == nil && amount == 0)
}

// origin is where a label's value came from.
type origin struct {
	key   string
	value *yaml.Node
}

// check lets the controller's own parser judge the labels, so that none is printed that it would refuse.
func (m *importer) check(service Service, origins map[string]origin) {
	labels := map[string]string{}
	for _, label := range service.Labels {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	result := policy.Parse(policy.Service{Labels: labels}, policy.Defaults{})
	for _, problem := range result.Problems {
		from, known := origins[problem.Key]
		if !known {
			from = origins[prefix+"queue.names"]
		}
		m.refuse(from.value, "%s becomes %s", from.key, problem)
	}
	if result.Policy != nil {
		m.toZero, m.aboveZero = m.toZero || result.Policy.Min == 0, m.aboveZero || result.Policy.Min > 0
	}
}

func (m *importer) name(key string, n *yaml.Node) (string, bool) {
	_, ok := m.scalar(key, n)
	return strings.TrimSpace(n.Value), ok
}

// duration keeps a time as it was typed, wherever a label means the same by it.
func (m *importer) duration(key string, n *yaml.Node) (string, bool) {
	text, ok := m.scalar(key, n)
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		if !(number >= float64(time.Second) && number < 1<<63) {
			m.refuse(n, "%s needs a unit, such as 30s; kogia takes a bare number for nanoseconds", key)
			return "", false
		}
		return time.Duration(number).String(), true
	}
	if _, err := policy.ParseDuration(text); err != nil {
		if span, err := time.ParseDuration(text); err == nil {
			return span.String(), true
		}
	}
	return text, ok
}

func (m *importer) queues(key string, n *yaml.Node) (string, bool) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	var names []string
	seen := map[string]bool{}
	for _, item := range items {
		item = resolved(item)
		name := item.Value
		switch {
		case item.Kind != yaml.ScalarNode || isNothing(item) || name == "":
			m.refuse(item, "%s must be a list of queue names", key)
			return "", false
		case strings.ContainsAny(name, ",{}") || name != strings.Trim(name, " \t\r\n\"'") || strings.ContainsAny(name[:1], "$["):
			m.refuse(item, "a label cannot name this queue: no , { or } may be in a name, no $ or [ first, and no quote or space at an end")
			return "", false
		case seen[name]:
			m.note(item, "the queue %q is listed twice; kogia counts it twice, and Waggle once", name)
			continue
		case strings.Contains(name, "*"):
			m.note(item, "the * in %q stands for any text in Waggle, and needs management= on the source", name)
		}
		names, seen[name] = append(names, name), true
	}
	return strings.Join(names, ","), true
}

package rabbitmq

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

const (
	// RabbitMQ refuses a longer filter from 4.2.6. Escaped, this is also under the 8,000 bytes that it reads of a request's first line.
	longestFilter = 1024
	// A pattern that matches more queues than this is read from the listing alone, to spare the broker.
	mostLive = 100
)

func isPattern(name string) bool { return strings.Contains(name, "*") }

// expression means the same to Go and to the broker.
func expression(name string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*")
}

// filters gives regular expressions that together match the names. There is always one, so that the
// API is tried even while no service needs it.
func filters(names []string) []string {
	var all, group []string
	closeGroup := func() { all, group = append(all, "^("+strings.Join(group, "|")+")$"), nil }
	const frame = len("^()$")
	length := frame
	for _, name := range names {
		size := len(expression(name) + "|")
		length += size
		if length > longestFilter {
			closeGroup()
			length = frame + size
		}
		group = append(group, expression(name))
	}
	closeGroup()
	return all
}

// match finds the queues of each pattern. Streams and exclusive queues hold no work for more replicas.
func match(names []string, queues map[string]*figures) map[string][]string {
	matches, listed := map[string][]string{}, slices.Sorted(maps.Keys(queues))
	for _, name := range names {
		if !isPattern(name) {
			continue
		}
		matches[name] = nil
		pattern, err := regexp.Compile("^" + expression(name) + "$")
		if err != nil {
			continue // not UTF-8, as no queue's name is
		}
		for _, queue := range listed {
			if f := queues[queue]; pattern.MatchString(queue) && !f.stream() && !f.Exclusive {
				matches[name] = append(matches[name], queue)
			}
		}
	}
	return matches
}

// selection is the queues that a signal's names stand for, each once. With a gap there may be more.
type selection struct {
	queues []selected
	gap    decision.Cause
}

type selected struct {
	name string
	// live queues are asked over AMQP.
	live bool
	// matched queues were found by a pattern, and are free to go away.
	matched bool
}

// selectQueues takes a nil listing for AMQP alone.
func selectQueues(queues policy.Queues, listed *listing) (s selection) {
	names, seen := queues.Names(), map[string]bool{}
	for _, name := range names {
		switch {
		case isPattern(name):
		case listed != nil && listed.queues[name].stream():
			s.gap = cmp.Or(s.gap, source.Gap(source.Unsupported, "%s is a stream, which keeps the messages that were read, so its count is no backlog", name))
		default:
			s.queues, seen[name] = append(s.queues, selected{name: name, live: true}), true
		}
	}
	for _, pattern := range slices.DeleteFunc(names, func(name string) bool { return !isPattern(name) }) {
		matches, gap := listed.matching(pattern)
		s.gap = cmp.Or(s.gap, gap)
		for _, name := range matches {
			if !seen[name] {
				live := len(matches) <= mostLive && !listed.queues[name].expires()
				s.queues, seen[name] = append(s.queues, selected{name, live, true}), true
			}
		}
	}
	return s
}

func (l *listing) matching(pattern string) ([]string, decision.Cause) {
	if l == nil {
		return nil, source.Gap(source.Unsupported, "the pattern %s needs management= in the source's URL", pattern)
	}
	switch matches, asked := l.matches[pattern]; {
	case l.fault.Reason != "" || len(matches) > 0:
		return matches, l.fault
	case asked:
		return nil, source.Gap(source.NoQueue, "no queue matches %s", pattern)
	default:
		return nil, source.Gap(source.NoCounts, "the management API has not listed %s yet", pattern)
	}
}

package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/waggle/waggle/pkg/api"
)

// The kinds of message that the history has no event for.
const (
	kindProblem  api.EventKind = "problem"
	kindResolved api.EventKind = "resolved"
)

// maxText bounds a Slack message, in characters. Labels and Swarm's errors can be of any length.
const maxText = 1000

// message is the JSON form.
type message struct {
	api.Event
	Problem string `json:"problem,omitempty"`
	Source  string `json:"source,omitempty"`
	// Gateway is the node of one that does not answer.
	Gateway string `json:"gateway,omitempty"`
}

func (t *Target) encode(m message) ([]byte, error) {
	if !t.slack {
		return json.Marshal(m)
	}
	return json.Marshal(struct {
		Text string `json:"text"`
	}{inert(m.sentence())})
}

func (m message) sentence() string {
	name := cmp.Or(m.Service, "source "+m.Source)
	if m.Problem == ofGateway {
		name = "the gateway on " + m.Gateway
	} else if m.Pool != "" {
		name = "pool " + m.Pool
	}
	switch m.Kind {
	case api.PoolChanged:
		return fmt.Sprintf("In %s: %s", name, m.Why)
	case kindProblem:
		return fmt.Sprintf("Problem with %s: %s", name, m.Why)
	case kindResolved:
		return fmt.Sprintf("Resolved for %s: %s", name, m.Why)
	default:
		return fmt.Sprintf("Scaled %s from %d to %d: %s", name, *m.From, *m.To, m.Why)
	}
}

// inert makes one line that cannot mention, link or stress. Slack's escapes deal with <!here> and
// <url|text>. Chat systems also act on a bare @name, #channel, URL, domain or [text](url), and a
// space of no width breaks those without changing how the text reads.
func inert(text string) string {
	const gap = "\u200b"
	runes := []rune(text)
	if len(runes) > maxText {
		runes = append(runes[:maxText], '…')
	}
	var out strings.Builder
	for i, r := range runes {
		next := ' '
		if i+1 < len(runes) {
			next = runes[i+1]
		}
		switch {
		case r == '&':
			out.WriteString("&amp;")
		case r == '<':
			out.WriteString("&lt;")
		case r == '>':
			out.WriteString("&gt;")
		case unicode.IsSpace(r), unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			out.WriteByte(' ')
		case r == '@', r == '#', r == ']' && next == '(', r == ':' && next != ' ', r == '.' && unicode.IsLetter(next):
			out.WriteString(string(r) + gap)
		case opensEmphasis(runes, i):
			out.WriteRune(r + toFullWidth)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// toFullWidth turns an ASCII mark into its wide twin, which reads the same and is no markup.
const toFullWidth = '＊' - '*'

// opensEmphasis finds the first mark of *bold*, _italic_ or ~struck~ text. One inside a word, as in shop_web, opens nothing.
func opensEmphasis(runes []rune, i int) bool {
	mark, rest := runes[i], runes[i+1:]
	if !strings.ContainsRune("*_~", mark) || !slices.Contains(rest, mark) {
		return false
	}
	return i == 0 || (!unicode.IsLetter(runes[i-1]) && !unicode.IsDigit(runes[i-1]))
}

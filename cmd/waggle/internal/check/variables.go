package check

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/template"
)

const (
	// Shorter text turns up in messages by chance.
	shortestHidden = 4
	// A word this long that starts one of a value is that word, cut short.
	shortestCut = 8
)

// variables watches the loader's use of the environment, to name what is unset and to keep the rest out of the report.
type variables struct {
	values      map[string]string
	used, unset map[string]bool
	// written is the files' own text, in lower case. What stands there is no secret of the environment.
	written             string
	plain, word, figure *regexp.Regexp
}

func newVariables(environment []string, files []File) *variables {
	v := &variables{
		values: map[string]string{}, used: map[string]bool{}, unset: map[string]bool{},
		plain:  regexp.MustCompile(`\$(?:\$|(\w+)|\{(\w+)\}|\{[^}]*\})`), // captures names that have no default
		word:   regexp.MustCompile(`\$\{\w+\}|[\pL\pN]+`),
		figure: regexp.MustCompile(`^(?i:true|false|-?\d{1,3}(\.\d{1,3})? ?(%|ms|[smhd]|[kmg]i?b?)?)$`),
	}
	for _, pair := range environment {
		name, value, _ := strings.Cut(pair, "=")
		v.values[name] = value
	}
	for _, file := range files {
		v.written += strings.ToLower(file.Text)
	}
	return v
}

// substitute is the loader's own substitution, with notes taken.
func (v *variables) substitute(text string, lookup template.Mapping) (string, error) {
	for _, match := range v.plain.FindAllStringSubmatch(text, -1) {
		name := match[1] + match[2]
		if _, set := lookup(name); name != "" && !set {
			v.unset[name] = true
		}
	}
	return template.Substitute(text, func(name string) (string, bool) {
		v.used[name] = true
		return lookup(name)
	})
}

func (v *variables) warnings() []Finding {
	found := []Finding{}
	for _, name := range slices.Sorted(maps.Keys(v.unset)) {
		found = append(found, Finding{Message: "$" + name + " is not set, so it is read as empty; export it (a deploy reads no .env file), " +
			"give it a default with ${" + name + ":-value}, or write $$ for a plain $"})
	}
	return found
}

// hide puts ${NAME} in place of text that came from a variable, small figures apart.
// It also goes word by word, since messages quote, split and shorten a value.
func (v *variables) hide(text string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(v.used)), func(name string) bool {
		value := strings.TrimSpace(v.values[name])
		return len(value) < shortestHidden || v.figure.MatchString(value)
	})
	for _, name := range names {
		if value := v.values[name]; strings.Contains(text, value) && !strings.Contains(v.written, strings.ToLower(value)) {
			text = strings.ReplaceAll(text, value, "${"+name+"}")
		}
	}
	for _, name := range names {
		parts := v.word.FindAllString(strings.ToLower(v.values[name]), -1)
		text = v.word.ReplaceAllStringFunc(text, func(word string) string {
			lower := strings.ToLower(word)
			isPart := func(part string) bool {
				return part == lower || len(lower) >= shortestCut && strings.HasPrefix(part, lower)
			}
			if len(word) >= shortestHidden && slices.ContainsFunc(parts, isPart) && !strings.Contains(v.written, lower) {
				return "${" + name + "}"
			}
			return word
		})
	}
	return text
}

package address

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Parse reads NAME=URL pairs, parted by spaces, commas or lines. A # at the start of a line, or
// between spaces, starts a comment. readFile gives the text of a file that an option names.
//
// The error joins the faults of all entries. The list is good even so: a faulty entry keeps its
// place, with its Fault, so that its signals are not read from another source in its stead.
func (kinds Kinds) Parse(text string, readFile func(path string) (string, error)) ([]Source, error) {
	return kinds.ParseAs("source", text, readFile)
}

// ParseAs is Parse for any list of that form. Its errors call an entry by the noun.
func (kinds Kinds) ParseAs(noun, text string, readFile func(path string) (string, error)) ([]Source, error) {
	entries := split(text)
	var sources []Source
	for i := 0; i < len(entries); i++ {
		if len(sources) == maxSources {
			sources = append(sources, Source{Name: numbered(maxSources), Fault: fmt.Errorf("there are too many %ss: the limit is %d", noun, maxSources)})
			break
		}
		source := kinds.parseEntry(noun, entries[i], sources, readFile)
		if last := len(sources) - 1; source.Fault != nil && last >= 0 && kinds.isStrayPart(entries[i]) {
			// Without that part, the source before it would read other keys or miss running jobs.
			before := sources[last]
			sources[last] = Source{Name: before.Name, Kind: before.Kind, Fault: cmp.Or(before.Fault, fmt.Errorf("%s %s: %w", noun, before.Name, errParted))}
			continue
		}
		cut := isCut(text, entries, i)
		if cut && source.Name != numbered(len(sources)) {
			source = kinds.faulty(source.Name, entries[i], fmt.Errorf("%s %s: %w", noun, source.Name, errMalformed))
		}
		sources = append(sources, source)
		// What follows may be the rest of a password, up to the next NAME=scheme://.
		if cut || errors.Is(source.Fault, errMalformed) || errors.Is(source.Fault, errNameless) {
			for i+1 < len(entries) && !regexp.MustCompile(`^[\w.-]+=["']?[\w+]+://`).MatchString(entries[i+1]) {
				i++
			}
		}
	}
	var faults []error
	for _, source := range sources {
		faults = append(faults, source.Fault)
	}
	return sources, errors.Join(faults...)
}

var (
	errNameless = errors.New("write NAME=URL, and %20 for a space in a password")
	errParted   = errors.New("a space parts it from its path or an option, such as management=; join an option on with ? or &")
)

// isStrayPart says whether a faulty entry looks like the end of a URL.
func (kinds Kinds) isStrayPart(entry string) bool {
	name, _, _ := strings.Cut(strings.ToLower(entry), "=")
	isOption := slices.ContainsFunc(kinds, func(k Kind) bool { return slices.Contains(k.allOptions(), name) })
	return isOption || strings.ContainsAny(entry[:1], "?&/")
}

// isCut says whether a space may have cut an entry's password in two: an @ with no scheme before it follows on its line.
func isCut(text string, entries []string, i int) bool {
	beforeScheme, _, _ := strings.Cut(strings.Join(entries[i+1:], " "), "://")
	endsLine := strings.Contains(text, entries[i]+"\n") || strings.Contains(text, entries[i]+"\r\n")
	return strings.Contains(beforeScheme, "@") && !endsLine
}

// numbered names the source at an index, where its own name cannot be used.
func numbered(index int) string { return fmt.Sprint("#", index+1) }

func (kinds Kinds) parseEntry(noun, entry string, earlier []Source, readFile func(string) (string, error)) Source {
	name, address, named := strings.Cut(entry, "=")
	name = strings.ToLower(strings.TrimLeft(name, `"'`))
	if !named || !regexp.MustCompile(`^[\w.-]{1,64}$`).MatchString(name) {
		return kinds.faulty(numbered(len(earlier)), entry, fmt.Errorf("%s %d has no name: %w", noun, len(earlier)+1, errNameless))
	}
	if slices.ContainsFunc(earlier, func(s Source) bool { return s.Name == name }) {
		return kinds.faulty(numbered(len(earlier)), entry, fmt.Errorf("%s %s: the name is used twice", noun, name))
	}
	source, err := kinds.parseAddress(strings.Trim(address, `"'`), readFile)
	if err != nil {
		return kinds.faulty(name, entry, fmt.Errorf("%s %s: %w", noun, name, err))
	}
	source.Name = name
	return source
}

// faulty keeps nothing of an entry but the kind that it seems to mean, by its scheme or else by any part.
func (kinds Kinds) faulty(name, entry string, fault error) Source {
	entry = strings.ToLower(entry)
	head, _, _ := strings.Cut(entry, "://")
	for _, part := range []string{head[strings.LastIndex(head, "=")+1:], entry} {
		for _, kind := range kinds {
			if regexp.MustCompile(kind.Hint).MatchString(part) {
				return Source{Name: name, Kind: kind, Fault: fault}
			}
		}
	}
	return Source{Name: name, Fault: fault}
}

// Package address reads WAGGLE_SOURCES: the outside systems that labels can name.
// No error of its repeats any part of a URL that could be a password.
package address

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxSources = 64

// Kind is a kind of outside system.
type Kind string

// The kinds.
const (
	RabbitMQ   Kind = "rabbitmq"
	Redis      Kind = "redis"
	Prometheus Kind = "prometheus"
)

// Source is one named system. It holds secrets, so only its String may be shown.
type Source struct {
	Name string
	Kind Kind
	// Fault says why the entry cannot be used. Only the Name is then set, and the Kind if it shows.
	Fault error
	// URL has the user and the password, and no query.
	URL *url.URL
	// TLS is for every connection of the source whose scheme asks for it. It names no server.
	TLS *tls.Config

	// Management is RabbitMQ's management API, with the user and password to use there, or nil.
	Management *url.URL
	// Prefix replaces the usual start of a job library's keys in Redis.
	Prefix string
	// Token is a bearer token for Prometheus.
	Token string
}

// String is the address without its user and password.
func (s Source) String() string {
	if s.Fault != nil {
		return ""
	}
	return (&url.URL{Scheme: s.URL.Scheme, Host: s.URL.Host, Path: s.URL.Path, RawPath: s.URL.RawPath}).String()
}

type scheme struct {
	name    string
	kind    Kind
	options []string
}

func schemes() []scheme {
	common := []string{"password_file", "ca", "cert", "key"}
	rabbit, redis := slices.Concat(common, []string{"management"}), slices.Concat(common, []string{"prefix"})
	prom := slices.Concat(common, []string{"token", "token_file"})
	return []scheme{
		{"amqp", RabbitMQ, rabbit}, {"amqps", RabbitMQ, rabbit}, {"redis", Redis, redis}, {"rediss", Redis, redis},
		{"prometheus+http", Prometheus, prom}, {"prometheus+https", Prometheus, prom},
	}
}

func split(text string) []string {
	text = regexp.MustCompile(`(?m)^\s*#.*$|[ \t]#[ \t][^@\n]*$`).ReplaceAllString(text, "")
	// An env file passes its quotes on as typed.
	text = strings.TrimSpace(text)
	if len(text) > 1 && strings.ContainsAny(text[:1], `"'`) {
		text = strings.TrimSuffix(text[1:], text[:1])
	}
	// A comma parts two sources only before a name and a scheme, so a password may hold one.
	next := regexp.MustCompile(`(^|[\s,;]+)["']?([\w.-]+)[ \t]*=[ \t]*(["']?[\w+]+://)`)
	return strings.Fields(strings.TrimRight(next.ReplaceAllString(text, " $2=$3"), ",;"))
}

var errMalformed = errors.New("not a valid URL; in a password write %20 for a space, %23 for #, %25 for %, %2F for / and %3F for ?, or use password_file=")

// parseURL refuses what url.Parse would misread in silence: a password whose / ? or # ends the host.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Contains(text, "#") || strings.Contains(u.EscapedPath(), "@") {
		return nil, errMalformed
	}
	return u, nil
}

func parse(text string, readFile func(string) (string, error)) (Source, error) {
	var names []string
	for _, scheme := range schemes() {
		names = append(names, scheme.name+"://")
		if !strings.HasPrefix(strings.ToLower(text), scheme.name+"://") {
			continue
		}
		u, err := parseURL(text)
		if err != nil {
			return Source{}, err
		}
		if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
			return Source{}, errors.New("its port is not from 1 to 65535")
		}
		source := Source{Kind: scheme.kind, URL: u}
		return source, source.readOptions(scheme.options, readFile)
	}
	return Source{}, fmt.Errorf("the URL must start with one of %s", strings.Join(names, ", "))
}

// Package redis reads job queues from Redis: plain lists, and the layouts of
// Sidekiq, BullMQ, Celery and RQ. It sends only commands that read.
//
// A sample is one survey. Each layout has a file that turns a queue's keys into a
// tally, and the tallies of a signal's queues are summed.
package redis

import (
	"cmp"
	"context"
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

const (
	timeout   = 3 * time.Second // to connect, and the least for a ping or a whole survey
	pingEvery = time.Second
)

type server struct {
	client *goredis.Client
	prefix string
	health *source.Health
	flows  map[queueID]*flow

	pings, surveys pace
}

// pace is how long the last call of a kind took. The next may take four times that, so a
// connection that has gone dead is soon replaced, and a slow server is still read.
type pace struct{ took time.Duration }

func (p *pace) call(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, min(max(4*p.took, timeout), source.Patience))
	defer cancel()
	began := time.Now()
	err := f(ctx)
	p.took = time.Since(began)
	return err
}

// Kind describes Redis as a source.
func Kind() address.Kind {
	return address.Kind{
		Name: "redis", Schemes: []string{"redis"}, TLSSchemes: []string{"rediss"},
		Options: []string{"prefix"}, Hint: "redis|valkey|:6379", Configure: configure,
		Serves: func(s *policy.Signal) bool { return s.Source == policy.Broker },
	}
}

// Settings implements address.Settings. Prefix replaces the usual start of a job library's keys.
type Settings struct{ Prefix string }

func configure(s *address.Source, options address.Options) (address.Settings, error) {
	if !regexp.MustCompile(`^/?\d{0,5}/?$`).MatchString(s.URL.Path) {
		return nil, errors.New("the path of a Redis URL is the number of its database, such as /0")
	}
	return Settings{options["prefix"]}, nil
}

// Note implements address.Settings.
func (Settings) Note() string {
	return "rates need a queue.system other than list, and running jobs one other than list or celery"
}

// Open implements address.Settings.
func (set Settings) Open(s address.Source, health *source.Health) source.Outside {
	logging.Disable() // the library would write to stderr what Health logs
	options := &goredis.Options{
		Addr:     net.JoinHostPort(s.URL.Hostname(), cmp.Or(s.URL.Port(), "6379")),
		Username: s.URL.User.Username(),
		// With these two, a connection needs no command that an ACL would have to allow.
		Protocol: 2, DisableIdentity: true,
		DialTimeout: timeout, ReadTimeout: source.Patience, ContextTimeoutEnabled: true,
		// One retry replaces a connection that has gone stale. Longer waits are Run's.
		MaxRetries: 1, DialerRetries: 1, PoolSize: 2,
	}
	options.Password, _ = s.URL.User.Password()
	options.DB, _ = strconv.Atoi(strings.Trim(s.URL.Path, "/")) // digits, or nothing for 0
	if s.UsesTLS {
		options.TLSConfig = s.TLS.Clone()
		options.TLSConfig.ServerName = s.URL.Hostname()
	}
	return &server{client: goredis.NewClient(options), prefix: set.Prefix, health: health, flows: map[queueID]*flow{}}
}

// Run implements source.Outside.
func (s *server) Run(ctx context.Context) {
	defer s.client.Close()
	ping := func(ctx context.Context) error { return s.client.Ping(ctx).Err() }
	s.health.Probe(ctx, pingEvery, func() decision.Cause { return causeOf(s.pings.call(ctx, ping), "PING") })
}

// Ask implements source.Asker. Redis runs one command at a time, so separate calls would
// wait for each other all the same.
func (s *server) Ask(ctx context.Context, now time.Time, targets []source.Target, deliver source.Deliver) {
	v := newSurvey(s, now, targets)
	fault := s.health.Condition().Fault
	if fault.Reason == "" {
		fault = causeOf(s.surveys.call(ctx, v.run), "a command")
		if fault.Reason != "" && ctx.Err() == nil {
			s.health.Set(fault)
		}
	}
	arrived := time.Now()
	if fault.Reason != "" {
		clear(s.flows)
		deliver(source.Gaps(arrived, targets, fault)...)
		return
	}
	results := make([]source.Result, len(targets))
	for i, target := range targets {
		results[i] = target.Result(arrived, v.sum(target.Signal))
	}
	deliver(results...)
}

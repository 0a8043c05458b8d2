package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/waggle/waggle/controller/internal/nodes/plan"
	"github.com/waggle/waggle/controller/internal/nodes/provider"
	"github.com/waggle/waggle/controller/internal/wait"
)

const (
	providerTimeout = 2 * time.Minute
	callsAtOnce     = 8
	listEvery       = time.Minute
	// While a provider has work in hand it is asked this often.
	followEvery = 2 * time.Second
	maxHostname = 253
)

// joinToken finds one in a provider's error, which may well quote the command that failed.
var joinToken = regexp.MustCompile(`SWMTKN-[\w-]*`)

// supplier makes one pool's calls, beside the loop, so that a slow provider delays nothing else.
// Its rounds follow each other, so a machine's deletion never overtakes its creation.
type supplier struct {
	provider provider.Provider
	// permit fails unless this controller leads.
	permit func(context.Context) error
	join   func(context.Context) (provider.Join, error)

	work    atomic.Pointer[work]
	listing atomic.Pointer[plan.Listing]
	news    wait.Signal
}

// work is what the stored state asks of a provider, by the machines' names.
type work struct{ create, remove []string }

func (s *supplier) assign(next work) {
	was := s.work.Swap(&next)
	if was == nil || fmt.Sprint(*was) != fmt.Sprint(next) {
		s.news.Send()
	}
}

func (s *supplier) latest() plan.Listing { return *cmp.Or(s.listing.Load(), &plan.Listing{}) }

func (s *supplier) run(ctx context.Context, changed wait.Signal) {
	retries := &backoff.ExponentialBackOff{InitialInterval: followEvery, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: time.Minute}
	retries.Reset()
	for ctx.Err() == nil {
		todo := *cmp.Or(s.work.Load(), &work{})
		listing := s.round(ctx, todo)
		if ctx.Err() != nil {
			return
		}
		s.listing.Store(&listing)
		changed.Send()
		if listing.Fault != "" {
			wait.For(ctx, retries.NextBackOff())
			continue
		}
		retries.Reset()
		pause := listEvery
		if len(todo.create)+len(todo.remove) > 0 {
			pause = followEvery
		}
		select {
		case <-ctx.Done():
		case <-s.news:
		case <-time.After(pause):
		}
	}
}

// round lists last, so that the list tells what has come of the other calls.
func (s *supplier) round(ctx context.Context, todo work) plan.Listing {
	began, last := time.Now(), s.latest()
	next := plan.Listing{Deleted: map[string]bool{}}
	made := map[string]string{}
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for _, name := range todo.remove {
		calls.Go(func() error {
			err := s.call(ctx, "deleting "+name, func(ctx context.Context) error { return s.provider.Delete(ctx, name) })
			mu.Lock()
			defer mu.Unlock()
			next.Deleted[name] = err == nil
			return err
		})
	}
	for _, name := range todo.create {
		calls.Go(func() error {
			hostname, err := s.create(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				made[name] = hostname
			} else {
				next.Refusing = true
			}
			return err
		})
	}
	fault := calls.Wait()

	limited, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	hostnames, err := s.provider.List(limited)
	if err != nil {
		// Without a list no deletion is confirmed, and all else stays as it was known.
		fault, next.Deleted = cmp.Or(fault, fmt.Errorf("listing its machines: %w", err)), nil
		began, hostnames = last.At, last.Hostnames
	}
	next.At, next.Hostnames = began, map[string]string{}
	maps.Copy(next.Hostnames, hostnames)
	maps.Copy(next.Hostnames, made)
	maps.DeleteFunc(next.Hostnames, func(_, hostname string) bool { return len(hostname) > maxHostname })
	if fault != nil {
		next.Fault = fmt.Sprintf("%.400s", strings.Join(strings.Fields(joinToken.ReplaceAllString(fault.Error(), "[join token]")), " "))
	}
	return next
}

func (s *supplier) create(ctx context.Context, name string) (hostname string, err error) {
	err = s.call(ctx, "adding "+name, func(ctx context.Context) error {
		join, err := s.join(ctx)
		if err == nil {
			hostname, err = s.provider.Create(ctx, name, join)
		}
		return err
	})
	return hostname, err
}

func (s *supplier) call(ctx context.Context, what string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	err := s.permit(ctx)
	if err == nil {
		err = do(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

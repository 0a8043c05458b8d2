package provider

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/cli/opts"
	"github.com/docker/go-units"

	"github.com/waggle/waggle/controller/internal/nodes/plan"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/controller/internal/source/web"
	"github.com/waggle/waggle/pkg/policy"
)

const (
	usualIdle = 10 * time.Minute
	usualJoin = 10 * time.Minute
	mostNodes = 1000
)

// Pool is an entry of WAGGLE_POOLS. One with a Fault has no Provider.
type Pool struct {
	plan.Pool
	Provider Provider
	// Plain is true if the join token would travel without TLS.
	Plain bool
}

func kinds() address.Kinds {
	common := []string{"min", "max", "idle", "join", "cpus", "memory", "labels", "dry_run"}
	return address.Kinds{
		{Name: "http", Schemes: []string{"http"}, TLSSchemes: []string{"https"}, Hint: "http", Options: slices.Concat(common, web.Options())},
		{Name: "hetzner", Schemes: []string{"hetzner"}, Hint: "hetzner", Options: slices.Concat(common, hetznerOptions())},
	}
}

// Parse reads the form of WAGGLE_POOLS. The pools can be used in spite of an error, which shows no secret.
func Parse(text string, readFile func(path string) (string, error)) (pools []Pool, err error) {
	entries, _ := kinds().ParseAs("pool", text, readFile) // each has its own fault
	for _, entry := range entries {
		pool, fault := Pool{}, entry.Fault
		if fault == nil {
			pool, fault = read(entry)
		}
		if fault != nil {
			pool = Pool{Pool: plan.Pool{Name: entry.Name, Fault: strings.TrimPrefix(strings.ReplaceAll(fault.Error(), "\n", "; "), "pool "+entry.Name+": ")}}
			err = errors.Join(err, fmt.Errorf("pool %s: %s", pool.Name, pool.Fault))
		}
		pools = append(pools, pool)
	}
	return pools, err
}

// poolName can be part of a hostname.
var poolName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?$`)

func read(entry address.Source) (Pool, error) {
	p := Pool{Pool: plan.Pool{Name: entry.Name, Idle: usualIdle, Join: usualJoin}, Plain: entry.URL.Scheme == "http"}
	o := entry.Options
	err := errors.Join(
		option(o, "min", &p.Min, count), option(o, "max", &p.Max, count),
		option(o, "idle", &p.Idle, length), option(o, "join", &p.Join, length),
		option(o, "cpus", &p.Size.NanoCPUs, cores), option(o, "memory", &p.Size.MemoryBytes, bytesOf),
		option(o, "labels", &p.Labels, labels), option(o, "dry_run", &p.DryRun, yesOrNo),
	)
	switch {
	case err != nil:
	case !poolName.MatchString(p.Name):
		err = errors.New("its name goes into hostnames, so it takes up to 30 letters, digits and hyphens")
	case o["max"] == "":
		err = errors.New("it needs max=, the most machines that it may have")
	case p.Min > p.Max:
		err = errors.New("min= is above max=")
	case entry.Kind.Name == "hetzner":
		p.Provider, err = openHetzner(entry)
	default:
		p.Provider, err = openHTTP(entry)
	}
	p.Kind = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, entry, p.Size, o["type"], "/", o["image"], "/", o["network"], "/", o["setup_file"])))
	return p, err
}

func option[T any](options address.Options, name string, into *T, parse func(string) (T, error)) (err error) {
	if text, given := options[name]; given {
		*into, err = parse(strings.TrimSpace(text))
	}
	if err != nil {
		return fmt.Errorf("%s= takes %w", name, err)
	}
	return nil
}

func count(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > mostNodes {
		return 0, fmt.Errorf("a whole number from 0 to %d", mostNodes)
	}
	return n, nil
}

// length wants a unit, since idle=10 is far more likely to mean minutes than what it means in a label.
func length(text string) (time.Duration, error) {
	d, err := policy.ParseDuration(text)
	if _, bare := strconv.ParseFloat(text, 64); err != nil || bare == nil || d < time.Second {
		return 0, errors.New("a time with its unit, such as 10m")
	}
	return d, nil
}

func cores(text string) (int64, error) {
	nanos, err := opts.ParseCPUs(text)
	if err != nil || nanos <= 0 {
		return 0, errors.New("a number of cores, such as 4")
	}
	return nanos, nil
}

func bytesOf(text string) (int64, error) {
	n, err := units.RAMInBytes(text)
	if err != nil || n < 64*units.MiB {
		return 0, errors.New("a size with its unit, such as 8GiB")
	}
	return n, nil
}

func labels(text string) (map[string]string, error) {
	all := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, errors.New("pairs such as disk=ssd,zone=a")
		}
		all[key] = strings.TrimSpace(value)
	}
	return all, nil
}

func yesOrNo(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, errors.New("true or false")
	}
	return on, nil
}

// PlainWarning is for a pool that is Plain.
func (p Pool) PlainWarning() error {
	return fmt.Errorf("pool %s sends the Swarm's join token to its provider in plain HTTP; use https, with ca= for a certificate of your own", p.Name)
}

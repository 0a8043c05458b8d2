package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/waggle/waggle/e2e/internal/demand"
	"github.com/waggle/waggle/e2e/internal/lab"
	"github.com/waggle/waggle/e2e/internal/wait"
)

// Two services take turns at high and low load, which presses them against both bounds and keeps the
// leader writing. The third is always busy, yet so little above cpu.in that it would shrink if one of
// its three tasks counted as idle.
const (
	stack  = "faults"
	day    = stack + "_day"
	night  = stack + "_night"
	steady = stack + "_steady"

	high, low = 82, 10
	swing     = 6 * time.Second
)

func services() map[string]Service {
	return map[string]Service{
		day:    {Min: 2, Max: 4, Deployed: 2},
		night:  {Min: 2, Max: 4, Deployed: 2},
		steady: {Min: 1, Max: 4, Deployed: 3},
	}
}

const serviceTemplate = `
  %[1]s:
    image: workload:latest
    command: [cpu, %[2]q]
    environment: [BUILD=%[3]d]
    volumes: [%[4]q]
    deploy:
      replicas: %[5]d
      endpoint_mode: dnsrr
      resources: {limits: {cpus: %[2]q}}
      restart_policy: {delay: 1s}
      update_config: {parallelism: 0, monitor: 1s}
      labels: [release=%[7]d, autoscale.min=%[9]d, autoscale.max=%[6]d, autoscale.cpu.in=60, autoscale.cpu.out=%[8]d,
        autoscale.warmup=1s, autoscale.cooldown=0, autoscale.out.streak=1, autoscale.in.streak=3,
        autoscale.out.step=1, autoscale.in.step=1]`

// deploy resets every count and changes every label. Every third one also replaces the tasks.
func (r *run) deploy() error {
	release := Release{Span{Start: time.Now()}, len(r.Deploys) + 1}
	file := "version: '3.8'\nservices:"
	for name, s := range r.Services {
		out := 70
		if name == steady {
			out = 95 // so that two busy tasks would seem to be enough
		}
		file += fmt.Sprintf(serviceTemplate, name[len(stack)+1:], lab.TaskCPU, release.Number/3,
			r.lab.DemandDir(name)+":"+demand.Mount, s.Deployed, s.Max, release.Number, out, s.Min)
	}
	path := filepath.Join(r.lab.Dir, stack+".yml")
	if err := os.WriteFile(path, []byte(file), 0o644); err != nil {
		return err
	}
	if err := r.lab.Deploy(stack, path); err != nil {
		return err
	}
	release.End = time.Now()
	r.Deploys = append(r.Deploys, release)
	return r.readSpecs()
}

// swingLoad alternates the load until the context ends, and returns when each service was quiet.
func swingLoad(ctx context.Context, l *lab.Lab) (map[string][]Span, error) {
	spans := map[string][]Span{}
	for busy, quiet := day, night; ctx.Err() == nil; busy, quiet = quiet, busy {
		start := time.Now()
		if err := setLoad(l, busy, quiet); err != nil {
			return nil, err
		}
		wait.For(ctx, swing)
		spans[quiet] = append(spans[quiet], Span{start, time.Now()})
	}
	return spans, nil
}

func setLoad(l *lab.Lab, busy, quiet string) error {
	for name, percent := range map[string]float64{steady: high, busy: high, quiet: low} {
		if err := l.SetDemand(name, lab.Demand{Each: percent}); err != nil {
			return err
		}
	}
	return nil
}

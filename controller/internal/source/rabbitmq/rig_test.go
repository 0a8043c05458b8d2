package rabbitmq

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/controller/internal/source/sourcetest"
	"github.com/waggle/waggle/controller/internal/testkit/realparts"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// rig is a running source. Every test with one also checks that no password is shown.
type rig struct {
	source.Outside
	t      testing.TB
	health *source.Health
}

func connect(t testing.TB, url string) *rig {
	t.Helper()
	sources, err := address.Kinds{Kind()}.Parse("rabbit="+url, func(path string) (string, error) {
		data, err := os.ReadFile(path)
		return string(data), err
	})
	check(t, err)
	core, logs := observer.New(zap.DebugLevel)
	health := source.NewHealth("rabbit", zap.New(core))
	r := &rig{sources[0].Settings.Open(sources[0], health), t, health}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
		r.noPasswordIn(fmt.Sprint(logs.All(), health.Condition()))
	})
	return r
}

func (r *rig) noPasswordIn(text string) {
	if strings.Contains(text, password) {
		r.t.Errorf("the password shows in %s", text)
	}
}

func target(class policy.Class, names string, running int) source.Target {
	signal := &policy.Signal{Class: class, Queues: policy.Queues(names), Sample: time.Second}
	return source.Target{Service: &model.Service{Running: running}, Signal: signal}
}

func backlog(names string) source.Target { return target(policy.Backlog, names, 0) }
func jobWait(names string) source.Target { return target(policy.Symptom, names, 0) }

func (r *rig) sample(target source.Target) decision.Sample {
	sample := sourcetest.Read(r.t.Context(), r, time.Now(), target)[0].Sample
	r.noPasswordIn(sample.Gap.Detail)
	return sample
}

// until samples until one is as wanted.
func (r *rig) until(target source.Target, what string, wanted func(decision.Sample) bool) (sample decision.Sample) {
	r.t.Helper()
	realparts.Until(r.t, what, func() error {
		sample = r.sample(target)
		if !wanted(sample) {
			return fmt.Errorf("the sample is %+v", sample)
		}
		return nil
	})
	return sample
}

// reads waits for a whole sample with this value.
func (r *rig) reads(target source.Target, value float64) decision.Sample {
	r.t.Helper()
	return r.until(target, fmt.Sprint("a value of ", value), func(s decision.Sample) bool {
		return s.Known && s.Gap == decision.Cause{} && s.Value == value
	})
}

// lacks waits for a sample with this gap.
func (r *rig) lacks(target source.Target, reason decision.Reason, text string) decision.Sample {
	r.t.Helper()
	return r.until(target, fmt.Sprintf("%s with %q", reason, text), func(s decision.Sample) bool {
		return s.Gap.Reason == reason && strings.Contains(s.Gap.Detail, text)
	})
}

// reports waits for the source's health to have this reason, or none.
func (r *rig) reports(reason decision.Reason, text string) {
	r.t.Helper()
	realparts.Until(r.t, fmt.Sprintf("the health %q with %q", reason, text), func() error {
		if fault := r.health.Condition().Fault; fault.Reason != reason || !strings.Contains(fault.Detail, text) {
			return fmt.Errorf("it is %+v", fault)
		}
		return nil
	})
}

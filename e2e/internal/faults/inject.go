package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
	"github.com/waggle/waggle/e2e/internal/wait"
)

// inject causes one fault and ends it.
func (r *run) inject(ctx context.Context, fault Fault, leader Renewal) (Injected, error) {
	node := (leader.Node-1+fault.Offset)%r.lab.Managers + 1
	done := Injected{Span: Span{Start: time.Now()}, Kind: fault.Kind}
	outage := func(begin, end string) error {
		done.Node = node
		err := r.lab.Disturb(begin, node)
		wait.For(ctx, fault.Length)
		return errors.Join(err, r.lab.Disturb(end, node))
	}
	var err error
	switch fault.Kind {
	case KillController:
		err = r.depose(&done, leader, "KILL")
	case StopController:
		err = r.depose(&done, leader, "TERM")
	case FreezeController:
		err = r.depose(&done, leader, "STOP")
	case FreezeAgents:
		err = r.freezeAgents(ctx, fault.Length)
	case CrashNode:
		err = outage("crash", "boot")
	case CutNode:
		err = outage("cut", "heal")
	case RestartEngine:
		done.Node, err = node, r.lab.Disturb("restart", node)
	case Deploy:
		err = r.deploy()
	}
	done.End = time.Now()
	return done, err
}

// depose signals the leader, and waits until the lease has gone to another process.
func (r *run) depose(done *Injected, leader Renewal, signal string) (err error) {
	container, err := r.lab.Container(leader.Node, lab.Controller)
	if err != nil {
		return err
	}
	done.Node, done.Start = leader.Node, time.Now()
	if err := r.lab.Signal(leader.Node, container, signal); err != nil {
		return err
	}
	if signal == "STOP" {
		defer func() { err = errors.Join(err, r.lab.Signal(leader.Node, container, "CONT")) }()
		if err := r.deploy(); err != nil {
			return err
		}
	}
	return r.lab.Until("a new leader", func() error {
		next, err := r.observer.readLease(1)
		if err == nil && (next.Node == 0 || next.Process == leader.Process) {
			return fmt.Errorf("the lease is %+v", next)
		}
		done.Takeover = next.At.Sub(done.Start)
		return err
	})
}

// freezeAgents takes readings away while Swarm still shows every task as running.
func (r *run) freezeAgents(ctx context.Context, length time.Duration) (err error) {
	for node := 1; node <= r.lab.Managers+r.lab.Workers; node++ {
		container, failure := r.lab.Container(node, lab.Agent)
		if failure == nil {
			failure = r.lab.Signal(node, container, "STOP")
		}
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, r.lab.Signal(node, container, "CONT")) }()
	}
	wait.For(ctx, length)
	return nil
}

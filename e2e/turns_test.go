package e2e

import (
	"runtime"
	"sync"
	"testing"

	"github.com/waggle/waggle/e2e/internal/lab"
)

// The tests mostly wait, so several run for each core. With more, starting their containers starves
// Raft, and the controller rightly gives up its lease.
const testsPerCore = 4

// A queue admits tests in the order in which they joined, up to a number at once.
type queue struct {
	places chan struct{}
	last   chan struct{} // closed once the latest to join is admitted
}

var (
	ordinary   = queue{places: make(chan struct{}, testsPerCore*runtime.NumCPU())}
	disturbing = queue{places: make(chan struct{}, 1)}
	separate   = queue{places: make(chan struct{}, runtime.NumCPU()+1)}
	// disturbed counts the disturbing tests that have not ended.
	disturbed sync.WaitGroup
)

// await must be a test's first call: go test runs one test at a time up to t.Parallel.
func (q *queue) await(t *testing.T) {
	before, admitted := q.last, make(chan struct{})
	q.last = admitted
	t.Parallel()
	if before != nil {
		<-before
	}
	q.places <- struct{}{}
	close(admitted)
	t.Cleanup(func() { <-q.places })
}

// parallel runs a test on the shared lab beside others, once the disturbing ones have ended.
func parallel(t *testing.T) *lab.Test {
	ordinary.await(t)
	disturbed.Wait()
	return shared.For(t)
}

// alone first waits until Waggle is whole. The test must leave a leader and working nodes behind, but
// need not wait for a controller that it stopped to come back.
func alone(t *testing.T) *lab.Test {
	disturbed.Add(1)
	t.Cleanup(disturbed.Done)
	disturbing.await(t)
	x := shared.For(t)
	x.Until("Waggle to be whole", shared.Ready)
	return x
}

// apart gives a test a Swarm of its own, without Waggle. It starts beside the tests that run alone,
// which leave most of the machine idle.
func apart(t *testing.T, name string, managers int) *lab.Test {
	separate.await(t)
	return shared.Own(t, name, managers, 0)
}

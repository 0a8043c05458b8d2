package wait

import "sync"

// Mutex is a lock that may be held over an outside call. Virtual time stands still
// while a goroutine waits for a sync.Mutex, so in a simulation that call would never end.
type Mutex struct {
	made sync.Once
	held chan struct{}
}

func (m *Mutex) slot() chan struct{} {
	m.made.Do(func() { m.held = make(chan struct{}, 1) })
	return m.held
}

// Lock waits for the lock.
func (m *Mutex) Lock() { m.slot() <- struct{}{} }

// TryLock takes the lock if it is free, and says whether it did.
func (m *Mutex) TryLock() bool {
	select {
	case m.slot() <- struct{}{}:
		return true
	default:
		return false
	}
}

// Unlock releases it.
func (m *Mutex) Unlock() { <-m.slot() }

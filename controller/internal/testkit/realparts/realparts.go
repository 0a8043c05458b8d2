// Package realparts serves tests that need a real server or library on this machine.
package realparts

import (
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Need skips the test unless REAL_PARTS is set, as hack/test does once it has installed them. It
// then fails if a program is missing, and returns the path of the first.
func Need(t testing.TB, programs ...string) (path string) {
	t.Helper()
	if os.Getenv("REAL_PARTS") == "" {
		t.Skipf("needs %v; run hack/test unit", programs)
	}
	for i, program := range programs {
		found, err := exec.LookPath(program)
		if err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			path = found
		}
	}
	return path
}

// Port is a port on 127.0.0.1 that was free a moment ago.
func Port(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Until waits for check to return nil. Its patience only decides how soon a broken test fails.
func Until(t testing.TB, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

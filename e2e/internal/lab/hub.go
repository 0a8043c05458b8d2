package lab

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// Server is a program of this machine that runs on the hub, at most as long as the lab.
type Server struct {
	kill context.CancelFunc
	gone chan struct{}
}

// Serve starts a server on the hub, and waits until it listens on the port. To set variables, start
// the command with env.
func (l *Lab) Serve(port int, command ...string) (*Server, error) {
	output, err := os.CreateTemp(l.Dir, "server-*.log")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	ctx, kill := context.WithCancel(l.ctx)
	cmd := l.Command(ctx, Hub, command...)
	cmd.Stdout, cmd.Stderr = output, output
	// Many servers are a script or a parent with workers, so the whole group must go.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	s := &Server{kill, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(s.gone)
	}()
	// RabbitMQ yields the CPU often as it boots, and takes minutes where even idle work is there to take it.
	err = l.within(4*Patience, fmt.Sprintf("a server on port %d", port), func() error {
		_, err := l.Run("hack/swarm-lab", "exec", "hub", "bash", "-c", ": </dev/tcp/"+HubAddress+"/"+strconv.Itoa(port))
		return err
	})
	if err != nil {
		s.Kill()
		said, _ := os.ReadFile(output.Name()) // only to explain err
		return nil, fmt.Errorf("%w\n%s", err, said)
	}
	return s, nil
}

// Kill ends the server with no warning, and waits until it is gone.
func (s *Server) Kill() {
	s.kill()
	<-s.gone
}

// Serve starts a server on the hub for the length of the test.
func (x *Test) Serve(port int, command ...string) *Server {
	x.t.Helper()
	s, err := x.Lab.Serve(port, command...)
	x.Must(err)
	x.t.Cleanup(s.Kill)
	return s
}

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/waggle/waggle/e2e/internal/wait"
)

// sendEvents sends an event before and after a silence, and then keeps the stream open. So a proxy that
// buffers the answer delivers neither.
func sendEvents(w http.ResponseWriter, r *http.Request) {
	silence, err := time.ParseDuration(r.URL.Query().Get("silence"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(data string) {
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush() // the client checks it
	}
	send("before")
	wait.For(r.Context(), silence)
	send("after")
	<-r.Context().Done()
}

func useEvents(ctx context.Context, s stream) error {
	reply, err := s.open(ctx, http.MethodGet, "/events?silence="+s.length.String(), nil)
	if err != nil {
		return err
	}
	defer reply.Close()
	lines := bufio.NewReader(reply)
	for _, want := range []string{"data: before\n", "\n", "data: after\n", "\n"} {
		got, err := lines.ReadString('\n')
		if err != nil {
			return fmt.Errorf("waiting for %q: %w", want, err)
		}
		if got != want {
			return fmt.Errorf("read %q, want %q", got, want)
		}
	}
	return nil
}

// open sends a request, and gives the body of a good answer.
func (s stream) open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, body)
	if err != nil {
		return nil, err
	}
	request.Host = s.host
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		defer reply.Body.Close()
		return nil, fmt.Errorf("%s answered %s", path, reply.Status)
	}
	return reply.Body, nil
}

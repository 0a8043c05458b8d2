package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/waggle/waggle/e2e/internal/wait"
)

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }()
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

func useWebSocket(ctx context.Context, s stream) error {
	conn, _, err := websocket.Dial(ctx, "ws://"+s.address+"/websocket", &websocket.DialOptions{Host: s.host}) //nolint:bodyclose // Dial owns it
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	err = talk(ctx, s.length, func(message string) (string, error) {
		if err := conn.Write(ctx, websocket.MessageText, []byte(message)); err != nil {
			return "", err
		}
		_, reply, err := conn.Read(ctx)
		return string(reply), err
	})
	if err != nil {
		return err
	}
	return conn.Close(websocket.StatusNormalClosure, "")
}

// talk wants an echo before and after a silence, in which only the open stream keeps the app awake.
func talk(ctx context.Context, silence time.Duration, echo func(string) (string, error)) error {
	for _, message := range []string{"before", "after"} {
		if message == "after" {
			wait.For(ctx, silence)
		}
		reply, err := echo(message)
		if err != nil {
			return fmt.Errorf("%s the silence: %w", message, err)
		}
		if reply != message {
			return fmt.Errorf("sent %q, and got %q", message, reply)
		}
	}
	return nil
}

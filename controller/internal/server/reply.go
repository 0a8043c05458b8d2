package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/waggle/waggle/controller/internal/failure"
	"github.com/waggle/waggle/pkg/api"
)

// maxBody bounds a request to the API.
const maxBody = 16 << 10

func send[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a caller that has gone needs no more
}

func refuse(w http.ResponseWriter, err error) {
	send(w, statusOf(err), api.Error{Message: err.Error()})
}

// statusOf is the one place where a kind of failure gets its status. An error of no kind is the server's fault.
func statusOf(err error) int {
	if own, ok := errors.AsType[*api.Error](err); ok {
		return own.Status
	}
	switch {
	case errors.Is(err, failure.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, failure.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, failure.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, failure.ErrUnavailable):
		return http.StatusServiceUnavailable
	case errors.Is(err, failure.ErrUnclear):
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

// answer sends what ask gives, as JSON.
func answer[R any](ask func(*http.Request) (R, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, err := ask(r)
		if err != nil {
			refuse(w, err)
			return
		}
		send(w, http.StatusOK, reply)
	}
}

// answerBody is answer for a request with a JSON body.
func answerBody[T, R any](ask func(context.Context, T) (R, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (none R, err error) {
		body, err := decode[T](r)
		if err != nil {
			return none, err
		}
		return ask(r.Context(), body)
	})
}

// withStatus makes an error that is sent with the given status.
func withStatus(status int, format string, args ...any) error {
	return &api.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func badBody(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return withStatus(http.StatusRequestEntityTooLarge, "the request is over the limit of %d KiB", tooLarge.Limit>>10)
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrongType.Field != "" {
		return withStatus(http.StatusBadRequest, "%s cannot be a JSON %.40s", wrongType.Field, wrongType.Value)
	}
	return withStatus(http.StatusBadRequest, "the request is not the JSON object that this route takes: %.200v", err)
}

// decode is strict, since a misspelt "for" would make a pause last for ever.
func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, badBody(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return body, badBody(errors.Join(errors.New("more follows it"), err))
	}
	return body, nil
}

func callerOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // the server has set it
	return host
}

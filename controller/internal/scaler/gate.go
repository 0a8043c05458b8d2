package scaler

import (
	"context"
	"errors"

	"github.com/waggle/waggle/controller/internal/model"
	"github.com/waggle/waggle/controller/internal/writer"
	"github.com/waggle/waggle/pkg/decision"
)

// ErrInUse calls off a service's sleep.
var ErrInUse = errors.New("the service may have a request in hand")

// Gate stands between requests and the tasks of a service behind the gateway.
type Gate interface {
	// Close returns once new requests are held and none is in flight. For a service that is only
	// idle, any sign of a request gives ErrInUse. Without an error, reopen must be called after the write.
	Close(ctx context.Context, service *model.Service, idle bool) (reopen func(mayHaveStopped bool), err error)
}

// scale writes a decision's count. The last task of a service behind the gateway goes only behind a closed gate.
func (s *Scaler) scale(ctx context.Context, service *model.Service, d decision.Decision, proof string) error {
	if d.To > 0 || !service.Routed() {
		return s.Writer.Scale(ctx, service.Service, d.To, proof)
	}
	reopen, err := s.Gate.Close(ctx, service, d.Reason == decision.Idle)
	if err != nil {
		return err
	}
	err = s.Writer.Scale(ctx, service.Service, 0, proof)
	reopen(err == nil || errors.Is(err, writer.ErrUnclear))
	return err
}

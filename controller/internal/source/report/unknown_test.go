package report

import (
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/pkg/policy"
)

func TestAnUnknownSignalIsAGapAndNotRPS(t *testing.T) {
	target := source.Target{Signal: &policy.Signal{Name: "sessions", Class: policy.Load, Source: policy.Reports}}
	if got := new(Store).sample(time.Now(), nil, target, nil); got.Known || got.Gap.Reason != source.Unsupported {
		t.Errorf("got %+v", got)
	}
}

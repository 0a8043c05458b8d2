package redis

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waggle/waggle/controller/internal/wait"
)

func TestASlowServerIsSoonWaitedForAndAQuickOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		var answered []bool
		for _, seconds := range []int{25, 25, 25, 25, 0, 4, 4} {
			err := p.call(t.Context(), func(ctx context.Context) error {
				wait.For(ctx, time.Duration(seconds)*time.Second)
				return ctx.Err()
			})
			answered = append(answered, err == nil)
		}
		if want := []bool{false, false, true, true, true, false, true}; !slices.Equal(answered, want) {
			t.Errorf("got %v, want %v", answered, want)
		}
	})
}

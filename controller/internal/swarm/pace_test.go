package swarm

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/waggle/waggle/controller/internal/wait"
)

func TestTimeoutsFollowTheEnginesAnswersAndNotItsSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Client{connection: &connection{}}
		for i, step := range []struct {
			pause, usual, delay time.Duration
			answered            bool
		}{
			{0, callTimeout, 5 * time.Second, false},
			{0, listTimeout, time.Hour, false},
			{0, callTimeout, 5 * time.Second, false},
			{0, listTimeout, 5 * time.Second, true},
			{0, callTimeout, time.Millisecond, true},
			{0, callTimeout, 5 * time.Second, true},
			{2 * paceMemory, callTimeout, time.Millisecond, true},
			{0, callTimeout, 5 * time.Second, false},
		} {
			time.Sleep(step.pause)
			ctx, done := c.timed(t.Context(), step.usual)
			if answered := wait.For(ctx, step.delay); answered != step.answered {
				t.Errorf("step %d, %+v: answered is %v", i, step, answered)
			}
			done()
		}
	})
}

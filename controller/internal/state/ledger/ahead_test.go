package ledger_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/waggle/waggle/controller/internal/state/ledger"
	"github.com/waggle/waggle/controller/internal/testkit/fakeconfigs"
)

func TestASaveTakesOneRoundTripUnlessSomeoneElseHasWritten(t *testing.T) {
	for name, c := range map[string]struct {
		meddle func(*fakeconfigs.Store)
		trips  int
	}{
		"untouched": {func(*fakeconfigs.Store) {}, 1},
		"rewritten": {func(s *fakeconfigs.Store) { s.Set(webConfig, "state", `{"format":1}`) }, 3},
		"removed":   {func(s *fakeconfigs.Store) { s.Remove(webConfig) }, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			var store fakeconfigs.Store
			link := store.Link()
			l, _ := open(t, link)
			go l.Run(t.Context())
			link.Break(fakeconfigs.Fault{Before: time.Second})
			l.Change("web", setCount(2))
			pass(time.Minute)

			c.meddle(&store)
			l.Change("web", setCount(3))
			pass(time.Duration(c.trips) * time.Second)
			t.Log(name)
			wantStored(t, &store, ledger.Record{Count: 3})
		})
	}
}

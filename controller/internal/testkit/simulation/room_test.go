package simulation

import (
	"testing"
	"time"

	fake "github.com/waggle/waggle/controller/internal/testkit/fakeengine"
)

func TestWithdrawnReplicasAreAskedForAgainWhenANodeJoins(t *testing.T) {
	play(t, 1, func(w *world, _ dice) {
		w.build(1)
		web := w.engine.Create(fake.Spec{
			Name: "web", Replicas: 3, Room: 3, Age: time.Hour, Load: fake.Each(0.95),
			Labels: map[string]string{"autoscale.cpu.out": "70", "autoscale.max": "4"},
		})
		expect := func(at time.Duration, want int, why string) {
			w.at(at, func() {
				if got := web.Replicas(); got != want {
					t.Errorf("at %v it has %d replicas, want %d: %s", at, got, want, why)
				}
			})
		}
		const joins = 5 * time.Minute
		expect(time.Minute, 4, "it is overloaded")
		w.at(4*time.Minute, func() { web.SetRoom(0) })
		expect(joins-time.Second, 3, "the fourth was withdrawn, and nothing has shown that there is room")
		w.at(joins, func() {
			node, err := w.engine.Join()
			if err != nil {
				t.Error(err)
			}
			w.connectAgent(node)
		})
		expect(joins+5*time.Second, 4, "a node has joined")
	})
}

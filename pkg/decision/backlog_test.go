package decision_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/waggle/waggle/pkg/decision"
)

const worker = "queue.names=mail queue.target=10 min=0 "

func TestFirstMessageWakesAServiceWhateverTheCooldown(t *testing.T) {
	r, b := newRig(t, worker+"cooldown=10m", 1), &broker{}
	r.untilChange(3*time.Minute, b.feeds("queue")...)
	r.expect(0, decision.Idle)
	b.publish(1)
	r.step(b.feeds("queue")...)
	r.expect(1, decision.Wake, "1 waiting")
}

func TestBacklogGrowsStraightToTheFormula(t *testing.T) {
	for _, from := range []int{0, 1, 3} {
		r, b := newRig(t, worker, from), &broker{waiting: 45}
		r.run(5*time.Second, b.feeds("queue")...)
		r.expect(5, r.last.Reason)
		r.run(10*time.Minute, b.feeds("queue")...)
		r.expectChanges(1)
	}
}

func TestEmptiedQueueGoesToMinAfterAScaleInPeriod(t *testing.T) {
	r, b := newRig(t, worker, 8), &broker{}
	if took := r.untilChange(3*time.Minute, b.feeds("queue")...); took < 2*time.Minute {
		t.Errorf("shrank after only %v", took)
	}
	r.expect(0, decision.Idle)
	r.run(time.Minute, b.feeds("queue")...)
	r.expect(0, decision.Asleep, "nothing needs to run")
}

func TestUnacknowledgedMessageKeepsTheLastWorker(t *testing.T) {
	r, b := newRig(t, worker, 1), &broker{held: 1}
	r.run(20*time.Minute, b.feeds("queue")...)
	r.expect(1, decision.Busy, "0 waiting, 1 in progress")
	r.expectChanges(0)
}

func TestZeroWaitsForACountOfRunningJobsNewerThanTheLastMessage(t *testing.T) {
	r := newRig(t, worker+"in.streak=1 in.cooldown=0", 1)
	seen := r.input.Now
	queue := func(waiting float64) feed {
		return func(*rig) (string, decision.Sample) {
			return "queue", decision.Sample{Value: waiting, Known: true, Running: 1, Work: decision.Work{Waiting: waiting, BusyAt: seen}}
		}
	}
	r.step(queue(1))
	r.run(time.Minute, queue(0))
	r.expect(1, decision.Busy)
	seen = r.input.Now
	r.step(queue(0))
	r.expect(0, decision.Idle)
}

func TestUnseenJobsStopTheShrinkingAtOneUnlessTheUserAcceptsIt(t *testing.T) {
	r, b := newRig(t, worker, 4), &broker{blind: true}
	r.run(20*time.Minute, b.feeds("queue")...)
	r.expect(1, decision.Blind, "queue.zero=blind")
	r.policy = parse(t, worker+"queue.zero=blind")
	r.untilChange(3*time.Minute, b.feeds("queue")...)
	r.expect(0, decision.Idle)
}

func TestHoldBusyKeepsEveryWorkerWhileAJobRuns(t *testing.T) {
	r, b := newRig(t, worker+"in.busy=hold", 4), &broker{held: 1}
	r.run(10*time.Minute, b.feeds("queue")...)
	r.expect(4, decision.Busy, "in.busy=hold")
	b.held = 0
	r.run(5*time.Minute, b.feeds("queue")...)
	r.expect(0, decision.Asleep)
}

func TestBrokerOutageNeverShrinksAService(t *testing.T) {
	const labels = worker + "cpu.out=70 fallback=3 max=30"
	down := (&broker{down: true}).feeds("queue")[0]

	hot := newRig(t, labels, 8)
	hot.untilChange(10*time.Second, down, each("cpu", 90))
	hot.expect(12, decision.AboveOut)

	cool := newRig(t, labels, 8)
	cool.run(30*time.Minute, down, each("cpu", 5))
	cool.expect(8, "source_unreachable", "connection refused")
	cool.expectChanges(0)
	if !cool.last.Warning {
		t.Error("a long outage is no warning")
	}

	asleep := newRig(t, labels, 0)
	if took := asleep.untilChange(2*time.Minute, down, each("cpu", 5)); took < time.Minute {
		t.Errorf("the fallback applied after only %v", took)
	}
	asleep.expect(3, decision.Fallback)
}

func TestReasonFollowsTheSourceAtOnceUnderALongInterval(t *testing.T) {
	r, b := newRig(t, worker+"interval=1m window=1m", 2), &broker{down: true}
	r.step(b.feeds("queue")...)
	b.down = false
	r.step(b.feeds("queue")...)
	r.expect(2, decision.Collecting)
}

func TestCPUDoesNotKeepAnIdleWorkerFromZeroNorTakeABusyOneThere(t *testing.T) {
	for held, want := range map[float64]int{0: 0, 1: 1} {
		r, b := newRig(t, worker+"cpu.out=70", 3), &broker{held: held}
		r.run(20*time.Minute, b.feeds("queue")[0], each("cpu", 2))
		r.expect(want, r.last.Reason)
	}
}

func TestSteadyStreamSettlesNearWhatItNeeds(t *testing.T) {
	for _, signal := range []string{"queue.target=10", "queue.target=2", "queue.deadline=1m"} {
		t.Run(signal, func(t *testing.T) {
			r, b := newRig(t, "queue.names=mail min=0 max=50 "+signal, 0), &broker{arriving: 5, pace: 1}
			feeds := b.feeds("queue", "queue.deadline")
			r.run(30*time.Minute, feeds...)
			settled := len(r.changes)
			for range 2 * 3600 {
				r.step(feeds...)
				if r.wanted() < 4 || r.wanted() > 7 {
					t.Fatalf("swung to %d:\n%s", r.wanted(), r.story())
				}
			}
			if len(r.changes) > settled+8 {
				t.Errorf("more than an occasional probe:\n%s", r.story())
			}
		})
	}
}

func TestDeadlineClearsABurstInTimeWithoutWaste(t *testing.T) {
	for _, c := range []struct {
		burst, pace, arriving float64
		deadline              time.Duration
		from                  int
	}{
		{600, 1, 0, 2 * time.Minute, 0},
		{600, 1, 2, 2 * time.Minute, 3},
		{1200, 5, 0, time.Minute, 1},
		{300, 0.1, 0, 5 * time.Minute, 0},
		{100000, 20, 50, 10 * time.Minute, 3},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := newRig(t, fmt.Sprintf("queue.names=mail min=0 max=100 queue.deadline=%v", c.deadline), c.from)
			b := &broker{pace: c.pace, arriving: c.arriving}
			r.run(30*time.Second, b.feeds("queue.deadline")...)
			b.publish(c.burst)
			start, peak := r.input.Now, 0
			for b.waiting > 0 && r.input.Now.Sub(start) < 2*c.deadline {
				r.step(b.feeds("queue.deadline")...)
				peak = max(peak, r.wanted())
			}
			need := math.Ceil((c.burst/c.deadline.Seconds() + c.arriving) / c.pace)
			if took := r.input.Now.Sub(start); took > c.deadline*5/4 || float64(peak) > 1.5*need {
				t.Errorf("took %v with up to %d replicas, where %v are needed:\n%s", took, peak, need, r.story())
			}
		})
	}
}

func TestDeadlineWithoutRatesSaysWhatIsMissingAndStillWakes(t *testing.T) {
	r, b := newRig(t, "queue.names=mail min=0 queue.deadline=1m", 0), &broker{blind: true, waiting: 500}
	r.run(time.Minute, b.feeds("queue.deadline")...)
	r.expect(1, decision.NoRates, "waggle status notes")
}

func TestInvariantNeverToZeroWithWorkInSight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		signal := rapid.SampledFrom([]string{"queue.target=10", "queue.out=20", "queue.deadline=1m", "queue.target=1 queue.deadline=5m"}).Draw(t, "signal")
		r, b := anyRig(t, "queue.names=mail min=0 max=40 "+signal+anyTiming(t)), &broker{pace: 1}
		for range 8 {
			b.publish(rapid.SampledFrom([]float64{0, 0, 1, 300}).Draw(t, "burst"))
			b.arriving = rapid.SampledFrom([]float64{0, 0, 0.1, 7}).Draw(t, "arriving")
			b.down = rapid.IntRange(0, 4).Draw(t, "down") == 0
			for range rapid.IntRange(1, 200).Draw(t, "steps") {
				switch d := r.step(b.feeds("queue", "queue.deadline")...); {
				case d.To < d.From && b.down:
					t.Fatalf("shrank with the broker down:\n%s", r.story())
				case d.To == 0 && !b.down && b.waiting > 0:
					t.Fatalf("at zero with %v waiting: %s\n%s", b.waiting, d.Sentence(), r.story())
				}
			}
		}
	})
}

package rabbitmq

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/sourcetest"
	"github.com/waggle/waggle/controller/internal/testkit/realparts"
)

// BenchmarkSample500QueuesASecond reports shares of one core. An iteration is one second, so run it
// with -benchtime 30x. The case "unwatched" is the broker's cost for merely holding the queues.
// It needs REAL_PARTS=1. The 500 classic queues are read by name from a broker on the same machine, and
// each holds one message and has no traffic. CPU is user and system time, and leaves out the decisions.
func BenchmarkSample500QueuesASecond(b *testing.B) {
	v := realBroker(b).vhost(b, rand.Text())
	targets := make([]source.Target, 500)
	for i := range targets {
		name := fmt.Sprintf("jobs.%03d", i)
		v.queue(name, "classic", 1)
		targets[i] = backlog(name)
	}
	// run gives the time that a round took, and fails unless every queue was read whole.
	run := func(b *testing.B, r *rig) (time.Duration, error) {
		began := time.Now()
		for _, result := range sourcetest.Read(b.Context(), r, began, targets...) {
			if s := result.Sample; s.Value != 1 || s.Gap.Reason != "" {
				return 0, fmt.Errorf("%s: %+v", result.Signal.Queues, s)
			}
		}
		return time.Since(began), nil
	}

	for _, c := range []struct{ name, url string }{{"amqp", v.alone()}, {"management", v.managed()}} {
		b.Run(c.name, func(b *testing.B) {
			r := connect(b, c.url)
			realparts.Until(b, "every queue to be read", func() error { _, err := run(b, r); return err })
			var rounds time.Duration
			v.measure(b, func() {
				took, err := run(b, r)
				check(b, err)
				rounds += took
			})
			b.ReportMetric(rounds.Seconds()*1000/float64(b.N), "ms/round")
		})
	}
	b.Run("unwatched", func(b *testing.B) { v.measure(b, func() {}) })
}

func (s *server) measure(b *testing.B, eachSecond func()) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	ours, brokers := ownCPU(b), s.cpu()
	for b.Loop() {
		eachSecond()
		<-ticker.C
	}
	b.ReportMetric(100*(ownCPU(b)-ours).Seconds()/b.Elapsed().Seconds(), "waggle-%core")
	b.ReportMetric(100*(s.cpu()-brokers).Seconds()/b.Elapsed().Seconds(), "broker-%core")
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cpu is the broker's user and system time, which Linux gives in hundredths of a second.
func (s *server) cpu() time.Duration {
	pid := strings.TrimSpace(string(must(os.ReadFile(s.path("pid")))))
	stat := strings.Fields(string(must(os.ReadFile("/proc/" + pid + "/stat"))))
	return time.Duration(must(strconv.Atoi(stat[13]))+must(strconv.Atoi(stat[14]))) * 10 * time.Millisecond
}

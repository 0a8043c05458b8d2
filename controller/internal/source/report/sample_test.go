package report

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
)

const allRequests = "requestwait.out=50ms responsetime.out=1s rps.target=50 "

func TestFirstReportGivesAReadingWhateverTheAppsClockSays(t *testing.T) {
	for _, skew := range []time.Duration{0, 4 * time.Second, -4 * time.Second, 24 * time.Hour, -400_000 * time.Hour} {
		r := newRig(t, allRequests, 1)
		r.wantGap("requestwait", false, NoReports, `JUDOSCALE_URL: "http://waggle:7071/report/{{.Task.ID}}"`)
		for r.skew = skew; r.now.Unix() < 1_800_000_030; r.pass(10) {
			r.send(0, 7, r.traffic(20, 200, 30))
			r.want("requestwait", 0.2)
			r.want("responsetime", 0.03)
			if got := r.want("rps", 20); got.AsOf != r.now || got.Running != 1 || !got.Work.Rated || got.Work.Completing != got.Value {
				t.Errorf("with a skew of %v: %+v", skew, got)
			}
		}
	}
}

func TestRequestsWeighAlikeAcrossTasksWithOnePidAndARepeatCountsOnce(t *testing.T) {
	r := newRig(t, allRequests, 2)
	r.send(0, 7, r.traffic(30, 100, 1))
	r.send(1, 7, r.traffic(10, 500, 1))
	retried := r.traffic(10, 500, 1)
	r.pass(5)
	r.send(1, 7, retried)
	r.want("requestwait", 0.2)
	r.want("rps", 40)
}

func TestTimeIsJudgedOnlyOnceEveryLiveProcessHasReportedIt(t *testing.T) {
	r := newRig(t, allRequests, 1)
	for range 3 {
		r.pass(4)
		r.send(0, 1, r.traffic(10, 1, 1))
		r.pass(6)
		r.send(0, 2, r.traffic(10, 1, 1))
	}
	r.want("rps", 20)
	died := r.now
	for range 2 {
		r.pass(10)
		r.send(0, 1, r.traffic(30, 1, 1))
	}
	if got := r.sample("rps"); got.AsOf != died {
		t.Errorf("judged up to %v with reports up to %v", got.AsOf, died)
	}
	r.pass(6)
	r.want("rps", 30)
}

func TestStoppedTaskHoldsNothingUpAndItsRequestsStillCount(t *testing.T) {
	r := newRig(t, allRequests, 2)
	r.send(1, 7, r.traffic(10, 1, 1))
	r.service.Tasks, r.service.Running = r.service.Tasks[:1], 1
	r.pass(5)
	r.send(0, 7, r.traffic(10, 1, 1))
	if got := r.sample("rps"); got.AsOf != r.now || got.Value < 15 {
		t.Errorf("got %+v", got)
	}
}

func TestEmptyReportsAreIdleAndSilenceIsNot(t *testing.T) {
	r := newRig(t, allRequests+"responsetime.stat=p95", 2)
	r.send(0, 7, "")
	r.wantGap("requestwait", true, FewReports, "1 of 2")
	for range 4 {
		r.pass(10)
		r.send(0, 7, "")
		r.send(1, 7, "")
	}
	r.want("requestwait", 0)
	r.want("responsetime", 0)
	r.pass(26)
	r.wantGap("rps", false, NoReports, "network waggle")
}

func TestAMissingTimeIsNamedAndNeverZero(t *testing.T) {
	r := newRig(t, allRequests, 1)
	r.send(0, 7, r.traffic(10, -1, 5))
	r.wantGap("requestwait", false, NoHeader, "X-Request-Start")
	r.want("rps", 10)
	r.pass(10)
	r.send(0, 7, r.traffic(10, 5, -1))
	r.wantGap("responsetime", false, NotReported, "app time")
}

func TestPercentileCoversItsWindowAndNoMore(t *testing.T) {
	r := newRig(t, "requestwait.out=50ms requestwait.stat=p95", 1)
	r.send(0, 7, r.traffic(10, 900, 1))
	for range 12 {
		r.want("requestwait", 0.9)
		r.pass(10)
		r.send(0, 7, r.traffic(10, 20, 1))
	}
	r.want("requestwait", 0.02)
}

func TestProcessesAndTheirReportsAreLimited(t *testing.T) {
	r := newRig(t, allRequests, 2)
	for pid := range maxTaskProcesses {
		r.send(0, pid, "")
	}
	for range processBurst - 1 {
		r.send(0, 0, "")
	}
	if r.try(0, -1, "") == nil || r.try(0, 0, "") == nil {
		t.Error("a report past a limit was taken")
	}
	r.send(1, 0, "")
	r.pass(26)
	r.send(0, -1, "")
}

func TestQueuesAreSummedOverNamesAndNeverOverProcesses(t *testing.T) {
	r := newRig(t, "queue.target=10 queue.from=web queue.names=mail*,sms", 2)
	for task := range 2 {
		r.pass(1)
		r.send(task, 7, fmt.Sprintf(`[1,%d,"qd","mail.eu"],[1,2,"busy","mail.eu"],[1,5,"qd","sms"],[1,1,"busy","sms"],[1,99,"qd","smsx"]`, 30-10*task))
	}
	if got := r.want("queue", 28).Work; got.Waiting != 25 || got.Busy != 3 || got.BusyAt != r.now {
		t.Errorf("got %+v", got)
	}
	r.pass(26)
	r.send(0, 7, `[2,4,"qd","sms"]`)
	r.wantGap("queue", true, source.NoQueue, "mail*")
	if got := r.sample("queue"); !got.Work.BusyAt.IsZero() {
		t.Errorf("running jobs cannot be seen, yet: %+v", got)
	}
}

func TestJobWaitIsTheLongestAndNodeIsToldThatItSendsNone(t *testing.T) {
	r := newRig(t, "jobwait.out=5s jobwait.from=web", 2)
	r.send(0, 7, `[1,3,"qd","mail"]`)
	r.wantGap("jobwait", false, NotReported, "Node")
	r.pass(10)
	r.send(0, 7, `[2,8000,"qt","mail"],[2,20,"js","mail"]`)
	r.send(1, 7, `[2,0,"qt","mail"],[2,10,"js","mail"]`)
	if got := r.want("jobwait", 8).Work; !got.Rated || got.Completing != 3 {
		t.Errorf("got %+v", got)
	}
	newRig(t, "jobwait.out=5s jobwait.from=nobody", 1).wantGap("jobwait", false, UnknownService, "nobody")
}

// BenchmarkMemory gives the heap that ten tasks' reports hold after 12 minutes, with the longest window.
// It uses p95, which keeps the most, and times from 1 ms to 5 s. Run it with -benchtime 1x.
func BenchmarkMemory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools empty at the second
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, rate := range []int{100, 1000} {
		b.Run(fmt.Sprint(rate, "rps"), func(b *testing.B) {
			for b.Loop() {
				r, before := newRig(b, "requestwait.out=50ms requestwait.stat=p95 window=10m", 10), heap()
				for range 72 {
					r.pass(10)
					metrics := r.traffic(rate/2, 1, 5) + "," + r.traffic(rate/2, 2000, 5000)
					for task := range 10 {
						r.send(task, 7, metrics)
					}
				}
				b.ReportMetric((heap()-before)/10/1024, "KiB/task")
				r.want("requestwait", 2)
			}
		})
	}
}

func TestHealthchecksAloneAreIdlenessAlsoToANewLeader(t *testing.T) {
	for _, stat := range []string{"avg", "p95"} {
		for _, reportsOfTraffic := range []int{0, 3} {
			r := newRig(t, "requestwait.out=50ms requestwait.stat="+stat, 2)
			for i := range 30 {
				metrics := r.traffic(1, -1, 3)
				if i < reportsOfTraffic {
					metrics = r.traffic(20, 80, 5)
				}
				r.send(0, 7, metrics)
				r.send(1, 7, metrics)
				if i >= 5*reportsOfTraffic {
					if work := r.want("requestwait", 0).Work; work.Arriving+work.Completing > 0 {
						t.Fatalf("healthchecks count as work: %+v", work)
					}
				}
				r.pass(10)
			}
		}
	}
}

func TestFewButHeavyRequestsWithoutAQueueTimeAreNotTakenForHealthchecks(t *testing.T) {
	r := newRig(t, "requestwait.out=50ms", 3)
	for task := range 3 {
		r.send(task, 7, r.traffic(1, -1, 200))
	}
	r.wantGap("requestwait", false, NoHeader, "X-Request-Start")
}

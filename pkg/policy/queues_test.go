package policy

import (
	"strings"
	"testing"
	"time"
)

func TestQueueNamesAsTypedMeanTheSame(t *testing.T) {
	for _, typed := range []string{"mail,sms", "sms, mail", `"mail", "sms"`, "[mail, sms]", "mail,sms,mail,"} {
		p := mustParse(t, with(service("queue.target=10"), prefix+"queue.names", typed))
		same(t, []string{"mail", "sms"}, p.Signals[0].Queues.Names())
	}
}

func TestQueueTargetAloneHasNoBand(t *testing.T) {
	s := mustParse(t, service("queue.names=mail queue.target=10 min=0")).Signals[0]
	same(t, []float64{10, 10, 10}, []float64{s.In, s.Target, s.Out})
}

func TestDeadlineNeedsNoThresholdAndCanStandBesideOne(t *testing.T) {
	alone := mustParse(t, service("queue.names=mail queue.deadline=2m")).Signals
	if len(alone) != 1 || alone[0].Name != "queue.deadline" || alone[0].Deadline != 2*time.Minute {
		t.Errorf("got %+v", alone)
	}
	both := mustParse(t, service("queue.names=mail queue.deadline=2m queue.target=50")).Signals
	if len(both) != 2 || both[0].Deadline != 0 || both[1] != alone[0] {
		t.Errorf("got %+v", both)
	}
}

func TestJobWaitTakesItsQueuesFromTheQueueLabels(t *testing.T) {
	s := mustParse(t, service("queue.names=mail queue.system=Sidekiq queue.source=Cache jobwait.out=30s")).Signals
	if len(s) != 1 || s[0].Queues != "mail" || s[0].System != Sidekiq || s[0].SourceName != "cache" || s[0].Out != 30 {
		t.Errorf("got %+v", s)
	}
}

func TestEachQueueMistakeIsNamedOnceWithItsFix(t *testing.T) {
	for labels, want := range map[string]string{
		"queue.target=10":  "name the queues",
		"queue.names=mail": "needs a threshold",
		"queue.names=mail queue.target=10 queue.source=amqp://u:pw@mq": "belongs in WAGGLE_SOURCES",
		"queue.names=mail queue.target=1,000":                          "no thousands separator",
		"queue.names=mail queue.target=10 queue.system=kafka":          "sidekiq",
		"queue.names=mail queue.deadline=2s":                           "15s",
		"queue.names=, queue.target=10":                                "1 to 100 names",
		"jobwait.names=mail jobwait.out=50":                            "50ms or 50s",
		"jobwait.names=mail jobwait.out=5s jobwait.system=celery":      "does not record",
		"cpu.out=70 in.busy=hold":                                      "jobs in progress",
		"queue.names=mail queue.target=10 max=2 fallback=3":            "above max",
	} {
		problems := Parse(service(labels), Defaults{}).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].Fix, want) || strings.Contains(problems[0].String(), "pw") {
			t.Errorf("%s gave %v, want %q", labels, problems, want)
		}
	}
}

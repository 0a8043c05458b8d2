package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRequestSignalsHaveTheWindowOfTheirStatistic(t *testing.T) {
	for labels, want := range map[string]time.Duration{
		"requestwait.out=50ms":                                10 * time.Second,
		"rps.target=100":                                      10 * time.Second,
		"responsetime.out=1s responsetime.stat=P95":           2 * time.Minute,
		"requestwait.out=50ms requestwait.stat=p95 window=1m": time.Minute,
	} {
		if s := mustParse(t, service(labels)).Signals[0]; s.Window != want || s.Source != Reports || s.Stat == "" {
			t.Errorf("%s gave %+v", labels, s)
		}
	}
}

func TestQueuesComeFromReportsOnlyWhenNoBrokerIsMeant(t *testing.T) {
	for labels, want := range map[string]string{
		"jobwait.out=5s":                                 `reports "" * false`,
		"queue.target=5 queue.from=worker":               `reports "" * false`,
		"queue.target=5 queue.from=Shop_Worker":          `reports "" * false`,
		"queue.target=5 queue.from=web queue.names=mail": `reports "web" mail true`,
		"jobwait.out=5s queue.from=web":                  `reports "web" * true`,
		"jobwait.out=5s jobwait.names=mail":              `broker "" mail true`,
	} {
		worker := service(labels)
		worker.Name = "shop_worker"
		s := mustParse(t, worker).Signals[0]
		same(t, want, fmt.Sprintf("%s %q %s %t", s.Source, s.From, s.Queues, s.AtZero))
	}
}

func TestEachQueryIsASignalOfItsOwnKind(t *testing.T) {
	const query = `sum(rate(traefik_service_requests_total{service="Shop-web@swarm"}[1m]))`
	s := service("prom.rate.target=50 prom.lag.out=0.5 prom.lag.kind=symptom prom.lag.query=lag prom.lag.source=far")
	got := mustParse(t, with(s, prefix+"prom.Rate.query", query)).Signals
	if len(got) != 2 || got[0].Name != "prom.lag" || got[0].Class != Symptom || got[0].SourceName != "far" || got[0].AtZero {
		t.Fatalf("got %+v", got)
	}
	if rate := got[1]; rate.Name != "prom.rate" || rate.Class != Load || rate.Query != query || !rate.AtZero {
		t.Errorf("got %+v", rate)
	}
}

func TestEachReportOrQueryMistakeIsNamedOnceWithItsFix(t *testing.T) {
	var many string
	for i := range maxMembers + 1 {
		many += fmt.Sprintf("prom.q%d.out=1 prom.q%[1]d.query=up ", i)
	}
	for labels, want := range map[string]string{
		"requestwait.out=50":                                 "50ms or 50s",
		"requestwait.out=50ms requestwait.stat=p99":          "avg, p95",
		"requestwait.out=50ms rps.out=9 window=1h":           "kept for 10m",
		"requestwait.out=50ms min=0":                         "zero replicas",
		"jobwait.out=5s min=0":                               "zero replicas",
		"queue.target=5 queue.from=web queue.system=sidekiq": "keep one",
		"queue.deadline=1m queue.from=web":                   "how fast",
		"cpu.out=70 outlier=kill":                            "off, report, restart",
		"prom.a.out=5":                                       "prom.a.query",
		"prom.a.query=up":                                    "needs a threshold",
		"prom.a.out=5 prom.a.query=up{a=\"${X}\"}":           "not expanded",
		"cpu.out=70 prom.a.qeury=up":                         "did you mean prom.a.query?",
		"prom.out=5":                                         "NAME is yours",
		"prom.<name>.out=5":                                  "NAME is yours",
		"prom.a.b.out=5":                                     "NAME is yours",
		many:                                                 "up to 16",
	} {
		problems := Parse(service(labels), Defaults{}).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].Fix, want) {
			t.Errorf("%s gave %v, want %q", labels, problems, want)
		}
	}
}

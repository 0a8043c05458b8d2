//go:build go1.25

package queuetime

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestARequestIsReportedOnceAndSilenceToo(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.serve(waited(40*time.Millisecond), func(http.ResponseWriter, *http.Request) { time.Sleep(7 * time.Millisecond) })
		r.expect("qt=40 at=7")
		r.expect("")
		if quiet := r.after(2 * reportEvery); quiet[0] == quiet[1] {
			t.Error("two quiet reports look like one that was repeated")
		}
	})
}

func TestAnImplausibleHeaderIsDroppedAndCounted(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.serve(http.Header{"X-Request-Start": {"0"}}, instant)
		r.serve(nil, instant)
		r.expect("at=0 at=0")
		r.expectWarning("dropped=1")
	})
}

func TestStreamsHaveAQueueTimeAndNoResponseTime(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		socket := waited(time.Millisecond)
		socket.Set("Upgrade", "websocket")
		r.serve(socket, instant)
		r.serve(waited(2*time.Millisecond), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		})
		r.expect("qt=1 qt=2")
		r.serve(http.Header{"Upgrade": {"h2c"}}, instant)
		r.expect("at=0")
	})
}

func TestAPanicIsCountedAndPassedOn(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		defer func() {
			if recover() == nil {
				t.Error("the panic was swallowed")
			}
			r.expect("at=0")
		}()
		r.serve(nil, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	})
}

func TestAQueueReportsItsLongestWaitAndIsIdleWithoutJobs(t *testing.T) {
	scenario(t, []string{"mail"}, func(r *rig) {
		r.expect("mail:qt=0 mail:js=0 mail:busy=0")
		r.JobStarted("mail", time.Now().Add(-3*time.Second))()
		r.JobStarted("mail", time.Now().Add(-time.Second))()
		r.JobStarted(`p"df`, time.Now().Add(time.Second))()
		r.JobStarted(`p"df`, time.Time{})()
		r.expect(`mail:qt=3000 mail:js=2 mail:busy=0 p"df:qt=0 p"df:js=2 p"df:busy=0`)
		r.expect(`mail:qt=0 mail:js=0 mail:busy=0 p"df:qt=0 p"df:js=0 p"df:busy=0`)
	})
}

func TestAWorkerInALongJobIsNotIdle(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		done := r.JobStarted("mail", time.Now().Add(-time.Minute))
		r.expect("mail:qt=60000 mail:js=1 mail:busy=1")
		r.expect("mail:qt=60000 mail:js=0 mail:busy=1")
		done()
		done()
		r.JobStarted("mail", time.Now().Add(-time.Second))()
		r.expect("mail:qt=1000 mail:js=1 mail:busy=0")
	})
}

func TestQueuesAreBounded(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.JobStarted("", time.Now())
		r.JobStarted(strings.Repeat("q", maxQueueName+1), time.Now())
		for i := range maxQueues + 1 {
			r.JobStarted(fmt.Sprint(i), time.Now())
		}
		if got := len(metricsIn(t, r.after(reportEvery)[0])); got != 3*maxQueues {
			t.Errorf("got %d metrics", got)
		}
		r.expectWarning("dropped=3")
	})
}

func TestAFloodIsSampledFairlyAndSaidSo(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		for _, wait := range []time.Duration{0, time.Second} {
			for range maxRequests {
				r.buffer.addWait(time.Now(), wait)
			}
		}
		body := r.after(reportEvery)[0]
		all, late := strings.Count(body, `"qt"`), strings.Count(body, `,1000,"qt"`)
		if all != maxRequests || late < all*45/100 || late > all*55/100 {
			t.Errorf("%d of %d samples are from the second half", late, all)
		}
		r.expectWarning(fmt.Sprint("requests=", 2*maxRequests))
	})
}

func TestAnOutageDelaysNoRequestAndLeavesNoStaleOnes(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.answer(0)
		r.serve(waited(time.Second), instant)
		tries := r.after(reportEvery + time.Second)

		before := time.Now()
		r.serve(waited(time.Second), instant)
		if held := time.Since(before); held != 0 {
			t.Errorf("a request was held for %v", held)
		}
		tries = append(tries, r.after(8*time.Second)...)
		if len(tries) != attempts || len(slices.Compact(tries)) != 1 {
			t.Errorf("want the same report %d times, got %q", attempts, tries)
		}

		r.after(time.Minute)
		r.answer(http.StatusOK)
		r.expect("")
		r.expectWarning("cannot report")
	})
}

func TestARefusedReportIsNotRepeated(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.answer(http.StatusForbidden)
		r.after(reportEvery - time.Second)
		r.expect("")
		r.expectWarning("403 Forbidden")
	})
}

func TestStopDoesNotWaitLongForAHungWaggle(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.answer(0)
		r.after(reportEvery)
		before := time.Now()
		r.Stop()
		if took := time.Since(before); took > attemptTimeout {
			t.Errorf("it took %v", took)
		}
	})
}

func TestStopFlushesOverRealHTTPAndHandlersKeepTheirWriter(t *testing.T) {
	reports := make(chan string, 1)
	waggle := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reports <- r.Method + " " + r.URL.Path + " " + string(body)
	}))
	defer waggle.Close()
	t.Setenv("JUDOSCALE_URL", ` "`+waggle.URL+"/report/task/\"\r\n")
	reporter := Start()
	app := httptest.NewServer(reporter.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, flushes := w.(http.Flusher)
		if _, hijacks := w.(http.Hijacker); !flushes || !hijacks {
			t.Error("the writer lost an ability")
		}
	})))
	reply, err := app.Client().Get(app.URL)
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
	app.Close()
	reporter.Stop()
	reporter.Stop()
	if got := <-reports; !strings.HasPrefix(got, "POST /report/task/v3/reports {") || !strings.Contains(got, `"at"`) {
		t.Errorf("got %s", got)
	}
}

func TestABadURLIsNamedAndNotShown(t *testing.T) {
	for _, address := range []string{"waggle:7071/report/secret", "http://wag gle/report/secret"} {
		r := &rig{t: t}
		start(address, r, slog.New(slog.NewTextHandler(&r.log, nil)), nil).Stop()
		r.expectWarning("not a URL")
	}
}

func TestWithoutAURLNothingHappens(t *testing.T) {
	t.Setenv("JUDOSCALE_URL", "")
	reporter, mux := Start("mail"), http.NewServeMux()
	reporter.JobStarted("mail", time.Now())
	if reporter.Middleware(mux) != http.Handler(mux) {
		t.Error("the handler was wrapped")
	}
	reporter.Stop()
}

// BenchmarkMiddleware times a request around an empty handler, on one goroutine and with nginx's form
// of the header. Encoding and sending the report happen in the background, and are not measured.
// On a two-core Linux machine it takes 204 to 228 ns and no allocation: the buffers grow only when an
// interval holds more requests than earlier ones did.
//
//	go test -C pkg/queuetime -run '^$' -bench Middleware -count 5
func BenchmarkMiddleware(b *testing.B) {
	reporter := &Reporter{buffer: newBuffer(nil)}
	handler, w := reporter.Middleware(http.HandlerFunc(instant)), httptest.NewRecorder()
	request := &http.Request{Header: http.Header{"X-Request-Start": {fmt.Sprintf("t=%d.125", time.Now().Unix()-1)}}}
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		handler.ServeHTTP(w, request)
		if i%maxRequests == 0 {
			reporter.buffer.take()
		}
	}
}

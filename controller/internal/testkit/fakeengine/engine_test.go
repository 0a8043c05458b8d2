package fakeengine

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// inBubble runs a test in virtual time, on a service of the image web:1 whose new tasks take 2 s.
func inBubble(t *testing.T, spec Spec, test func(*testing.T, *Service)) {
	synctest.Test(t, func(t *testing.T) {
		e := New(Options{Workers: 2})
		defer e.Close()
		spec.Name, spec.StartDelay = "web", 2*time.Second
		test(t, e.Create(spec))
	})
}

func listTasks(t *testing.T, e *Engine) (tasks []taskJSON) {
	t.Helper()
	reply := httptest.NewRecorder()
	e.Handler("manager1").ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/v1.56/tasks", nil))
	if err := json.Unmarshal(reply.Body.Bytes(), &tasks); err != nil {
		t.Fatal(err)
	}
	return tasks
}

// wantAfter waits, and checks the update's state and the listing, as slot:image tag:state.
func wantAfter(t *testing.T, s *Service, wait time.Duration, want string) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	got := s.UpdateState()
	for _, task := range listTasks(t, s.engine) {
		var spec struct{ ContainerSpec struct{ Image string } }
		if err := json.Unmarshal(task.Spec, &spec); err != nil {
			t.Fatal(err)
		}
		got += fmt.Sprintf(" %d%s:%s", task.Slot, strings.TrimPrefix(spec.ContainerSpec.Image, "web"), task.Status.State)
	}
	got = strings.TrimSpace(got)
	if got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func TestAFailedTaskIsKeptAndReplacedAfterTheRestartDelay(t *testing.T) {
	inBubble(t, Spec{Replicas: 1, Lives: All(Life{Crashes, 10 * time.Second})}, func(t *testing.T, s *Service) {
		wantAfter(t, s, 11*time.Second, "1:1:failed 1:1:ready")
		wantAfter(t, s, 5*time.Second, "1:1:failed 1:1:starting")
		wantAfter(t, s, 2*time.Second, "1:1:failed 1:1:running")
		time.Sleep(time.Hour)
		if tasks := listTasks(t, s.engine); len(tasks) != historyLimit || tasks[0].Status.Err != CrashError {
			t.Errorf("the listing is %+v", tasks)
		}
	})
}

func TestATaskThatExitsUnderOnFailureKeepsItsSlot(t *testing.T) {
	inBubble(t, Spec{Replicas: 1, Edits: []Edit{RestartPolicy("on-failure", 0)}}, func(t *testing.T, s *Service) {
		s.EndTask(1, Exits)
		s.Update(Replicas(2))
		wantAfter(t, s, time.Minute, "1:1:complete 2:1:running")
	})
}

func TestAnUpdateGoesSlotBySlotAndEndsAfterItsMonitor(t *testing.T) {
	config := UpdatePolicy(Rolling{Parallelism: 1, Delay: 3 * time.Second, Order: "start-first"})
	inBubble(t, Spec{Replicas: 2, Edits: []Edit{config}}, func(t *testing.T, s *Service) {
		s.Update(Image("web:2"))
		wantAfter(t, s, time.Second, "updating 1:1:running 2:1:running 1:2:starting")
		wantAfter(t, s, 3*time.Second, "updating 1:1:shutdown 2:1:running 1:2:running")
		wantAfter(t, s, 10*time.Second, "updating 1:1:shutdown 2:1:shutdown 1:2:running 2:2:running")
		wantAfter(t, s, time.Second, "completed 1:1:shutdown 2:1:shutdown 1:2:running 2:2:running")
	})
}

func TestAWriteResumesAPausedUpdate(t *testing.T) {
	spec := Spec{Replicas: 2, Lives: OfImage("web:2", Life{Rejected, time.Second}), Edits: []Edit{UpdatePolicy(Rolling{Parallelism: 1})}}
	inBubble(t, spec, func(t *testing.T, s *Service) {
		s.Update(Image("web:2"))
		wantAfter(t, s, 2*time.Second, "paused 1:1:shutdown 2:1:running 1:2:rejected 1:2:ready")
		s.Update()
		wantAfter(t, s, 0, "updating 1:1:shutdown 2:1:shutdown 1:2:rejected 1:2:ready 2:2:preparing")
	})
}

func TestARollbackGoesToTheSpecBeforeTheLastWrite(t *testing.T) {
	config := UpdatePolicy(Rolling{Parallelism: 1, FailureAction: "rollback"})
	for writes, want := range map[int]string{0: "web:1", 1: "web:2"} {
		inBubble(t, Spec{Replicas: 2, Lives: OfImage("web:2", Life{Unhealthy, 9 * time.Second}), Edits: []Edit{config}}, func(t *testing.T, s *Service) {
			s.Update(Image("web:2"))
			for range writes {
				s.Update(Replicas(3))
			}
			time.Sleep(time.Minute)
			if !strings.Contains(string(s.Spec()), want) || s.Replicas() != 2 || s.UpdateState() != "rollback_completed" {
				t.Errorf("after %d writes it is %s with %s", writes, s.UpdateState(), s.Spec())
			}
		})
	}
}

func TestANodeThatJoinsGetsTheTaskOfAGlobalService(t *testing.T) {
	inBubble(t, Spec{Global: true}, func(t *testing.T, s *Service) {
		name, err := s.engine.Join()
		time.Sleep(3 * time.Second)
		if running := s.Running(); err != nil || len(running) != 4 || running[3].Node != name {
			t.Errorf("error %v, and %+v run", err, running)
		}
	})
}

func TestADelayedCallReportsSkewedTimes(t *testing.T) {
	inBubble(t, Spec{Replicas: 1}, func(t *testing.T, s *Service) {
		began := time.Now()
		s.engine.SetDelay("manager1", 2*time.Second)
		s.engine.SetSkew(time.Hour)
		since := listTasks(t, s.engine)[0].Status.Timestamp
		if time.Since(began) != 2*time.Second || since.Sub(began) != time.Hour {
			t.Errorf("it took %v, and the task runs since %v", time.Since(began), since)
		}
	})
}

package agent

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestANodeWithoutAMemoryControllerStillGivesCPU(t *testing.T) {
	v1, v2 := t.TempDir(), t.TempDir()
	write(t, "7000000\n", v1, "cpu,cpuacct", id(1), "cpuacct.usage")
	write(t, "cpuset cpu io pids\n", v2, "cgroup.controllers")
	write(t, "usage_usec 7000\n", v2, id(1), "cpu.stat")
	for name, root := range map[string]string{"v1": v1, "v2": v2} {
		t.Run(name, func(t *testing.T) {
			agent := handler(NewReader(root))
			server := httptest.NewServer(agent)
			defer server.Close()
			got, err := Fetch(t.Context(), server.Client(), server.Listener.Addr().String(), []string{id(1)})
			must(t, err)
			if len(got) != 1 || got[0].CPUNanos != 7e6 || !got[0].NoMemory {
				t.Errorf("got %+v, want 7 ms of CPU and no memory", got)
			}

			older := httptest.NewRecorder()
			agent.ServeHTTP(older, httptest.NewRequest(http.MethodPost, countersPath, strings.NewReader(id(1))))
			if older.Code != http.StatusOK || older.Body.Len() > 0 {
				t.Errorf("an older controller got %d and %x, which it would take for a reading of memory", older.Code, older.Body)
			}
		})
	}
}

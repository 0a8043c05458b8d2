package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

type result struct {
	status   int
	out, err string
}

// waggle runs a command line, with DOCKER_HOST at a socket that does not exist.
func waggle(t *testing.T, args ...string) result {
	t.Helper()
	return waggleReading(t, "", args...)
}

func waggleReading(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "absent.sock"))
	var out, err strings.Builder
	status := execute(t.Context(), args, console{in: strings.NewReader(stdin), out: &out, err: &err})
	return result{status, out.String(), err.String()}
}

func TestVersionPrintsOneLine(t *testing.T) {
	want := result{out: fmt.Sprintf("waggle %s (%s, %s/%s)\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)}
	if got := waggle(t, "version"); got != want || buildVersion() == "" {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestHelpAndVersionCanBeAskedForAsInDocker(t *testing.T) {
	// Printing help ends the process, so the test stops at the arguments.
	for typed, want := range map[string]string{
		"": "--help", "help": "--help", "help import kogia": "import kogia --help", "explain help": "explain help",
	} {
		if got := strings.Join(respell(strings.Fields(typed)), " "); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	if got, want := waggle(t, "--version"), waggle(t, "version"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadUsageNamesTheMistakeAndExitsWithTwo(t *testing.T) {
	for line, want := range map[string]string{
		"rnu":                    `did you mean "run"`,
		"run --defaul max=3":     `did you mean "--default"`,
		"run --log-format xml":   `"json","console"`,
		"run --agent-port 70000": "--agent-port",
		"run --default":          "--default",
		"version now":            "now",
	} {
		if got := waggle(t, strings.Fields(line)...); got.status != 2 || got.out != "" || !strings.Contains(got.err, want) {
			t.Errorf("%s: got %+v, want %s", line, got, want)
		}
	}
}

func TestAFaultAtTheStartIsLoggedOnceAsJSON(t *testing.T) {
	got := waggle(t, "run")
	lines := slices.Collect(strings.Lines(got.out))
	if got.status != 1 || got.err != "" || len(lines) != 2 {
		t.Fatalf("got %+v", got)
	}
	var last struct{ Level, Msg, Error string }
	err := json.Unmarshal([]byte(lines[1]), &last)
	if err != nil || last.Level != "error" || !strings.Contains(last.Error, "no Docker socket") {
		t.Errorf("got %s (%v)", lines[1], err)
	}
}

func TestFlagsAreReadFromTheEnvironment(t *testing.T) {
	t.Setenv("WAGGLE_LOG_FORMAT", "console")
	t.Setenv("WAGGLE_LOG_LEVEL", "error")
	if got := waggle(t, "run").out; !strings.Contains(got, "\tERROR\tcannot run") || strings.Contains(got, "starting") {
		t.Errorf("got %q", got)
	}
}

func TestHealthcheckPassesWhenEitherRoleIsWell(t *testing.T) {
	answering := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	well, unwell := answering(http.StatusOK), answering(http.StatusServiceUnavailable)
	for addresses, want := range map[[2]string]int{{well, unwell}: 0, {unwell, well}: 0, {unwell, unwell}: 1} {
		got := waggle(t, "healthcheck", "--internal-listen", addresses[0], "--agent-listen", addresses[1])
		if got.status != want || strings.Contains(got.err, "503") != (want == 1) {
			t.Errorf("%v: got %+v, want status %d", addresses, got, want)
		}
	}
}

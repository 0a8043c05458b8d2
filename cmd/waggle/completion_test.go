package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/waggle/waggle/pkg/api"
)

func TestCompletionOffersCommandsFlagsValuesAndNames(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(api.Status{Services: []api.Service{
			{Name: "shop_mail", Stack: "shop"}, {Name: "shop_web", Stack: "shop"}, {Name: "odd", Stack: "two words"},
		}})
	}))
	defer server.Close()
	t.Setenv("WAGGLE_URL", server.URL)
	t.Setenv("WAGGLE_TOKEN", "a-token-for-the-tests")
	for line, want := range map[string]string{
		"comp":                   "completion",
		"completion ":            "bash zsh fish",
		"completion zsh ":        "",
		"run --log-":             "--log-format --log-level",
		"run --log-format ":      "json console",
		"run --log-format=c":     "--log-format=console",
		"check ":                 "",
		"nonsense ":              "",
		"explain --json shop":    "shop_mail shop_web",
		"explain --at 14:05 o":   "odd",
		"pin shop_web ":          "",
		"pause --stack ":         "shop",
		"version --help --j":     "--json",
		"status --token-file /t": "",
	} {
		got := waggle(t, append([]string{"complete", "--"}, strings.Split(line, " ")...)...)
		if got.status != 0 || strings.Join(strings.Fields(got.out), " ") != want {
			t.Errorf("%q: got %+v, want %q", line, got, want)
		}
	}
}

func TestTheBashScriptPassesTheLineAndTakesTheAnswer(t *testing.T) {
	script := waggle(t, "completion", "bash").out + `
		waggle() { printf '[%s]' "$@"; printf '\n--flag=value\n'; }
		COMP_LINE='waggle pin  web later' COMP_POINT=16 _waggle
		echo "${COMPREPLY[*]}"`
	out, err := exec.CommandContext(t.Context(), "bash", "-c", script).CombinedOutput()
	if want := "[complete][--][pin][web][] value\n"; err != nil || string(out) != want {
		t.Errorf("got %q (%v), want %q", out, err, want)
	}
}

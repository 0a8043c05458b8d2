package decision_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/waggle/waggle/pkg/decision"
)

var update = flag.Bool("update", false, "rewrite the table in docs/troubleshooting.md")

func TestEveryReasonThatCanWarnHasAFix(t *testing.T) {
	seen := map[decision.Reason]bool{}
	for _, info := range append(decision.Reasons(), decision.Reason("from_a_new_source").Info()) {
		if seen[info.Reason] || info.Sentence == "" || (info.Fix == "") != (info.Tone == decision.Calm) {
			t.Errorf("a second row, or one without its sentence or fix: %+v", info)
		}
		seen[info.Reason] = true
	}
}

func TestManualMatchesTheTableOfReasons(t *testing.T) {
	const path, start, end = "../../docs/troubleshooting.md", "<!-- reasons -->\n", "<!-- /reasons -->"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	table := "| Reason | Tone | Meaning | If it is a warning |\n|---|---|---|---|\n"
	for _, info := range decision.Reasons() {
		fix := info.Fix
		if fix == decision.Steady.Info().Fix {
			fix = "" // the page gives the general advice once
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", info.Reason, info.Tone, info.Sentence, fix)
	}
	before, rest, _ := strings.Cut(string(page), start)
	_, after, _ := strings.Cut(rest, end)
	want := before + start + table + end + after
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(page)); diff != "" {
		t.Errorf("run go test ./pkg/decision -run Manual -update (-code +page):\n%s", diff)
	}
}

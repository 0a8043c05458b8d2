package policy

import (
	stdcmp "cmp"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/labels.md")

func TestReferenceMatchesTheTables(t *testing.T) {
	const path = "../../docs/labels.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := string(page)
	for name, rows := range map[string][]string{
		"signals": signalRows(), "extras": extraRows(), "derived": derivedRows(t),
		"settings": settingRows("", settings()), "mistakes": mistakeRows(),
		"http":      settingRows(httpGroup, httpSettings()),
		"schedules": settingRows(scheduleFamily+anyMember+".", scheduleSettings()),
	} {
		start, end := "<!-- "+name+" -->\n", "<!-- /"+name+" -->"
		before, rest, _ := strings.Cut(want, start)
		_, after, found := strings.Cut(rest, end)
		if !found {
			t.Fatalf("%s has no table marked %q", path, name)
		}
		want = before + start + strings.Join(rows, "") + end + after
	}
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(page)); diff != "" {
		t.Errorf("run go test ./pkg/policy -update (-code +page):\n%s", diff)
	}
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func tableHead(cells ...string) []string {
	return []string{tableRow(cells...), strings.Repeat("|---", len(cells)) + "|\n"}
}

func code(text string) string { return "`" + text + "`" }

func settingRows[T any](group string, table []setting[T]) []string {
	rows := tableHead("Label", "Default", "Value", "Meaning")
	for _, s := range table {
		preset := s.absent
		if s.preset != "" {
			preset = code(s.preset)
		}
		rows = append(rows, tableRow(code(group+s.name), preset, s.field.accepts, s.meaning))
	}
	return rows
}

func signalRows() []string {
	rows := tableHead("Labels", "Measures", "Value", "Class", "Default `window`")
	for _, s := range signals() {
		window := "one sample"
		if s.Window > 0 {
			window = code(formatDuration(s.Window))
		}
		class := stdcmp.Or(string(s.Class), "by `kind`")
		names := code(strings.Join(s.labelNames()[:len(thresholdNames())], "`, `"))
		rows = append(rows, tableRow(names, s.meaning, s.threshold.accepts, class, window))
	}
	return rows
}

func extraRows() []string {
	rows := settingRows[Signal]("", nil)
	for _, s := range signals() {
		rows = append(rows, settingRows(s.Name+".", s.extras)[2:]...)
	}
	return rows
}

func derivedRows(t *testing.T) []string {
	t.Helper()
	rows := tableHead("Written", "`in`", "`target`", "`out`")
	for _, labels := range []string{"cpu.out=70", "cpu.target=70", "cpu.in=45", "cpu.in=30 cpu.out=70", "cpu.target=90"} {
		s := mustParse(t, service(labels)).Signals[0]
		rows = append(rows, tableRow(code(labels), s.Unit.Format(s.In), s.Unit.Format(s.Target), s.Unit.Format(s.Out)))
	}
	return rows
}

func mistakeRows() []string {
	rows := tableHead("Written", "Waggle says")
	for _, labels := range []string{"cpu.otu=70", "cpu.out=0.7", "cpu.in=80 cpu.out=70", "min=5 max=2", "max=", "max=${A:-${B}}"} {
		rows = append(rows, tableRow(code(labels), Parse(service(labels), Defaults{}).Problems[0].Fix))
	}
	return rows
}

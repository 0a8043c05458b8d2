package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/waggle/waggle/cmd/waggle/internal/kogia"
)

const kogiaSample = "internal/kogia/testdata/kogia.yml"

func kogiaText(t *testing.T) string {
	t.Helper()
	text, err := readTextFile(kogiaSample, maxStackFile)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestImportPrintsLabelsThatAStackFileTakesAsTheyAre(t *testing.T) {
	got := waggleReading(t, strings.Replace(kogiaText(t), "[reports]", `["a$b: c #d"]`, 1), "import", "kogia", "-")
	for _, want := range []string{
		"WAGGLE_SOURCES:\n  rabbit=amqp://shop@mq:5672/prod?password_file=", "  - autoscale.queue.target=10\n",
		"of shop_reports:\n  - \"autoscale.queue.names=a$$b: c #d\"\n", "Differences from kogia:\n",
	} {
		if got.status != 0 || !strings.Contains(got.out, want) || strings.Contains(got.out, "hunter2") {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestImportReadsAWindowsFileAsThePlainOne(t *testing.T) {
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(kogiaText(t), "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := waggle(t, "import", "kogia", kogiaSample, "--json")
	var plan kogia.Plan
	if err := json.Unmarshal([]byte(want.out), &plan); err != nil || len(plan.Services) != 2 {
		t.Fatalf("got %+v, %v", want, err)
	}
	if got := waggleReading(t, saved, "import", "kogia", "-", "--json"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestImportNamesTheFileOnEachProblem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kogia.yml")
	if got := waggle(t, "import", "kogia", path); got.status != 1 || !strings.Contains(got.err, path+": no such file") {
		t.Errorf("got %+v", got)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(kogiaText(t), "threshold", "treshold", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	got := waggle(t, "import", "kogia", path)
	if got.status != 1 || got.out != "" || strings.Count(got.err, "waggle: "+path+": line ") != 2 {
		t.Errorf("got %+v", got)
	}
}

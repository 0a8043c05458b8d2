package controller_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualExplainsEveryReasonCode(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, page, _ := strings.Cut(read("../docs/troubleshooting.md"), "## Reasons")
	for _, pattern := range []string{"../pkg/decision/*.go", "internal/source/*.go", "internal/source/*/*.go"} {
		paths, _ := filepath.Glob(pattern) // the patterns are well formed
		var code strings.Builder
		for _, path := range paths {
			code.WriteString(read(path))
		}
		reasons := regexp.MustCompile(`\w +(?:decision\.)?Reason = "(\w+)"`).FindAllStringSubmatch(code.String(), -1)
		if len(reasons) == 0 {
			t.Errorf("found no reason codes in %s", pattern)
		}
		for _, reason := range reasons {
			if !strings.Contains(page, "`"+reason[1]+"`") {
				t.Errorf("docs/troubleshooting.md does not explain %s", reason[1])
			}
		}
	}
}

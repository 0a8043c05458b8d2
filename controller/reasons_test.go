package controller_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waggle/waggle/pkg/decision"
)

func TestEveryReasonCodeHasARowInTheTable(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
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
			if !slices.ContainsFunc(decision.Reasons(), func(row decision.ReasonInfo) bool { return string(row.Reason) == reason[1] }) {
				t.Errorf("pkg/decision/reasons.go has no row for %s", reason[1])
			}
		}
	}
}

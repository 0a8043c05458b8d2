package hub

import (
	"strings"
	"testing"

	"github.com/waggle/waggle/controller/internal/gateway/protocol"
)

func TestARequestIsDescribedInOneShortPrintableLine(t *testing.T) {
	for want, request := range map[string]protocol.Request{
		"GET /":                                {Method: "GET", Path: "/"},
		"GET /_next from Mozilla/5.0 (X11; a)": {Method: "GET", Path: "/_next", Agent: "Mozilla/5.0 (X11; a)"},
		"G%0DT /%0A from %1B[2J%7F%C2%9B%E2%80%AE%60": {Method: "G\rT", Path: "/\n", Agent: "\x1b[2J\x7f\u009b\u202e`"},
		"GET / from " + strings.Repeat("a", 160):      {Method: "GET", Path: "/", Agent: strings.Repeat("a", 9000)},
	} {
		if got := describeRequest(&request); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

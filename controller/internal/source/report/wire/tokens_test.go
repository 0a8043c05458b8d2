package wire

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// BenchmarkTokens splits the longest list of metrics into fields, by hand and in both ways of encoding/json.
func BenchmarkTokens(b *testing.B) {
	text := []byte("[" + strings.Repeat(`[1800000000,12,"qt",null],`, MaxMetrics-1) + "[]]")
	for name, split := range map[string]func(){
		"tokens": func() {
			for in := tokens(text); in.next() != nil; {
			}
		},
		"Decoder": func() {
			in := json.NewDecoder(bytes.NewReader(text))
			_, err := in.Token()
			for fields := new([4]json.RawMessage); err == nil && in.More(); {
				err = in.Decode(fields)
			}
		},
		"Unmarshal": func() { _ = json.Unmarshal(text, new([][4]json.RawMessage)) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				split()
			}
		})
	}
}

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMalformedSourceIsNamedWithoutItsPasswordAndTheStartGoesOn(t *testing.T) {
	const sources = "cache=redis://127.0.0.1/0\nrabbit=amqp://shop:hunter/2@127.0.0.1/prod\n"
	path := filepath.Join(t.TempDir(), "sources")
	if err := os.WriteFile(path, []byte(sources), 0o600); err != nil {
		t.Fatal(err)
	}
	for variable, value := range map[string]string{"WAGGLE_SOURCES": sources, "WAGGLE_SOURCES_FILE": path} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv("WAGGLE_SOURCES", "") // as the stack file passes it on
			t.Setenv(variable, value)
			got := waggle(t, "run")
			if !strings.Contains(got.out, "no Docker socket") || !strings.Contains(got.out, "source rabbit: not a valid URL") || strings.Contains(got.out+got.err, "hunter") {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestOnlyThePartThatABadSettingIsForIsLost(t *testing.T) {
	for arg, want := range map[string]string{
		"--sources-file=/absent/hunter2":                    "no source is read",
		"--sources=a=rediss://127.0.0.1?ca=/absent/hunter2": "source a: read the file of ca=",
		"--history-file=/absent/hunter2":                    "no history is kept",
		"--retention=30":                                    "kept for 3650d",
	} {
		got := waggle(t, "run", arg)
		if !strings.Contains(got.out, want) || !strings.Contains(got.out, "no Docker socket") || strings.Contains(got.out+got.err, "hunter2") {
			t.Errorf("%s: got %+v, want %s", arg, got, want)
		}
	}
}

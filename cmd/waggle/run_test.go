package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/waggle/waggle/pkg/policy"
)

func TestDefaultsAreTakenInEveryForm(t *testing.T) {
	for _, c := range []struct {
		variable string
		args     []string
	}{
		{args: []string{"--default", "max=20", "--default=cpu.out=75"}},
		{args: []string{"--default", "max=20,cpu.out=75"}},
		{args: []string{"--default", "max=20, autoscale.cpu.out=75%"}},
		{args: []string{"--default", "cpu.out=75 % max=20"}},
		{args: []string{"--default", "max = 20", "--default", `cpu.out= "75"`}},
		{args: []string{"--default", "max = 20 cpu.out = 75"}},
		{variable: "max=20,cpu.out=75"},
		{variable: "schedule.a.cron=0 8,14 * * mon,fri,max=20 cpu.out=75,"},
		{variable: " max=20\ncpu.out=75\n"},
		{variable: "max=3", args: []string{"--default", "max=20 cpu.out=75"}},
	} {
		t.Setenv("WAGGLE_DEFAULT", c.variable)
		var flags defaultFlags
		if _, err := kong.Must(&flags, kong.DefaultEnvars("WAGGLE")).Parse(c.args); err != nil {
			t.Fatal(err)
		}
		defaults, err := flags.defaults()
		got := policy.Parse(policy.Service{Labels: map[string]string{"autoscale.enable": "true"}}, defaults).Policy
		if err != nil || got == nil || got.Max != 20 || got.Signals[0].Out != 75 {
			t.Errorf("%q: got %+v, %v", c, got, err)
		}
	}
}

func TestABadDefaultStopsTheStartAndIsNamed(t *testing.T) {
	for value, want := range map[string]string{
		"mxa=20":      "did you mean",
		"max":         "write key=value",
		"max=":        "empty",
		"max= min=2":  "empty",
		"enable=true": "cannot switch services on or off",
		"":            "no Docker socket", // an empty variable is no default, and the start goes on
	} {
		t.Setenv("WAGGLE_DEFAULT", value)
		if got := waggle(t, "run"); got.status != 1 || !strings.Contains(got.out, want) {
			t.Errorf("%q: got %+v, want %s", value, got, want)
		}
	}
}

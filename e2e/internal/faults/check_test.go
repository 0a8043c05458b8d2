package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/waggle/waggle/e2e/internal/lab"
)

func at(seconds float64) time.Time { return time.UnixMilli(int64(seconds * 1000)) }

// sound is a run in which node 1 grows a service and is killed, a deploy resets the count, and node 2
// restores it and then shrinks it in a quiet spell.
func sound() *Evidence {
	e := &Evidence{
		Services: map[string]Service{"web": {Min: 1, Max: 4, Deployed: 1, Quiet: []Span{{at(20), at(26)}}}},
		Deploys:  []Release{{Span{at(0), at(1)}, 1}, {Span{at(10), at(11)}, 2}},
		Faults:   []Injected{{Span: Span{at(6), at(14)}, Kind: KillController, Node: 1}},
		Specs:    []Spec{{"web", at(1), 1, "a"}, {"web", at(3), 1, "a"}, {"web", at(10.5), 2, "b"}, {"web", at(16), 2, "b"}},
		Renewals: []Renewal{{at(0), 1, "p"}, {at(5), 1, "p"}, {at(14), 2, "q"}, {at(22), 2, "q"}},
	}
	e.write(3, 1, 3, 1)
	e.write(10.5, 3, 1)
	e.write(16, 1, 3, 2)
	e.write(24, 3, 2, 2)
	return e
}

func (e *Evidence) write(second float64, from, to int, claimants ...int) {
	e.Writes = append(e.Writes, lab.Event{Name: "web", At: at(second), From: from, To: to})
	for _, node := range claimants {
		e.Claims = append(e.Claims, lab.Line{Node: node, Time: at(second + 0.01), Service: "web", From: from, To: to})
	}
}

func TestCheckerFindsExactlyTheBrokenRule(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Evidence)
		want   Rule
	}{
		"a sound run":                       {func(*Evidence) {}, ""},
		"a line delayed by a freeze":        {func(e *Evidence) { e.Claims[0].Time = at(15) }, ""},
		"a line lost with its controller":   {func(e *Evidence) { e.Claims, e.Faults[0].Start = e.Claims[1:], at(3.01) }, ""},
		"a write by the old leader":         {func(e *Evidence) { e.write(25, 2, 3, 1) }, SecondWriter},
		"a write that two controllers made": {func(e *Evidence) { e.write(25, 2, 3, 2, 3) }, SecondWriter},
		"a write in no log":                 {func(e *Evidence) { e.write(25, 2, 3) }, SecondWriter},
		"a write long after a renewal":      {func(e *Evidence) { e.write(31, 2, 3, 2) }, SecondWriter},
		"a write after the lease's release": {func(e *Evidence) { e.Renewals[3].Node = 0 }, SecondWriter},
		"a count above max":                 {func(e *Evidence) { e.write(25, 2, 5, 2) }, OutOfBounds},
		"a count below min":                 {func(e *Evidence) { e.write(25, 2, 0, 2) }, OutOfBounds},
		"an old spec written back":          {func(e *Evidence) { e.Specs[3] = Spec{"web", at(16), 1, "a"} }, LostChange},
		"a field dropped by a scaling":      {func(e *Evidence) { e.Specs[3].Shape = "less" }, LostChange},
		"a deploy that never showed":        {func(e *Evidence) { e.Specs = e.Specs[:2] }, LostChange},
		"a scale-in under load":             {func(e *Evidence) { e.write(29.5, 2, 1, 2) }, BlindScaleIn},
		"a gap in Swarm's events":           {func(e *Evidence) { e.write(25, 3, 4, 2) }, ThinEvidence},
		"a line with no event":              {func(e *Evidence) { e.write(25, 2, 3, 2); e.Writes = e.Writes[:4] }, ThinEvidence},
		"a run that never scaled in":        {func(e *Evidence) { e.Writes, e.Claims = e.Writes[:3], e.Claims[:2] }, ThinEvidence},
	} {
		t.Run(name, func(t *testing.T) {
			e := sound()
			c.change(e)
			got := e.Check()
			if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || got[0].Rule != c.want) {
				t.Errorf("found %v, want %q", got, c.want)
			}
		})
	}
}

func TestPlanFollowsItsSeedAndHasEveryKind(t *testing.T) {
	plan := Plan(7, 30)
	if len(plan) != 30 || !slices.Equal(plan, Plan(7, 30)) || slices.Equal(plan, Plan(8, 30)) {
		t.Errorf("want 30 faults that depend on the seed alone, got %v", plan)
	}
	for _, kind := range kinds() {
		if !slices.ContainsFunc(plan, func(f Fault) bool { return f.Kind == kind }) {
			t.Errorf("the plan lacks %q", kind)
		}
	}
}

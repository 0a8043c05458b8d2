package policy

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// scheduled reads labels written as "min=0; a.cron=0 8 * * *", where a name of one letter is a schedule's.
func scheduled(labels string) Service {
	s := service("")
	for pair := range strings.SplitSeq(labels, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if key[1] == '.' {
			key = scheduleFamily + key
		}
		s.Labels[prefix+key] = value
	}
	return s
}

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04Z07:00", text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

const office = "a.cron=0 8 * * mon-fri; a.for=10h; a.timezone=Europe/Berlin; a.min=4"

func TestAScheduleAloneMakesAPolicyHoweverItIsTyped(t *testing.T) {
	for _, labels := range []string{
		office,
		`A.Cron=" 0  8 * * MON-FRI "; a.FOR=10 hours; a.timezone=europe/berlin; a.min='4'`,
		"a.cron=0\t8 * * Mon-Fri; a.for=36000; a.timezone=EUROPE/BERLIN; a.min=4",
	} {
		want := Schedule{Name: "a", Cron: "0 8 * * mon-fri", For: 10 * time.Hour, Timezone: "Europe/Berlin", Min: new(4)}
		same(t, []Schedule{want}, mustParse(t, scheduled(labels)).Schedules)
	}
	for typed, want := range map[string]string{"utc": "UTC", "america/new york": "America/New_York", "Etc/GMT+5": "Etc/GMT+5"} {
		same(t, want, mustParse(t, scheduled(office+"; a.timezone="+typed)).Schedules[0].Timezone)
	}
}

func TestAFaultyScheduleIsOneProblemWithItsFix(t *testing.T) {
	for labels, want := range map[string]string{
		office + "; a.cron=0 0 30 2 *":            "never fires",
		office + "; a.cron=0 0 31 apr,jun *":      "never fires",
		office + "; a.cron=, 8 * * *":             "never fires",
		office + "; a.cron=0 0 8 * * *":           "this has 6",
		office + "; a.cron=08:00":                 "five fields",
		office + "; a.cron=0 24 * * *":            "above maximum (23)",
		office + "; a.cron=0 8 * * workdays":      `cannot read "workdays"; write five`,
		office + "; a.cron=@every 1h":             "no time of day",
		office + "; a.cron=CRON_TZ=UTC 0 8 * * *": "label of its own",
		office + "; a.for=0":                      "from 1s to 366d",
		office + "; a.timezone=Mars/Olympus":      "unknown time zone",
		office + "; a.timezone=local":             "unknown time zone",
		office + "; a.timezone=localtime":         "unknown time zone",
		office + "; a.timezone=UTC+2":             "unknown time zone",
		office + "; a.timezone=EST":               "America/New_York",
		office + "; a.max=3":                      "above this schedule's max (3)",
		office + "; a.min=x; min=0":               "whole number",
		office + "; a.timezon=UTC":                "did you mean schedule.a.timezone?",
		"schedule.cron=0 8 * * *":                 "schedule.NAME.cron",
		"a.min=2":                                 "also needs a start (autoscale.schedule.a.cron=0 8 * * mon-fri) and a length",
		"a.cron=@daily; a.for=1h":                 "also needs a bound",
		"a.cron=@daily; a.for=1h; a.max=3; min=0": "schedule with a min above 0",
	} {
		if got := Parse(scheduled(labels), Defaults{}).Problems; len(got) != 1 || !strings.Contains(got[0].Fix, want) {
			t.Errorf("%s: got %v, want %q", labels, got, want)
		}
	}
}

func TestDefaultsHoldAWholeScheduleOrAPartOfOne(t *testing.T) {
	hours := []string{"schedule.a.cron=0 8 * * mon-fri", "schedule.a.for=10h", "schedule.a.timezone=Europe/Berlin"}
	same(t, mustParse(t, scheduled(office)), mustParse(t, scheduled("a.min=4"), hours...))
	same(t, mustParse(t, service("cpu.out=70")), mustParse(t, service("cpu.out=70"), hours...))
	whole := append(hours, "schedule.a.min=4", "min=0")
	same(t, mustParse(t, scheduled(office+"; cpu.out=70")), mustParse(t, service("cpu.out=70"), whole...))
	same(t, mustParse(t, scheduled(office+"; a.min=2; a.max=2")), mustParse(t, scheduled("a.max=2"), whole...))
	same(t, Result{}, Parse(Service{}, mustDefaults(t, whole...)))
	if _, err := ParseDefaults([]string{"schedule.a.cron=0 0 30 2 *"}); err == nil {
		t.Error("a default that never fires was taken")
	}
}

func TestStartsFollowTheZonesClocks(t *testing.T) {
	for _, c := range []struct {
		name, cron, zone string
		times            []string // each is the next start after the one before
	}{
		{"weekend", "0 8 * * 1-5", "Asia/Kolkata", []string{"2026-01-02 08:00+05:30", "2026-01-05 08:00+05:30"}},
		{"spring", "0 8 * * *", "Europe/Berlin", []string{"2026-03-28 08:00+01:00", "2026-03-29 08:00+02:00"}},
		{"skipped", "30 2 * * *", "Europe/Berlin", []string{"2026-03-28 02:30+01:00", "2026-03-29 03:00+02:00", "2026-03-30 02:30+02:00"}},
		{"repeated", "30 1 * * *", "America/New_York", []string{"2026-10-31 01:30-04:00", "2026-11-01 01:30-04:00", "2026-11-02 01:30-05:00"}},
		{"within the repeat", "30 1 * * *", "America/New_York", []string{"2026-11-01 01:10-05:00", "2026-11-02 01:30-05:00"}},
		{"every hour", "10,40 * * * *", "Europe/Berlin", []string{
			"2026-10-25 02:10+02:00", "2026-10-25 02:40+02:00", "2026-10-25 02:10+01:00", "2026-10-25 02:40+01:00", "2026-10-25 03:10+01:00",
		}},
		{"no midnight", "@daily", "America/Santiago", []string{"2025-09-06 00:00-04:00", "2025-09-07 01:00-03:00", "2025-09-08 00:00-03:00"}},
		{"half an hour", "15 2 * * *", "Australia/Lord_Howe", []string{"2026-10-03 02:15+10:30", "2026-10-04 02:30+11:00"}},
		{"day or weekday", "0 0 13 * fri", "UTC", []string{"2026-01-09 00:00Z", "2026-01-13 00:00Z", "2026-01-16 00:00Z"}},
		{"last day", "0 0 l * *", "UTC", []string{"2026-01-31 00:00Z", "2026-02-28 00:00Z"}},
		{"first Monday", "0 0 * * mon#1", "UTC", []string{"2026-01-05 00:00Z", "2026-02-02 00:00Z"}},
		{"leap day", "0 0 29 2 *", "UTC", []string{"2096-02-29 00:00Z", "2104-02-29 00:00Z"}},
	} {
		s := mustParse(t, scheduled(office+"; a.cron="+c.cron+"; a.timezone="+c.zone)).Schedules[0]
		for i, want := range c.times[1:] {
			if got := s.Next(instant(t, c.times[i])); !got.Equal(instant(t, want)) {
				t.Errorf("%s: after %s got %v, want %s", c.name, c.times[i], got, want)
			}
		}
	}
}

// A controller that starts at any minute must agree with one that has kept its answer.
func TestBoundsHoldUntilTheTimeThatTheyName(t *testing.T) {
	p := mustParse(t, scheduled(office+"; a.cron=30 2 * * *; a.for=3h; b.cron=*/20 * * * *; b.for=7m; b.max=2; b.timezone=Europe/Berlin"))
	for _, from := range []string{"2026-03-28 22:00Z", "2026-10-24 22:00Z"} {
		now, minutes := instant(t, from), map[string]int{}
		kept := p.BoundsAt(now)
		for range 8 * 60 {
			if !now.Before(kept.Until) {
				kept = p.BoundsAt(now)
			}
			same(t, kept, p.BoundsAt(now))
			for _, name := range kept.Closed {
				minutes[name]++
			}
			now = now.Add(time.Minute)
		}
		same(t, map[string]int{"a": 5 * 60, "b": 8 * 3 * 13}, minutes)
	}
}

func TestSchedulesBeatLabelsAndTheHighestBeatsTheRest(t *testing.T) {
	const open = "a.cron=@daily; a.for=2h; b.cron=@daily; b.for=2h; min=2; max=8; "
	for labels, want := range map[string]Bounds{
		"a.min=3; b.min=5":                   {Min: 5, MinBy: "b", Max: 8},
		"a.max=6; b.max=4":                   {Min: 2, Max: 6, MaxBy: "a"},
		"a.min=0; b.max=20":                  {Min: 0, MinBy: "a", Max: 20, MaxBy: "b"},
		"a.min=12; b.min=1":                  {Min: 12, MinBy: "a", Max: 12, MaxBy: "a"},
		"a.max=0; b.max=0":                   {MinBy: "a", MaxBy: "a"},
		"a.max=0; b.min=3":                   {Min: 3, MinBy: "b", Max: 3, MaxBy: "b"},
		"a.min=3; b.min=5; b.for=1h":         {Min: 3, MinBy: "a", Max: 8, Closed: []string{"b"}},
		"a.min=3; b.min=5; b.cron=0 1 * * *": {Min: 5, MinBy: "b", Max: 8},
	} {
		want.MaxSet, want.Until = true, instant(t, "2026-01-05 02:00Z")
		same(t, want, mustParse(t, scheduled(open+labels)).BoundsAt(instant(t, "2026-01-05 01:00Z")))
	}
}

func TestSchedulesAreBoundedInNumberAndDescribed(t *testing.T) {
	many := service("")
	for name := range strings.SplitSeq("abcdefghijklmnopq", "") {
		maps.Copy(many.Labels, scheduled(strings.ReplaceAll(office, "a.", name+".")).Labels)
	}
	if got := Parse(many, Defaults{}).Problems; len(got) != 1 || !strings.Contains(got[0].Fix, "up to 16") {
		t.Errorf("got %v", got)
	}
	const want = `Schedule a: runs at least 4 replicas for 10h from each "0 8 * * mon-fri" (Europe/Berlin).`
	if got := mustParse(t, scheduled(office)).Describe(); !slices.Contains(got, want) {
		t.Errorf("got %q", got)
	}
}

package trace

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func mustRead(t *testing.T, text string, o Options) Trace {
	t.Helper()
	got, err := Read(text, o)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func listed(of Trace) string {
	var rows []string
	for _, r := range of.rows {
		rows = append(rows, fmt.Sprint(time.UnixMilli(r.at).UTC().Format("2006-01-02T15:04:05"), "=", r.value))
	}
	return strings.Join(rows, " ")
}

// spelled writes @A, @B and @C out as three times a minute apart.
var spelled = strings.NewReplacer("@A", "2026-03-14T13:00:00Z", "@B", "2026-03-14T13:01:00Z", "@C", "2026-03-14T13:02:00Z").Replace

const clean = "2026-03-14T13:00:00=1200 2026-03-14T13:01:00=2.5 2026-03-14T13:02:00=0"

func TestExportsReadAsTheCleanFileDoes(t *testing.T) {
	for name, text := range map[string]string{
		"clean":             "timestamp,requests\n@A,1200\n@B,2.5\n@C,0\n",
		"no header":         "@A,1200\n@B,2.5\n@C,0",
		"line ends":         "t,n\r\n@A,1200\r@B,2.5\n@C,0\r\n",
		"any order":         "t,n\n@C,0\n@A,1200\n@B,2.5\n",
		"swapped":           "n,t\n1200,@A\n2.5,@B\n0,@C\n",
		"repeated rows":     "t,n\n@A,1200\n@B,2.5\nt,n\n@B,2.50\n@C,0\n",
		"blank rows":        "\n,\nt,n\n\n@A,1200\n  \n,\n@B,2.5\n@C,0\n,\n",
		"empty columns":     ",t,n,,\n,@A,1200,,\n,@B,2.5,,\n,@C,0,,\n",
		"quotes and spaces": `"t", "n"` + "\n" + `"@A", "1,200"` + "\n @B , 2.5 \n" + `"@C","0"`,
		"titles":            "Traffic of \"web\"; March, 2026\nExported,2026-04-01 09:00\nRows,3\n\nt,n\nUTC,-\n@A,1200\n@B,2.5\n@C,0\n",
		"swapped titles":    "Exported,2026-04-01 09:00\nn,t\n1200,@A\n2.5,@B\n0,@C\n",
		"totals and notes":  "t,n\n@A,1200\n# a deploy\n@B,2.5\n@C,0\nTotal,1202.5\nSource: the balancer\n",
		"German":            "Zeit;Anfragen\n14.03.2026 13:00;1.200\n14.03.2026 13:01;2,5\n14.03.2026 13:02;0\n",
		"French":            "Date\tRequ\xeates\n14/03/2026 13:00\t1\u202f200\n14/03/2026 13:01\t2,5\n14/03/2026 13:02\t0\n",
		"American":          "Time,Hits\n3/14/26 1:00 PM,\"1,200\"\n3/14/26 1:01 PM,2.5\n3/14/26 1:02 PM,0\n",
		"date apart":        "Date,Time,n\n2026-03-14,13:00,1200\n2026-03-14,13:01,2.5\n2026-03-14,13:02,0\n",
		"row numbers":       ",t,n\n0,@A,1200\n1,@B,2.5\n2,@C,0\n",
		"more columns":      "t,errors,Requests,host\n@A,1,1200,a\n@B,2,2.5,a\n@C,3,0,a\n",
		"Grafana's Excel":   "sep=,\r\n\"Time\",\"sum(rate(x{a=\"\"b\"\",c=\"\"d\"\"}[1m]))\"\r\n1773493200000,1200\r\n1773493260000,2.5\r\n1773493320000,0",
		"Grafana's series":  "sep=;\nSeries;Time;Value\nweb;@A;1,200.0\nweb;@B;2.5\nweb;@C;0\n",
		"Grafana's units":   "Time,web\n2026-03-14 13:00:00,1.20K req/s\n2026-03-14 13:01:00,2.50 req/s\n2026-03-14 13:02:00,0 req/s\n",
		"missing values":    "t,n\n2026-03-14 12:59,null\n@A,1200\n2026-03-14 13:00:30,\n@B,2.5\n2026-03-14 13:01:10\n2026-03-14 13:01:20,NaN\n@C,\n@C,0\n",
	} {
		t.Run(name, func(t *testing.T) {
			got := mustRead(t, spelled(text), Options{})
			if listed(got) != clean || got.PerSecond != (name == "Grafana's units") {
				t.Errorf("got %s, per second %v", listed(got), got.PerSecond)
			}
		})
	}
}

func TestEachFormOfATimeIsTheSameMoment(t *testing.T) {
	for _, form := range []string{
		"1773493200", "1773493200.000", "1773493200000", "1773493200000000", "1773493200000000000", "1.7734932E+09",
		"2026-03-14T13:00:00", "2026-03-14 13:00", "2026-03-14t13:00:00.000z", "2026-03-14 13:00:00,000", "2026/3/14 13:00:00 UTC",
		"2026-03-14T18:30:00+05:30", "2026-03-14 09:00:00-0400", "2026-03-14 14:00:00+01", "2026-03-15 00:00 GMT+11",
		"2026-03-14 13:00:00 +0000 UTC", "14-03-2026 13:00", "3/14/2026, 1:00:00\u202fpm", "Mar 14, 2026 @ 13:00:00.000", "14-Mar-26 13:00",
	} {
		t.Run(form, func(t *testing.T) {
			got := mustRead(t, spelled("t;n\n"+form+";1200\n@B;2.5\n@C;0\n"), Options{})
			if listed(got) != clean {
				t.Errorf("got %s", listed(got))
			}
		})
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "no rows",
		"t,n\n":                                 "no rows",
		"PK\x03\x04\x00":                        "not text",
		"t,n\n@A,1\n":                           "at least two rows",
		"t,n\n@A,\n@B,null\n":                   "no row has a count",
		"t\n@A\n@B\n":                           "line 2: ",
		"t,n\n@A,1\n\n@B,-5\n":                  `line 4: "-5" is negative`,
		"t;n\n@A;−1,5\n@B;5\n":                  `line 2: "−1,5" is negative`,
		"t,n\n@A,about 3\n@B,5\n":               `line 2: "about 3" is not a count`,
		"t,n\n@A,1\n@B,Inf\n":                   `line 3: "Inf" is not a count`,
		"t,n\n@A,1\n@B,#DIV/0!\n":               `line 3: "#DIV/0!" is not a count`,
		"t,n\n@A,1\n@B,1e300\n":                 `line 3: "1e300" is above the limit`,
		"t,n\n@A,1\n@B,2,5\n@C,1\n":             `line 3: "2,5" has more cells than the header`,
		"t,requests,host\n@A,1,200,a\n@B,2,a\n": `line 2: "1,200" has more cells than the header`,
		"t;n\n@A;900\n@B;1.200\n":               `line 3: "1.200" could be 1.2 or 1200`,
		"t;n\n@A;1,5\n@B;2,5\n@C;2.5\n":         `line 4: "2.5" does not fit the decimal comma`,
		"t,n\n2026-13-45 10:00,1\n@A,1\n@B,1\n": `line 2: "2026-13-45 10:00" is not a time`,
		"t,n\nnoon,1\n@A,1\n@B,1\n":             `line 2: "noon" is not a time`,
		"t,n\n@A,1\n,7\n@B,1\n":                 `line 3: "" is not a time`,
		"t,n\n@A,1\n2026-03-14 9:00 EST,1\n":    `line 3: "2026-03-14 9:00 EST" is not a time`,
		"time,n\n46095.5,1\n46095.6,1\n":        `line 2: "46095.5" is not a time`,
		"time,n\n46095,1\n46096,1\n":            `line 2: 46095 is not a time`,
		"t,n\n01/02/2026 10:00,1\n@A,1\n":       `line 2: "01/02/2026 10:00" is ambiguous: it could be 1 February or 2 January`,
		"t,n\n13/02/2026,1\n02/14/2026,1\n":     `line 3: "02/14/2026" has its day and month in another order`,
		"t,n\n@A,1\n@B,1\n9999-01-01,1\n":       "line 4: 9999-01-01T00:00:00Z is too far from 2026-03-14T13:00:00Z on line 2; the limit of a trace's span is 100 days",
		"t,n\n@A,1\n1970-01-01,1\n":             "line 3: 1970-01-01T00:00:00Z is too far",
		"t,n\n@A,1\n@B,1\n@A,2\n":               "line 4: 2026-03-14T13:00:00Z has another count on line 2",
		"t,200,500\n@A,1,2\n@B,1,2\n":           `line 2: several columns hold numbers ("200", "500")`,
		"t,n,note\n@A,1,\n@B,1,\"oops\n@C,1,\n": "line 3: a quote is never closed",
		"t,n\n" + strings.Repeat(",", 70_000):   "line 2 is longer than the limit",
	} {
		if _, err := Read(spelled(text), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestOptionsAndOtherRowsSettleWhatACellLeavesOpen(t *testing.T) {
	const columns = "t,a,b,c\n@A,1,10,100\n@B,2,,200\n@C,3,30,300\n"
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{"12/03/2026,1\n13/03/2026,2", Options{}, "2026-03-12T00:00:00=1 2026-03-13T00:00:00=2"},
		{"03/03/2026 10:00,1\n03/03/2026 11:00,2", Options{}, "2026-03-03T10:00:00=1 2026-03-03T11:00:00=2"},
		{"01/02/2026,1\n02/02/2026,2", Options{DayFirst: new(true)}, "2026-02-01T00:00:00=1 2026-02-02T00:00:00=2"},
		{"01/02/2026,1\n02/02/2026,2", Options{DayFirst: new(false)}, "2026-01-02T00:00:00=1 2026-02-02T00:00:00=2"},
		{"@A;1.200\n@B;9", Options{DecimalComma: new(true)}, "2026-03-14T13:00:00=1200 2026-03-14T13:01:00=9"},
		{"@A;1.200\n@B;9", Options{DecimalComma: new(false)}, "2026-03-14T13:00:00=1.2 2026-03-14T13:01:00=9"},
		{"@A;1.200\n@B;0.125", Options{}, "2026-03-14T13:00:00=1.2 2026-03-14T13:01:00=0.125"},
		{"second,n\n0,1\n90,2", Options{}, "1970-01-01T00:00:00=1 1970-01-01T00:01:30=2"},
		{columns, Options{Columns: []string{"C", "a", "a"}}, "2026-03-14T13:00:00=101 2026-03-14T13:01:00=202 2026-03-14T13:02:00=303"},
		{columns, Options{Columns: []string{"*"}}, "2026-03-14T13:00:00=111 2026-03-14T13:02:00=333"},
		{"@A,1,10\n@B,2,20", Options{Columns: []string{"3"}}, "2026-03-14T13:00:00=10 2026-03-14T13:01:00=20"},
	} {
		if got, err := Read(spelled(c.text), c.options); err != nil || listed(got) != c.want {
			t.Errorf("%q: got %s (%v), want %s", c.text, listed(got), err, c.want)
		}
	}
	if _, err := Read(spelled(columns), Options{Columns: []string{"d"}}); err == nil || !strings.Contains(err.Error(), `are "a", "b", "c"`) {
		t.Errorf("an unknown column: got %v", err)
	}
}

func TestLocalTimesStayEvenWhenTheClocksChange(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, start := range []time.Time{time.Date(2026, 3, 28, 20, 0, 0, 0, berlin), time.Date(2026, 10, 24, 20, 0, 0, 0, berlin)} {
		for _, period := range []time.Duration{5 * time.Minute, 30 * time.Minute, time.Hour} {
			var local, exact []string
			for at := start; at.Sub(start) < 12*time.Hour; at = at.Add(period) {
				local = append(local, fmt.Sprint(at.Format(time.DateTime), ",", len(local)))
				exact = append(exact, fmt.Sprint(at.Unix(), ",", len(exact)))
			}
			want := listed(mustRead(t, strings.Join(exact, "\n"), Options{}))
			for range 2 {
				if got := listed(mustRead(t, strings.Join(local, "\n"), Options{Zone: berlin})); got != want {
					t.Errorf("every %s from %s: got %s", period, local[0], got)
				}
				slices.Reverse(local)
			}
		}
	}
	if _, err := Read("2026-03-29 01:30,1\n2026-03-29 02:30,1", Options{Zone: berlin}); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("a skipped time: got %v", err)
	}
}

func TestMissingRowsAreBridgedAndNoted(t *testing.T) {
	got := mustRead(t, "second,n\n0,0\n1,2\n2,4\n3,\n14,16\n", Options{})
	if diff := cmp.Diff([]float64{0, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, got.EachSecond()); diff != "" || got.Period() != time.Second {
		t.Errorf("period %s, values: %s", got.Period(), diff)
	}
	want := []string{"rows with no count are left out, not read as zero: 1, the first on line 5", "a straight line bridges the 12s between lines 4 and 6"}
	if diff := cmp.Diff(want, got.Notes); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkReadADayOfSeconds(b *testing.B) {
	var text strings.Builder
	for second := range int64(24 * 3600) {
		fmt.Fprintf(&text, "%s,%d.25\n", time.Unix(1773493200+second, 0).UTC().Format(time.RFC3339), second%977)
	}
	for b.Loop() {
		if _, err := Read(text.String(), Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(spelled("Title\nt;n\n@A;1.200,5\n14/03/2026 1:00 PM;2\n1773493200;\n"))
	f.Add("Date,Time,a,requests\n2026-03-14,13:00,1,\"1,200\"\n2026-03-14,13:01,2,3K\n")
	f.Add("second\tn\n0\t1\n5\t2")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Read(text, Options{})
		if err == nil && (got.Period() <= 0 || slices.ContainsFunc(got.rows, func(r row) bool { return !(r.value >= 0) })) {
			t.Errorf("got %s", listed(got))
		}
	})
}

func TestSecondsFromZeroStayTheTimesBesideAStrayOne(t *testing.T) {
	for _, text := range []string{
		"second,requests\n0,1\n1,1\n2,2000000000\n3,1\n",
		"Exported,2026-04-01 09:00\nsecond,requests\n0,1\n1,1\n2,5\n3,1\n",
	} {
		if got := mustRead(t, text, Options{}); got.Start().Unix() != 0 || len(got.EachSecond()) != 3 {
			t.Errorf("%q gave %s", text, listed(got))
		}
	}
}

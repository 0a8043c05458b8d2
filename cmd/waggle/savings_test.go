package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

func TestSavingsAddUpByStackWithPricesAndNameTheirGaps(t *testing.T) {
	day := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	row := func(service, stack string) api.ServiceSaving {
		return api.ServiceSaving{Service: service, Stack: stack, Replicas: api.Saving{Hours: 24, AtPeak: 96, Peak: 4}, CPUs: api.Saving{Hours: 12, AtPeak: 48, Peak: 2}}
	}
	serving(t, http.StatusOK, api.Savings{
		Since: day, Until: day.AddDate(0, 0, 2), Baseline: "The peak.", Nodes: api.Saving{Hours: 60, AtPeak: 72, Peak: 3},
		Services: []api.ServiceSaving{row("shop_a", "shop"), row("shop_b", "shop"), row("=cmd", "")},
		Gaps:     []api.SavingsGap{{Since: day, Until: day.AddDate(0, 0, 1), Seconds: 86400}},
	})
	for line, phrases := range map[string][]string{
		"--by stack --cpu-price 0.5 --node-price 2": {
			"48.00 of 192.00, 75% less", "24.00 of 96.00, 75% less, saving 36.00", "(no stack)", "17% less, saving 24.00", "The peak.", "2026-01-01: no record of 1d0h",
		},
		"--csv --cpu-price 0.5": {",shop_a,shop,cpu,2.0000,12.0000,48.0000,36.0000,18.0000\n", ",'=cmd,", ",node,3.0000,60.0000,72.0000,12.0000,\n", "no record of"},
		"--json --node-price 2": {`"saved_on_nodes": 24`},
		"--cpu-price=-1":        {"a price is a number"},
	} {
		got := waggle(t, strings.Fields("savings "+line)...)
		for _, phrase := range phrases {
			if !strings.Contains(got.out+got.err, phrase) {
				t.Errorf("%s: %q is not in %+v", line, phrase, got)
			}
		}
	}
	if first, last := asUTCDay("2026-01-01", 0), asUTCDay(" 2026-01-31", 1); first != "2026-01-01T00:00:00Z" || last != "2026-01-31T23:59:59Z" {
		t.Errorf("January is from %s to %s", first, last)
	}
}

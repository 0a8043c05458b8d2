package webhook

import "testing"

func TestAVisitorsTextStressesNothingInSlack(t *testing.T) {
	for text, want := range map[string]string{
		"GET / from *urgent* _now_ ~not~": "GET / from ＊urgent* ＿now_ ～not~",
		"my_shop_web (Mac OS X 10_15_7)":  "my_shop_web (Mac OS X 10_15_7)",
		"GET /_next":                      "GET /_next",
	} {
		if got := inert(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

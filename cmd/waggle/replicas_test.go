package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/waggle/waggle/pkg/api"
	"github.com/waggle/waggle/pkg/policy"
)

const webAtEight = "services:\n  \"web\":\n    deploy:\n      replicas: 8\n"

func servingShop(t *testing.T) *fakeController {
	t.Helper()
	problem := []policy.Problem{{Key: "autoscale.mxa"}}
	return serving(t, http.StatusOK, api.Status{
		Services: []api.Service{
			{Name: "shop_web", Stack: "shop", Wanted: 1, Needed: 8},
			{Name: "shop_gone", Stack: "shop", Needed: 2},
			{Name: "shop_trial", Stack: "shop", Needed: 2, DryRun: true},
			{Name: "shop_eu_web", Stack: "shop_eu", Needed: 2},
		},
		LabelProblems: []api.LabelProblems{
			{Service: "shop_web", Stack: "shop", Wanted: new(1), Problems: problem},
			{Service: "shop_trial", Stack: "shop", Wanted: new(2), Problems: problem},
			{Service: "shop_no", Stack: "shop", Wanted: new(0), Problems: problem},
			{Service: "shop_hinted", Stack: "shop", Wanted: new(2), Hints: problem},
			{Service: "shop_everywhere", Stack: "shop", Problems: problem},
		},
	})
}

func TestReplicasListsOnlyTheFilesScaledServices(t *testing.T) {
	servingShop(t)
	first := saved(t, "services: {trial: {}, eu_web: {}, hinted: {}, everywhere: {}, new: {}, no: {}}")
	got := waggleReading(t, "services: {web: }", "replicas", "shop", "-c", first, "-c", "-")
	want := "services:\n  \"no\":\n    deploy:\n      replicas: 0\n" + strings.TrimPrefix(webAtEight, "services:\n")
	if got != (result{out: want}) {
		t.Errorf("got %+v, want %s", got, want)
	}
}

func TestReplicasRepeatsTheVersionHoweverTheFileWasSaved(t *testing.T) {
	servingShop(t)
	const web = "services:\n  web:\n    image: ${IMAGE}\n"
	for file, version := range map[string]string{
		web:                                           "",
		"version: '3'\n" + web:                        "version: \"3\"\n",
		"version: 3.10 # new\n" + web:                 "version: \"3.10\"\n",
		"\ufeffversion: '3.8'\n" + web:                "version: \"3.8\"\n",
		asUTF16(web + "version: '3.8'"):               "version: \"3.8\"\n",
		strings.ReplaceAll(web, "\n", "\r\n"):         "",
		"x-all: &all {web: {}}\nservices: {<<: *all}": "",
	} {
		if got := waggle(t, "replicas", "shop", "-c", saved(t, file)); got != (result{out: version + webAtEight}) {
			t.Errorf("%q: got %+v", file, got)
		}
	}
}

func TestWithNoCountToKeepThePipelineGoesOn(t *testing.T) {
	servingShop(t)
	for stack, file := range map[string]string{"new": "services: {web: {}}", "shop": "services: {web: {deploy: {mode: global}}}"} {
		got := waggle(t, "replicas", stack, "-c", saved(t, file), "-c", saved(t, "services: {web: {image: a}}"))
		if got.status != 0 || got.out != "services: {}\n" || !strings.Contains(got.err, "no count to keep") {
			t.Errorf("%s: got %+v", stack, got)
		}
	}
}

func TestABadStackFilePrintsNothingAndSaysWhy(t *testing.T) {
	f := servingShop(t)
	for file, want := range map[string]string{
		"":                                  "only with -i",
		"web:\n  image: a":                  "no services",
		"services:\n\tweb:":                 "line 2",
		"services:\n  - web":                "stack file at line 2",
		"services:\n  web:\n  web:":         "already defined",
		strings.Repeat("#", maxStackFile+1): "larger than 2MiB",
	} {
		got := waggleReading(t, file, "replicas", "shop", "-c", "-")
		if got.status != 1 || got.out != "" || !strings.Contains(got.err, want) || f.taken() != "" {
			t.Errorf("%.40q: got %+v, want %s", file, got, want)
		}
	}
}

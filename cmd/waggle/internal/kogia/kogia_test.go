package kogia_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/waggle/waggle/cmd/waggle/internal/kogia"
	"github.com/waggle/waggle/controller"
)

// sample gives the sample file, with each old text replaced by the new one after it.
func sample(t *testing.T, edits ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/kogia.yml")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(text, edit[0]) {
			t.Fatalf("the sample has no %q", edit[0])
		}
		text = strings.Replace(text, edit[0], edit[1], 1)
	}
	return text
}

func imported(t *testing.T, edits ...string) kogia.Plan {
	t.Helper()
	plan, err := kogia.Import(sample(t, edits...))
	if err != nil {
		t.Fatalf("%q: %v", edits, err)
	}
	return plan
}

func TestEachServiceGetsItsOwnValuesAndTheDefaults(t *testing.T) {
	labels := func(text string) (all []string) {
		for label := range strings.FieldsSeq(text + " coverage=0.75 out.cooldown=3m in.cooldown=5m out.streak=1 in.streak=1 in.step=100% queue.source=rabbit") {
			all = append(all, "autoscale."+label)
		}
		return all
	}
	want := []kogia.Service{
		{Name: "shop_mailer", Labels: labels("queue.names=queue.mail,mail/high#1 queue.target=10 min=0 max=10 sample=2s interval=30s window=30s")},
		{Name: "shop_reports", Labels: labels("queue.names=reports queue.target=2 min=1 max=4 sample=2s interval=1m window=1m")},
	}
	got := imported(t).Services
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for _, service := range got {
		policyOf(t, service.Labels)
	}
}

func TestTheSourceHasNoPasswordAndTheControllerTakesIt(t *testing.T) {
	for address, want := range map[string]string{
		"amqp://shop:hunter2@mq:5672/prod":     "rabbit=amqp://shop@mq:5672/prod?password_file=/run/secrets/rabbit_password",
		"amqps://shop:hunter2@x@mq/%2Fprod?a=": "rabbit=amqps://shop@mq/%2Fprod?password_file=/run/secrets/rabbit_password",
		"amqp://mq/":                           "rabbit=amqp://mq/",
	} {
		plan := imported(t, "amqp://shop:hunter2@mq:5672/prod", address)
		_, err := controller.ParseSources(plan.Source, func(string) (string, error) { return "secret\n", nil })
		if plan.Source != want || err != nil || strings.Contains(fmt.Sprint(plan), "hunter2") {
			t.Errorf("%s: got %+v, %v", address, plan, err)
		}
	}
}

func TestValuesMeanWhatTheyMeanToKogia(t *testing.T) {
	for _, c := range []struct{ old, new, label, difference string }{
		{"  upscale_delay: 3m\n", "", "out.cooldown=0", ""},
		{"  downscale_delay: 5m\n", "", "in.cooldown=0", ""},
		{"2s", "2000000000", "sample=2s", ""},
		{"2s", "2000000us", "sample=2s", ""},
		{"3m", "1m30s", "out.cooldown=1m30s", ""},
		{"0.75", ".5", "coverage=.5", ""},
		{"threshold: 10", "threshold: 1_000", "queue.target=1000", ""},
		{"threshold: 10", "<<: {threshold: 7}", "queue.target=7", ""},
		{"threshold: 10", "threshold: 10\n    upscale_delay: 0s", "out.cooldown=3m", "line 16: kogia takes this upscale_delay as left out and uses the default at line 7"},
		{"max_replicas: 10", "maxpods: 8", "max=8", "line 16: maxpods is read as max_replicas"},
		{"max_replicas: 10", "max_replicas: 10\n    maxpods: 8", "max=10", "line 17: maxpods is ignored"},
		{"metrics:\n      - queue.mail\n      - mail/high#1", "metric: mail", "queue.names=mail", "line 12: metric is read as metrics"},
		{"mail/high#1", "queue.mail", "queue.names=queue.mail", "kogia counts it twice"},
		{"mail/high#1", "mail*", "queue.names=queue.mail,mail*", "stands for any text"},
		{"threshold: 10", "threshold: 10\n    colour:\n      - red", "queue.target=10", `line 16: the unknown key "colour"`},
		{"@mq", "@localhost", "min=0", "line 2: in Waggle's container localhost is the container itself"},
	} {
		plan := imported(t, c.old, c.new)
		labels := plan.Services[0].Labels
		if !slices.Contains(labels, "autoscale."+c.label) || !strings.Contains(strings.Join(plan.Differences, "\n"), c.difference) {
			t.Errorf("%q: got %q and %q, want %s and %q", c.new, labels, plan.Differences, c.label, c.difference)
		}
		policyOf(t, labels)
	}
}

func TestZeroIsExplainedOnlyWhereAServiceCanReachIt(t *testing.T) {
	explains := func(plan kogia.Plan) bool { return strings.Contains(fmt.Sprint(plan.Differences), "queue.zero=blind") }
	if !explains(imported(t)) || explains(imported(t, "defaults:", "defaults:\n  min_replicas: 1")) {
		t.Error("the note on zero does not follow min_replicas")
	}
}

func TestABadFileGivesTheLineAndTheCauseAndNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "line 1: the file is empty",
		"```yaml\n" + sample(t):                 "not valid YAML: line 1",
		sample(t, "amqp: ", "amqp:\u00a0"):      "line 2 has a tab or a no-break space",
		"amqp://shop:hunter2@mq":                "line 1: a kogia configuration must be",
		"connection: {amqp://a:hunter2@mq}":     "line 1: the unknown key here",
		"connection: &a {<<: *a}":               "line 1: connection has a key",
		"services:\n  web:\n    image: nginx\n": "line 2: services must be a list",
		sample(t, "  amqp", "\tamqp"):           "not valid YAML: line 2",
		sample(t, "hunter2", "12/hunter2"):      "line 2: connection.amqp must be a URL",
		sample(t, "hunter2", "12?hunter2"):      "line 2: connection.amqp must be a URL",
		sample(t, "hunter2", "hunter2%"):        "line 2: connection.amqp must be a URL",
		sample(t, "  amqp:", "  url:"):          "line 2: connection.amqp is missing",
		sample(t, "2s", "2"):                    "line 5: sample_rate needs a unit",
		sample(t, "3m", "soon"):                 `line 7: upscale_delay becomes autoscale.out.cooldown="soon": not a duration`,
		sample(t, "0.75", "0,75"):               "line 9: coverage becomes",
		sample(t, "threshold", "treshold"):      "line 11: this service needs threshold",
		sample(t, "threshold:", "limit:"):       `line 15: the unknown key "limit"`,
		sample(t, "queue.mail", "a,b"):          "line 13: a label cannot name this queue",
		sample(t, ": 10", ": [10]"):             "line 15: threshold must be a single value",
		sample(t, "max_replicas", "threshold"):  `line 16: the key "threshold" is also at line 15`,
		sample(t, "_reports", "_mailer"):        "line 17: shop_mailer is also at line 11",
		sample(t, "cas: 1\n", "cas: 5\n"):       "line 20: min_replicas becomes",
		sample(t) + strings.Repeat("  -\n", 50): "more problems start here",
	} {
		if _, err := kogia.Import(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

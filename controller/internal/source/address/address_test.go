package address_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/controller/internal/source/catalog"
	"github.com/waggle/waggle/controller/internal/source/rabbitmq"
	"github.com/waggle/waggle/controller/internal/source/redis"
)

type files map[string]string

func (f files) read(path string) (string, error) {
	if text, ok := f[path]; ok {
		return text, nil
	}
	return "", fs.ErrNotExist
}

func parse(text string) ([]address.Source, error) {
	return catalog.Kinds().Parse(text, files{"/password": "hunter2\r\n", "/blank": "\n"}.read)
}

// describe spells out what was read, passwords included.
func describe(sources []address.Source) string {
	var parts []string
	for _, s := range sources {
		parts = append(parts, s.Name, s.Kind.Name, s.URL.String())
		if set, ok := s.Settings.(redis.Settings); ok {
			parts = append(parts, set.Prefix)
		}
		if api := management(s); api != nil {
			parts = append(parts, api.String())
		}
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func TestAListIsReadHoweverItIsTyped(t *testing.T) {
	const a, b = "amqp://u:p@mq/v?management=http://mq:15672", "redis://cache/1"
	const want = "a rabbitmq amqp://u:p@mq/v http://u:p@mq:15672 b redis redis://cache/1"
	for _, form := range []string{
		"a=%s b=%s", "a=%s,b=%s", "a=%s, b=%s,", "a=%s; b=%s;", " A = %s\tB = %s ", "a=%s\r\n\r\nb=%s\r\n",
		"# brokers\r\na=%s\r\n  # c=redis://old\r\nb=%s", "a=%s # for mail\r\nb=%s  # for Sidekiq",
		`"a=%s b=%s"`, `'a=%s b=%s'`, `a="%s" b='%s'`, `a="%s",b="%s"`, `"a=%s" "b=%s"`, `"a=%s", "b=%s"`,
	} {
		if got, err := parse(fmt.Sprintf(form, a, b)); err != nil || describe(got) != want {
			t.Errorf("%q: got %s, %v", form, describe(got), err)
		}
	}
}

func TestASourceKeepsEachOfItsParts(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "",
		"a=AMQP://mq":                           "a rabbitmq amqp://mq",
		"a=amqps://[::1]:5671/%2Fprod":          "a rabbitmq amqps://[::1]:5671/%2Fprod",
		"a=amqp://u:p@s,s=;@mq":                 "a rabbitmq amqp://u:p%40s,s=;@mq",
		"a=amqp://u@mq?password_file=/password": "a rabbitmq amqp://u:hunter2@mq",
		"a=redis://c?Password_File=/password":   "a redis redis://:hunter2@c",
		"a=rediss://c/2?prefix=%7Bshop%7D":      "a redis rediss://c/2 {shop}",

		"a=amqp://u:p@mq?management=https://m:x%2Fy@mq/admin":        "a rabbitmq amqp://u:p@mq https://m:x%2Fy@mq/admin",
		"a=amqp://u:p@mq?management=http%3A%2F%2Fmq%3A15672":         "a rabbitmq amqp://u:p@mq http://u:p@mq:15672",
		"a=amqp://u@mq?management=http://mq&password_file=/password": "a rabbitmq amqp://u:hunter2@mq http://u:hunter2@mq",
	} {
		if got, err := parse(text); err != nil || describe(got) != want {
			t.Errorf("%q: got %s, %v", text, describe(got), err)
		}
	}
}

func TestAMistakeIsNamedWithItsSource(t *testing.T) {
	for text, want := range map[string]string{
		"amqp://u:hunter2@mq":                             "source 1 has no name",
		"a=mq:5672":                                       "source a: the URL must start with one of amqp://",
		"a=amqp://mq b=cache":                             "source b: the URL must start",
		"a=amqp://mq A=redis://c":                         "source a: the name is used twice",
		"a=amqp://u:hunter2":                              "source a: not a valid URL",
		"a=amqp://u:12/hunter2@mq":                        "source a: not a valid URL",
		"a=amqp://u:12 hunter2=x@mq":                      "source a: not a valid URL",
		"a=amqp://u:12 # hunter2@mq":                      "source a: not a valid URL",
		"a=amqp://mq:56720000":                            "source a: its port is not from 1 to 65535",
		"a=amqp://mq?prefix=x":                            "source a: it has an unknown option; there are password_file",
		"a=amqp://mq?management=":                         "source a: management= is empty",
		"a=amqp://mq?management=mq:15672":                 "source a: management= takes an http or https URL",
		"a=amqp://mq management=http://mq":                "source a: a space parts it from its path or an option",
		"a=redis://c prefix=shop":                         "source a: a space parts it",
		"a=redis://c /1":                                  "source a: a space parts it",
		"a=amqps://mq?management=https://mq?ca=/password": "join options with &",
		"a=redis://c?prefix=x&prefix=y":                   "source a: prefix= is given twice",
		"a=redis://c/jobs":                                "the number of its database",
		"a=redis://c?password_file=hunter2":               "read the file of password_file=: file does not exist",
		"a=redis://c?password_file=/blank":                "is empty",
		"a=redis://:hunter2@c?password_file=/password":    "keep one",
		"a=amqp://mq?password_file=/password":             "needs a user",
		"a=redis://c?ca=/password":                        "need a scheme with TLS",
		"a=rediss://c?ca=/password":                       "holds no PEM certificate",
		"a=rediss://c?cert=/password&key=/password":       "a PEM certificate and its key",
		"a=redis://c/x b=amqp://mq?x=1":                   "/0\nsource b:",
		strings.Repeat("a=redis://:hunter2@c ", 65):       "the limit is 64",
	} {
		if got, err := parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(fmt.Sprint(err, got, names(got)), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// Each password is marked words and numbers, joined by characters that mean something in a URL or a list.
func TestNoPartOfAnyPasswordIsEverShown(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := append(strings.Split(" /?#@:%=&,;\"'[]\\\t", ""), "qzx", "qzx", "qzx", "qzx=", "987", "987")
	for range 600 {
		var password string
		for range 1 + random.IntN(6) {
			password += pieces[random.IntN(len(pieces))]
		}
		for _, form := range []string{"a=amqp://u:%s@mq/v b=redis://c", "a=redis://:%s@c", "a=amqp://mq?management=http://u:%s@mq"} {
			text := fmt.Sprintf(form, password)
			sources, err := parse(text)
			shown := fmt.Sprintf("%v %+v", err, sources)
			for _, s := range sources {
				shown += s.Name
				if management(s) != nil {
					shown += management(s).Host + management(s).Path
				}
			}
			if strings.Contains(shown, "qzx") || strings.Contains(shown, "987") {
				t.Fatalf("%q shows %s", text, shown)
			}
		}
		escaped, err := parse("a=redis://:" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20") + "@c")
		if err != nil {
			t.Fatalf("%q, escaped: %v", password, err)
		}
		if got, _ := escaped[0].URL.User.Password(); got != password {
			t.Fatalf("got the password %q, want %q", got, password)
		}
	}
}

// names lists each source with its kind, and a ! if it is faulty.
func names(sources []address.Source) string {
	var list []string
	for _, s := range sources {
		name := s.Name + ":" + s.Kind.Name
		if s.Fault != nil {
			name += "!"
		}
		list = append(list, name)
	}
	return strings.Join(list, " ")
}

func TestAFaultyEntryKeepsItsPlaceAndCostsNoOther(t *testing.T) {
	for entry, want := range map[string]string{
		" b=amqp://u:hunter/2@mq":       "b:rabbitmq!",
		" b=amqp://u:12 hunter2=x y@mq": "b:rabbitmq!",
		" b=amqq://mq":                  "b:rabbitmq!",
		" b=http://metrics:9090":        "b:prometheus!",
		" rabbit=rediss://c?ca=/absent": "rabbit:redis!",
		" b=not a url":                  "b:! #3:!",
		" redis://:hunter2@c":           "#2:redis!",
		" a=redis://d":                  "#2:redis!",
		"\nb=u:hunter2@mq:5672\n":       "b:rabbitmq!",
	} {
		want = "a:redis " + want + " z:rabbitmq"
		if got, err := parse("a=redis://c" + entry + " z=amqp://mq"); err == nil || names(got) != want {
			t.Errorf("%q: got %s, want %s", entry, names(got), want)
		}
	}
}

func management(s address.Source) *url.URL {
	set, _ := s.Settings.(rabbitmq.Settings)
	return set.Management
}

package rabbitmq

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/pkg/decision"
	"github.com/waggle/waggle/pkg/policy"
)

// reply is an answer of the management API that a healthy broker on one node does not give.
type reply struct {
	status    int
	body      string
	ratesMode string
}

func mail(fields string) reply {
	return reply{body: `{"page_count":1,"items":[{"name":"mail",` + fields + `}]}`}
}

const empty = `"messages_ready":0,"messages_unacknowledged":0`

// sampleOf sums the queue mail from one reply and one AMQP count.
func sampleOf(t *testing.T, r reply, live count, target source.Target) decision.Sample {
	t.Helper()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/api/overview" {
			fmt.Fprintf(w, `{"rates_mode":%q}`, cmp.Or(r.ratesMode, "basic"))
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(cmp.Or(r.status, http.StatusOK))
		_, _ = io.WriteString(w, r.body) // the client hangs up on a long one
	}))
	defer api.Close()
	sources := must(address.Kinds{Kind()}.Parse("rabbit=amqp://waggle:"+password+"@127.0.0.1?management="+api.URL, nil))
	now := time.Unix(1_700_000_100, 0)
	listed, fault := newWatcher(newManagement(sources[0], sources[0].Settings.(Settings).Management, []string{api.Listener.Addr().String()})).read(t.Context(), now, []string{"mail"}, &listing{})
	if fault.Reason != "" {
		listed = &listing{fault: fault}
	}
	return sum(now, target, selectQueues("mail", listed), map[string]count{"mail": live}, listed)
}

func TestBadRepliesLeaveALowerBoundEachWithItsReason(t *testing.T) {
	for name, c := range map[string]struct {
		reply  reply
		reason decision.Reason
		text   string
	}{
		"no counts":        {mail(`"type":"classic"`), source.NoCounts, "no counts"},
		"one count":        {mail(`"messages_ready":1`), source.NoCounts, "no counts"},
		"a negative count": {mail(`"messages_ready":1,"messages_unacknowledged":-1`), source.BadReply, "negative"},
		"not listed":       {reply{body: `{"page_count":0,"items":[]}`}, source.NoCounts, "not listed"},
		"a node down":      {mail(empty + `,"state":"down"`), source.NoCounts, "down"},
		"no majority":      {mail(empty + `,"type":"quorum","members":["a","b","c"],"online":["a"]`), source.NoCounts, "1 of its 3"},
		"404":              {reply{status: 404}, source.NoQueue, "404"},
		"401":              {reply{status: 401, body: "refused " + password}, source.Denied, "401"},
		"503":              {reply{status: 503}, source.Unreachable, "503"},
		"a redirect":       {reply{status: 302}, source.BadReply, "302"},
		"a login page":     {reply{body: "<html>" + password}, source.BadReply, "did not answer as"},
		"other JSON":       {reply{body: "{}"}, source.BadReply, "page of queues"},
		"too long a body":  {mail(`"x":"` + strings.Repeat("x", maxBody) + `"`), source.BadReply, "did not answer as"},
		"too many queues":  {reply{body: `{"page_count":21,"items":[]}`}, source.Unsupported, "10000"},
	} {
		s := sampleOf(t, c.reply, count{ready: 4}, backlog("mail"))
		if s.Gap.Reason != c.reason || !strings.Contains(s.Gap.Detail, c.text) || strings.Contains(s.Gap.Detail, password) {
			t.Errorf("%s: the gap is %+v, want %s with %q", name, s.Gap, c.reason, c.text)
		}
		if !s.Known || s.Value != 4 || !s.Work.BusyAt.IsZero() || s.Work.Rated {
			t.Errorf("%s: want only AMQP's 4, got %+v", name, s)
		}
	}
}

func TestQuorumQueueThatSuddenlyHasNoConsumersIsDistrusted(t *testing.T) {
	had := mail(empty + `,"type":"quorum","consumers":3`)
	if s := sampleOf(t, had, count{}, target(policy.Backlog, "mail", 3)); s.Gap.Reason != source.NoCounts {
		t.Errorf("while workers run: %+v", s)
	}
	if s := sampleOf(t, had, count{}, backlog("mail")); s.Gap.Reason != "" {
		t.Errorf("just after the workers stopped: %+v", s)
	}
}

func TestMessageThatLeftAfterTheFiguresWereTakenCountsAsBusy(t *testing.T) {
	s := sampleOf(t, mail(`"messages_ready":30,"messages_unacknowledged":0`), count{consumers: 1}, backlog("mail"))
	if s.Work.Busy != 1 || s.Value != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestAbsentRatesAreZeroOnlyIfTheBrokerKeepsRates(t *testing.T) {
	for mode, rated := range map[string]bool{"basic": true, "none": false} {
		r := mail(empty + `,"message_stats":[],"effective_policy_definition":[],"head_message_timestamp":""`)
		r.ratesMode = mode
		if s := sampleOf(t, r, count{}, backlog("mail")); s.Gap.Reason != "" || s.Work.Rated != rated {
			t.Errorf("with rates_mode %s: %+v", mode, s)
		}
	}
}

func TestAgeIsNeverOverstated(t *testing.T) {
	for name, c := range map[string]struct {
		stamp     string
		consumers int
		age       float64
		reason    decision.Reason
	}{
		"seconds":                {"1700000000", 0, 100, ""},
		"milliseconds":           {"1700000000000", 0, 100, ""},
		"it may have left since": {"1700000000", 1, 100 - staleness.Seconds(), ""},
		"in the future":          {"1700000200", 0, 0, ""},
		"zero":                   {"0", 0, 0, source.Unsupported},
		"null":                   {"null", 0, 0, source.Unsupported},
	} {
		r := mail(`"messages_ready":1,"messages_unacknowledged":0,"head_message_timestamp":` + c.stamp)
		if s := sampleOf(t, r, count{ready: 1, consumers: c.consumers}, jobWait("mail")); s.Value != c.age || s.Gap.Reason != c.reason {
			t.Errorf("%s: got %+v, want %v s", name, s, c.age)
		}
	}
}

func TestManagementAPIThatHangsDelaysNoCount(t *testing.T) {
	v := newVhost(t)
	v.queue("mail", "classic", 2)
	asked := make(chan struct{}, 1)
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-request.Context().Done()
	}))
	t.Cleanup(api.Close)
	r := connect(t, v.alone()+"?management="+api.URL)
	<-asked

	// The reason would be another once the call had timed out.
	r.until(backlog("mail"), "AMQP's count", func(s decision.Sample) bool { return s.Value == 2 && s.Gap.Reason == source.NoCounts })
}

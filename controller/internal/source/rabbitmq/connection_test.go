package rabbitmq

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/pkg/decision"
)

func TestOddNamesAndAPasswordFileWork(t *testing.T) {
	t.Parallel()
	v := realBroker(t).vhost(t, "/prod")
	const names = "50% (a+b)?,mail/high#1"
	for name := range strings.SplitSeq(names, ",") {
		v.queue(name, "classic", 0)
		must(v.channel.QueuePurge(name, false)) // of an earlier run with -count
		v.queue(name, "classic", 2)
	}
	v.put(t, "users/watcher", `{"password":"`+password+` /#%","tags":"monitoring"}`)
	v.put(t, "permissions/%2Fprod/watcher", `{"configure":"^$","write":"^$","read":".*"}`)
	file := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(file, []byte(password+" /#%\n"), 0o600))

	for path, api := range map[string]string{"%2Fprod": "", "/prod": "/api/"} {
		r := connect(t, fmt.Sprintf("amqp://watcher@127.0.0.1:%d/%s?password_file=%s&management=%s", v.amqp, path, file, v.api()+api))
		r.reads(backlog(names), 4)
		r.reports("", "")
	}
}

func TestRefusedLoginsSayWhatWasRefused(t *testing.T) {
	v := newVhost(t)
	v.queue("mail", "classic", 2)

	r := connect(t, strings.Replace(v.managed(), password, password+"-not", 1))
	if s := r.lacks(backlog("mail"), source.Denied, "the user or the password"); s.Known {
		t.Errorf("a value without a login: %+v", s)
	}
	r.reports(source.Denied, "the user or the password")

	connect(t, v.url("nowhere")).lacks(backlog("mail"), source.Denied, `vhost "nowhere"`)

	r = connect(t, v.alone()+"?management="+strings.Replace(v.api(), "//", "//waggle:"+password+"-not@", 1))
	if s := r.lacks(backlog("mail"), source.Denied, "401"); !s.Known || s.Value != 2 {
		t.Errorf("want AMQP's count as a lower bound, got %+v", s)
	}
	r.reports(source.Denied, "401")
}

func TestTLSTrustsAPrivateCAOnlyWhenToldTo(t *testing.T) {
	v := newVhost(t)
	v.queue("mail", "classic", 2)
	amqps := fmt.Sprintf("amqps://waggle:%s@127.0.0.1:%d/%s", password, v.amqps, v.name)
	https := fmt.Sprintf("?management=https://127.0.0.1:%d", v.https)

	connect(t, amqps+https+"&ca="+v.path("ca.pem")).reads(backlog("mail"), 2)
	connect(t, amqps).lacks(backlog("mail"), source.Unreachable, "certificate")
	connect(t, v.alone()+https).lacks(backlog("mail"), source.Unreachable, "certificate")
}

func TestBrokerThatDiesOrFallsSilentIsUnknownUntilItReturns(t *testing.T) {
	v := newVhost(t)
	v.queue("mail", "classic", 2)
	line := newLine(t, v.amqp)
	r := connect(t, fmt.Sprintf("amqp://waggle:%s@%s/%s", password, line.Addr(), v.name))
	r.reads(backlog("mail"), 2)

	for _, fault := range []lineState{dead, mute} {
		line.set(fault)
		if s := r.sample(backlog("mail")); s.Known || s.Gap.Reason != source.Unreachable {
			t.Errorf("a value from a broker that is %s: %+v", fault, s)
		}
		r.reports(source.Unreachable, "")
		line.set(whole)
		r.reads(backlog("mail"), 2)
		r.reports("", "")
	}
}

func TestPatternStillSeesMessagesWhileTheManagementAPIIsAway(t *testing.T) {
	v := newVhost(t)
	v.queue("job.a", "classic", 0)
	line := newLine(t, v.http)
	r := connect(t, fmt.Sprintf("%s?management=http://%s", v.alone(), line.Addr()))
	r.reads(backlog("job.*"), 0)

	line.set(dead)
	r.reports(source.Unreachable, "/api")
	v.publish("job.a", time.Time{})
	r.until(backlog("job.*"), "a lower bound of 1", func(s decision.Sample) bool {
		return s.Known && s.Value == 1 && s.Gap.Reason == source.Unreachable
	})

	line.set(whole)
	r.reads(backlog("job.*"), 1)
	r.reports("", "")
}

type lineState string

const whole, dead, mute lineState = "whole", "dead", "mute"

// line passes connections on to the broker, and breaks them without harm to the other tests.
type line struct {
	net.Listener
	mu    sync.Mutex
	state lineState
	open  []net.Conn
}

func newLine(t *testing.T, port int) *line {
	l := &line{Listener: must(net.Listen("tcp", "127.0.0.1:0")), state: whole}
	t.Cleanup(func() { l.Close(); l.set(dead) })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far := must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)))
			l.mu.Lock()
			l.open = append(l.open, near, far)
			l.mu.Unlock()
			go l.pass(near, far)
			go l.pass(far, near)
		}
	}()
	return l
}

func (l *line) pass(from io.ReadCloser, to io.Writer) {
	defer from.Close()
	buffer := make([]byte, 4096)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		l.mu.Lock()
		state := l.state
		l.mu.Unlock()
		switch state {
		case dead:
			return
		case whole:
			_, _ = to.Write(buffer[:n]) // the other direction sees a failure too
		}
	}
}

func (l *line) set(state lineState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = state
	if state != mute {
		for _, conn := range l.open {
			conn.Close()
		}
		l.open = nil
	}
}

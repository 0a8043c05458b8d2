package redis

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/testkit/realparts"
)

func TestAPlainListShowsOnlyWhatWaits(t *testing.T) {
	r := newRig(t)
	r.must(r.admin.RPush(t.Context(), "mail high/#1", "a", "a", "b").Err())
	s := r.backlog(time.Now(), "empty,mail high/#1")
	r.must(holds(s, 3, 0))
	if !s.Work.BusyAt.IsZero() || s.Work.Rated {
		t.Errorf("it claims to see more: %+v", s)
	}
	r.must(lacks(r.jobwait(time.Now(), "empty"), source.Unsupported, false, "does not record"))
	r.must(lacks(r.backlog(time.Now(), "mail*"), source.Unsupported, false, "name each"))
}

func TestTheDatabaseAndThePrefixSelectTheKeys(t *testing.T) {
	r := newRig(t)
	r.must(r.admin.RPush(t.Context(), "shop.mail", "a").Err())
	r.must(r.admin.Move(t.Context(), "shop.mail", 4).Err())
	r.connect(r.url("/4?prefix=shop."))
	r.comesToHold("mail", 1, 0)

	r.connect(r.url("/99"))
	r.becomes(source.BadReply)
	r.must(lacks(r.backlog(time.Now(), "mail"), source.BadReply, false, "database"))
}

func TestAKeyOfAnotherTypeSpoilsOnlyItsOwnQueue(t *testing.T) {
	r := newRig(t)
	r.must(r.admin.Set(t.Context(), "counter", 1, 0).Err())
	r.must(r.admin.RPush(t.Context(), "mail", "a", "b").Err())
	r.must(lacks(r.backlog(time.Now(), "counter"), source.BadReply, false, "LLEN counter"))
	s := r.backlog(time.Now(), "counter,mail")
	r.must(lacks(s, source.BadReply, true, "another type"))
	if s.Value != 2 {
		t.Errorf("the lower bound is %v, want 2", s.Value)
	}
	r.must(holds(r.backlog(time.Now(), "mail"), 2, 0))
}

func TestAWrongPasswordAndAMissingPermissionAreDenied(t *testing.T) {
	r := newRig(t)
	r.must(r.admin.ACLSetUser(t.Context(), "waggle", "-llen").Err())
	r.must(lacks(r.backlog(time.Now(), "mail"), source.Denied, false, "LLEN"))

	r.connect(strings.Replace(r.url(""), password, password+"x", 1))
	r.becomes(source.Denied)
	r.must(lacks(r.backlog(time.Now(), "mail"), source.Denied, false, "password"))

	r.must(r.admin.ACLSetUser(t.Context(), "default", ">"+password).Err())
	r.connect("redis://127.0.0.1:" + r.port)
	r.becomes(source.Denied)
	r.connect("redis://:" + password + "@127.0.0.1:" + r.port)
	r.comesToHold("mail", 0, 0)
}

func TestADeadServerIsUnknownUntilItReturns(t *testing.T) {
	r := newRig(t)
	r.must(holds(r.backlog(time.Now(), "mail"), 0, 0))
	r.kill()
	r.becomes(source.Unreachable)
	r.must(lacks(r.backlog(time.Now(), "mail"), source.Unreachable, false, ""))

	r.serve()
	r.must(r.admin.RPush(t.Context(), "mail", "a").Err())
	r.comesToHold("mail", 1, 0)
}

func TestAServerThatStopsAnsweringIsUnknown(t *testing.T) {
	r := newRig(t)
	r.must(r.admin.ClientPause(t.Context(), time.Hour).Err())
	r.must(lacks(r.backlog(time.Now(), "mail"), source.Unreachable, false, ""))
}

func TestTLSTrustsOnlyTheGivenCA(t *testing.T) {
	openssl, dir := realparts.Need(t, "openssl"), t.TempDir()
	for _, flags := range []string{
		"-subj /CN=ca -keyout ca.key -out ca.pem",
		"-subj /CN=redis -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
	} {
		cmd := exec.CommandContext(t.Context(), openssl, strings.Fields("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 "+flags)...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	port := strconv.Itoa(realparts.Port(t))
	r := newRig(t, "--tls-port", port, "--tls-auth-clients", "no",
		"--tls-cert-file", filepath.Join(dir, "cert.pem"), "--tls-key-file", filepath.Join(dir, "key.pem"))
	r.must(r.admin.RPush(t.Context(), "mail", "a").Err())
	url := "rediss://waggle:" + password + "@127.0.0.1:" + port

	r.connect(url + "?ca=" + filepath.Join(dir, "ca.pem"))
	r.comesToHold("mail", 1, 0)

	r.connect(url)
	r.becomes(source.Unreachable)
	r.must(lacks(r.backlog(time.Now(), "mail"), source.Unreachable, false, "unknown authority"))
}

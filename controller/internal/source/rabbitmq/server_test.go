package rabbitmq

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/waggle/waggle/controller/internal/testkit/realparts"
)

const (
	serverProgram = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	password      = "s3cret-word"
)

// server is a real RabbitMQ on the loopback address. It takes seconds to start, so all tests share one.
type server struct {
	dir                      string
	amqp, amqps, http, https int
	once                     sync.Once
	programs                 []*exec.Cmd
}

var shared server

func TestMain(m *testing.M) {
	// The tests mostly wait for the broker's statistics, so more run at once than there are cores.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	defer shared.stop()
	m.Run()
}

func realBroker(t testing.TB) *server {
	t.Helper()
	realparts.Need(t, serverProgram, "epmd")
	shared.once.Do(func() { shared.start(t) })
	realparts.Until(t, "RabbitMQ to start", func() error {
		conn, err := amqp.Dial(shared.url(""))
		if err != nil {
			said, _ := os.ReadFile(shared.path("output")) // only to explain err
			return fmt.Errorf("%w\n%s", err, said)
		}
		return conn.Close()
	})
	return &shared
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *server) start(t testing.TB) {
	s.dir = must(os.MkdirTemp("", "rabbitmq"))
	s.amqp, s.amqps, s.http, s.https = realparts.Port(t), realparts.Port(t), realparts.Port(t), realparts.Port(t)
	files := certificates()
	files["plugins"] = "[rabbitmq_management].\n"
	files["rabbitmq.conf"] = fmt.Sprintf(`
default_user = waggle
default_pass = %s
distribution.listener.interface = 127.0.0.1
listeners.tcp.1 = 127.0.0.1:%d
listeners.ssl.1 = 127.0.0.1:%d
management.tcp.ip = 127.0.0.1
management.tcp.port = %d
management.ssl.ip = 127.0.0.1
management.ssl.port = %d
ssl_options.certfile = %[6]s
ssl_options.keyfile = %[7]s
management.ssl.certfile = %[6]s
management.ssl.keyfile = %[7]s
`, password, s.amqp, s.amqps, s.http, s.https, s.path("cert.pem"), s.path("key.pem"))
	for name, text := range files {
		check(t, os.WriteFile(s.path(name), []byte(text), 0o600))
	}
	env := append(os.Environ(), "HOME="+s.dir, "RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_CONFIG_FILE="+s.path("rabbitmq.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE="+s.path("plugins"),
		"RABBITMQ_MNESIA_BASE="+s.path("data"), "RABBITMQ_LOG_BASE="+s.path("log"), "RABBITMQ_PID_FILE="+s.path("pid"),
		"ERL_EPMD_ADDRESS=127.0.0.1", fmt.Sprint("ERL_EPMD_PORT=", realparts.Port(t)), fmt.Sprint("RABBITMQ_DIST_PORT=", realparts.Port(t)),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none") // idle threads would spin
	output := must(os.Create(s.path("output")))
	defer output.Close()
	// Left to itself, Erlang starts an epmd that outlives the tests.
	for _, program := range []string{"epmd", serverProgram} {
		cmd := exec.Command(program)
		cmd.Env, cmd.Stdout, cmd.Stderr = env, output, output
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		check(t, cmd.Start())
		s.programs = append(s.programs, cmd)
	}
}

func (s *server) stop() {
	for _, cmd := range s.programs {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have died already
		_ = cmd.Wait()
	}
	os.RemoveAll(s.dir)
}

// certificates makes a private CA, and a certificate of its for the loopback address.
func certificates() map[string]string {
	caKey, key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	end := time.Now().Add(time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, NotAfter: end, IsCA: true, BasicConstraintsValid: true}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "broker"}, NotAfter: end, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return map[string]string{
		"ca.pem":   encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey))),
		"cert.pem": encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey))),
		"key.pem":  encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

func (s *server) url(vhost string) string {
	return fmt.Sprintf("amqp://waggle:%s@127.0.0.1:%d/%s", password, s.amqp, url.PathEscape(vhost))
}

func (s *server) api() string { return fmt.Sprintf("http://127.0.0.1:%d", s.http) }

// put makes something through the management API.
func (s *server) put(t testing.TB, path, body string) {
	t.Helper()
	request := must(http.NewRequest(http.MethodPut, s.api()+"/api/"+path, bytes.NewBufferString(body)))
	request.SetBasicAuth("waggle", password)
	reply, err := http.DefaultClient.Do(request)
	check(t, err)
	reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("PUT %s: %s", path, reply.Status)
	}
}

// vhost is one test's own part of the broker.
type vhost struct {
	*server
	t       testing.TB
	name    string
	channel *amqp.Channel
}

func newVhost(t *testing.T) *vhost {
	t.Helper()
	t.Parallel()
	return realBroker(t).vhost(t, strings.ToLower(rand.Text()))
}

func (s *server) vhost(t testing.TB, name string) *vhost {
	t.Helper()
	s.put(t, "vhosts/"+url.PathEscape(name), "{}") // whoever makes it gets every permission
	conn, err := amqp.Dial(s.url(name))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return &vhost{s, t, name, must(conn.Channel())}
}

func (v *vhost) alone() string   { return v.url(v.name) }
func (v *vhost) managed() string { return v.alone() + "?management=" + v.api() }

// queue makes a queue, and adds messages with no timestamp.
func (v *vhost) queue(name, kind string, messages int) {
	v.t.Helper()
	_, err := v.channel.QueueDeclare(name, kind != "classic", false, false, false, amqp.Table{"x-queue-type": kind})
	check(v.t, err)
	for range messages {
		v.publish(name, time.Time{})
	}
}

func (v *vhost) publish(queue string, stamp time.Time) {
	v.t.Helper()
	check(v.t, v.channel.Publish("", queue, false, false, amqp.Publishing{Timestamp: stamp}))
}

// hold takes messages as a worker does, and does not acknowledge them.
func (v *vhost) hold(queue string, messages int) {
	v.t.Helper()
	check(v.t, v.channel.Qos(messages, 0, false))
	_, err := v.channel.Consume(queue, "", false, false, false, false, nil)
	check(v.t, err)
}

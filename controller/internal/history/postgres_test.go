package history

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/waggle/waggle/controller/internal/testkit/realparts"
)

const password = "s3cret-word"

// postgres is a server of a test's own.
type postgres struct {
	bin, dir  string
	preload   string
	port      int
	owner     *syscall.Credential
	server    *exec.Cmd
	databases atomic.Int32
}

func newPostgres(t testing.TB, preload ...string) *postgres {
	t.Helper()
	initdb := "initdb"
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		initdb = found[len(found)-1]
	}
	p := &postgres{bin: filepath.Dir(realparts.Need(t, initdb)), port: realparts.Port(t), preload: strings.Join(preload, ",")}
	// No other user can enter the test's own folder, and PostgreSQL does not run as root.
	p.dir = must(os.MkdirTemp("", "waggle-postgres"))
	t.Cleanup(func() { p.stop(); _ = os.RemoveAll(p.dir) })
	if os.Getuid() == 0 {
		nobody := must(user.Lookup("nobody"))
		uid, gid := must(strconv.Atoi(nobody.Uid)), must(strconv.Atoi(nobody.Gid))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		check(t, os.Chown(p.dir, uid, gid))
	}
	if out, err := p.command("initdb", "-U", "waggle", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v: %s", err, out)
	}
	p.start(t)
	return p
}

func (p *postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), append(args, "-D", "data")...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

func (p *postgres) start(t testing.TB) {
	p.server = p.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(p.port), "-k", "", "-F", "-c", "shared_preload_libraries="+p.preload, "-c", "timescaledb.telemetry_level=off")
	check(t, p.server.Start())
	realparts.Until(t, "PostgreSQL", func() error { return execute(Config{URL: p.url("postgres")}, "SELECT 1") })
}

func (p *postgres) stop() {
	if p.server != nil {
		_ = p.server.Process.Signal(syscall.SIGINT)
		_ = p.server.Wait()
		p.server = nil
	}
}

func (p *postgres) url(database string) string {
	return fmt.Sprintf("postgres://waggle:%s@127.0.0.1:%d/%s?sslmode=disable", password, p.port, database)
}

func (p *postgres) database(t testing.TB) Config {
	name := fmt.Sprint("db", p.databases.Add(1))
	check(t, execute(Config{URL: p.url("postgres")}, "CREATE DATABASE "+name))
	return Config{URL: p.url(name)}
}

func connectTo(config Config) *sql.DB {
	if config.URL != "" {
		return must(sql.Open("pgx", config.URL))
	}
	return must(sql.Open("sqlite", fileOf(config)+"?_pragma=busy_timeout(10000)"))
}

func execute(config Config, statement string) error {
	db := connectTo(config)
	defer db.Close()
	_, err := db.Exec(statement)
	return err
}

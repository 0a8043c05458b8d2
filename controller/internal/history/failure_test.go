package history

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/waggle/waggle/controller/internal/history/store"
	"github.com/waggle/waggle/pkg/api"
)

// TestMain lets the test binary be the process that is killed.
func TestMain(m *testing.M) {
	if dir, child := os.LookupEnv("VICTIM_DIR"); child {
		scaleUntilKilled(Config{Dir: dir, URL: os.Getenv("VICTIM_URL")})
	}
	os.Exit(m.Run())
}

func scaleUntilKilled(config Config) {
	r, ctx := rig{History: must(New(config, zap.NewNop()))}, context.Background()
	go func() { _ = r.Run(ctx) }()
	go r.Lead(ctx, "m1")
	must(r.opened(ctx))
	for range time.Tick(10 * time.Millisecond) {
		now := time.Now()
		r.tell("web", api.Scaled, 0, strconv.FormatInt(now.UnixNano(), 10))
		r.decide("web", now, 2, 50)
		fmt.Println(now.UnixNano())
	}
}

func killLosesNoOldScaling(t *testing.T, config Config) {
	victim := exec.CommandContext(t.Context(), must(os.Executable()))
	victim.Env = append(os.Environ(), "VICTIM_DIR="+config.Dir, "VICTIM_URL="+config.URL)
	lines := bufio.NewScanner(must(victim.StdoutPipe()))
	check(t, victim.Start())
	var told []int64
	for len(told) < 300 && lines.Scan() {
		told = append(told, must(strconv.ParseInt(lines.Text(), 10, 64)))
	}
	check(t, victim.Process.Kill())
	_ = victim.Wait()
	same(t, 300, len(told))

	r := start(t, config)
	stored := r.whys("web")
	for _, at := range told {
		if age := time.Duration(told[len(told)-1] - at); age > 2*time.Second && !slices.Contains(stored, strconv.FormatInt(at, 10)) {
			t.Fatalf("a scaling %v before the kill is lost", age)
		}
	}
	same(t, 1, len(must(r.Spans(t.Context(), time.Time{}, time.Now()))))
}

func TestAnUnusableFileIsLeftUntouched(t *testing.T) {
	t.Parallel()
	rewrite := func(change func([]byte) []byte) func(Config) error {
		return func(c Config) error { return os.WriteFile(fileOf(c), change(must(os.ReadFile(fileOf(c)))), 0o600) }
	}
	for _, c := range []struct {
		name, says string
		spoil      func(Config) error
	}{
		{"text", "damaged", rewrite(func([]byte) []byte { return bytes.Repeat([]byte("notes\n"), 999) })},
		{"cut short", "damaged", rewrite(func(b []byte) []byte { return b[:len(b)/2] })},
		{"a wiped page", "damaged", rewrite(func(b []byte) []byte { clear(b[len(b)-4096:]); return b })},
		{"newer", "newer", func(c Config) error { return execute(c, "INSERT INTO waggle_schema VALUES (99)") }},
		{"foreign", "not Waggle's", func(c Config) error { return execute(c, "DROP TABLE waggle_schema") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := Config{Dir: t.TempDir()}
			must(store.SQLite(config.Dir)(t.Context())).Close()
			check(t, c.spoil(config))
			before := must(os.ReadFile(fileOf(config)))
			synctest.Test(t, func(t *testing.T) {
				r := start(t, config)
				r.tell("web", api.Scaled, 0, "a")
				time.Sleep(3 * inspectAfter)
				if _, err := r.Events(t.Context(), api.Query{}); !errors.Is(err, store.ErrUntouched) || !strings.Contains(r.Fault().Error(), c.says) {
					t.Fatalf("the query gave %v, and the fault is %v", err, r.Fault())
				}
				r.stop()
				same(t, 1, r.logs.Len())
			})
			same(t, true, bytes.Equal(before, must(os.ReadFile(fileOf(config)))))
		})
	}
}

func TestEventsWaitForAMissingFolderAndTheOverflowIsAGap(t *testing.T) {
	t.Parallel()
	config := Config{Dir: filepath.Join(t.TempDir(), "my data?#%")}
	synctest.Test(t, func(t *testing.T) {
		r := start(t, config)
		end := r.lead()
		time.Sleep(time.Minute)
		for range mostEvents + 1 {
			r.tell("web", api.Scaled, 0, "a")
		}
		time.Sleep(time.Minute)
		same(t, true, errors.Is(r.Fault(), os.ErrNotExist))
		check(t, os.Mkdir(config.Dir, 0o700))
		end()
		r = r.restart()
		same(t, mostEvents, len(r.whys("web")))
		var recorded []bool
		for _, span := range must(r.Spans(t.Context(), time.Time{}, time.Now())) {
			recorded = append(recorded, span.Recorded)
		}
		same(t, []bool{true, false, true}, recorded)
	})
}

func TestAReadOnlyFolderIsReported(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root may write anywhere")
	}
	config := Config{Dir: t.TempDir()}
	check(t, os.Chmod(config.Dir, 0o500))
	r := start(t, config)
	r.until("a fault", func() bool { return errors.Is(r.Fault(), os.ErrPermission) })
}

func TestEventsWaitWhileSomeoneElseLocksTheFile(t *testing.T) {
	t.Parallel()
	r := start(t, Config{Dir: t.TempDir()})
	r.drain()
	other := connectTo(r.config)
	defer other.Close()
	tx := must(other.Begin())
	must(tx.Exec("DELETE FROM waggle_spans"))
	r.tell("web", api.Scaled, 0, "a")
	r.until("a fault", func() bool { return r.Fault() != nil })
	same(t, []string{"a"}, r.whys("web"))
	check(t, tx.Rollback())
	same(t, []string{"a"}, r.restart().whys("web"))
}

func TestStoppingWritesWhatIsInMemory(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		r, at := start(t, config), time.Now()
		r.drain()
		r.tell("web", api.Scaled, 0, "a")
		r.decide("web", at, 2, 50)
		r.stop()
		r = start(t, config)
		same(t, []string{"a"}, r.whys("web"))
		same(t, 1, len(r.frames("web", at, at)))
	})
}

func TestAHungStoreNeitherHoldsUpTheObserverNorFillsMemory(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := rig{History: must(New(Config{}, zap.NewNop()))}
		r.open = func(ctx context.Context) (*store.Store, error) { <-ctx.Done(); return nil, ctx.Err() }
		var running sync.WaitGroup
		running.Go(func() { _ = r.Run(t.Context()) })
		t.Cleanup(running.Wait)
		began := time.Now()
		for i := range 400_000 {
			r.decide("web", began.Add(time.Duration(i)*time.Second), 2, 50)
		}
		same(t, 0, time.Since(began))
		if r.out.bytes > chunkBytes+bytesByService || r.out.loss.ID == 0 {
			t.Fatalf("it holds %d bytes, and has noted the loss %v", r.out.bytes, r.out.loss)
		}
	})
}

func TestEventsAreWrittenWhenPostgreSQLReturns(t *testing.T) {
	t.Parallel()
	server := newPostgres(t)
	r := start(t, server.database(t))
	r.tell("web", api.Scaled, 0, "before")
	r.drain()
	server.stop()
	r.tell("web", api.Scaled, 0, "meanwhile")
	r.until("a fault", func() bool { return r.Fault() != nil })
	server.start(t)
	r.until("the fault to end", func() bool { return r.Fault() == nil })
	same(t, []string{"before", "meanwhile"}, r.restart().whys("web"))
	same(t, 2, r.logs.Len())
	same(t, false, strings.Contains(fmt.Sprint(r.logs.All()[0].ContextMap()), password))
}

func TestControllersMigrateOneDatabaseAtOnceAndShareIt(t *testing.T) {
	t.Parallel()
	config := newPostgres(t).database(t)
	rigs := []*rig{start(t, config), start(t, config), start(t, config)}
	for i, r := range rigs {
		r.tell("web", api.Scaled, 0, strconv.Itoa(i))
		r.drain()
		same(t, 0, r.logs.Len())
	}
	same(t, []string{"0", "1", "2"}, rigs[0].whys("web"))
}

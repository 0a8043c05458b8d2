package history

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waggle/waggle/controller/internal/testkit/realparts"
	"github.com/waggle/waggle/pkg/api"
)

const addTimescale = "CREATE EXTENSION timescaledb"

func newTimescale(t testing.TB) *postgres {
	t.Helper()
	realparts.Need(t)
	if found, _ := filepath.Glob("/usr/share/postgresql/*/extension/timescaledb.control"); len(found) == 0 {
		t.Skip("this machine has no TimescaleDB")
	}
	return newPostgres(t, "timescaledb")
}

func (p *postgres) timescaleDatabase(t testing.TB) Config {
	config := p.database(t)
	check(t, execute(config, addTimescale))
	return config
}

func TestTimescaleDB(t *testing.T) {
	t.Parallel()
	suite(t, newTimescale(t).timescaleDatabase)
}

func TestAHistoryCarriesOverToTimescaleDBAndIsThenDroppedInPartitions(t *testing.T) {
	t.Parallel()
	config, now := newTimescale(t).database(t), time.Now()
	r := start(t, config)
	r.decide("web", now.Add(-20*day), 3, 50)
	r = r.restart()
	check(t, execute(config, addTimescale))
	r = r.restart()
	r.decide("web", now.Add(-10*day), 4, 50)
	r.decide("web", now.Add(-5*day), 5, 50)
	r = r.restart()
	counts := func() (counts []int) {
		for _, n := range must(r.Series(t.Context(), api.Query{Service: "web", Since: now.Add(-25 * day), Until: now, Limit: 100})).Wanted {
			if n != nil {
				counts = append(counts, *n)
			}
		}
		return counts
	}
	partitions := func() (n int) {
		db := connectTo(config)
		defer db.Close()
		check(t, db.QueryRow("SELECT count(*) FROM show_chunks('waggle_five_minutes_v1')").Scan(&n))
		return n
	}
	same(t, []int{3, 4, 5}, counts())
	same(t, 2, partitions())
	check(t, must(r.opened(t.Context())).Prune(t.Context(), r.expiry(now.Add(23*day))))
	same(t, []int{5}, counts())
	same(t, 1, partitions())
}

func TestBehindPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	p := newPostgres(t)
	port := realparts.PgBouncer(t, p.port, "waggle", password)
	for _, scenario := range []func(*testing.T, Config){scalingOutlivesRestart, numbersAreRolledUp, oldRecordsGo} {
		scenario(t, Config{URL: strings.Replace(p.database(t).URL, fmt.Sprint(":", p.port), fmt.Sprint(":", port), 1)})
	}
}

func BenchmarkMonthTimescaleDB(b *testing.B) { benchmarkMonth(b, newTimescale(b).timescaleDatabase(b)) }

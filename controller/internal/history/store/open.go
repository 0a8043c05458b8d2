// Package store keeps the history's rows in SQLite or PostgreSQL, with the same SQL for both.
// It knows nothing of what is in a row's body. Times are Unix nanoseconds.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/semaphore"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const (
	// FileName is the SQLite database's name in its folder.
	FileName = "history.db"

	connections = 4
	// Queries leave one connection for recording, and one for pruning.
	readers     = connections - 2
	longestName = 255
)

// ErrUntouched marks a database that is damaged, newer or someone else's.
var ErrUntouched = errors.New("it is left untouched")

// Store is an open database with the current schema.
type Store struct {
	db        *sql.DB
	postgres  bool
	timescale timescale
	// writing makes SQLite's writers take turns, which its own busy handler does not.
	writing sync.Mutex
	reading *semaphore.Weighted
}

// Opener opens a store, and migrates it.
type Opener func(context.Context) (*Store, error)

// Postgres gives the Opener for a URL.
func Postgres(address string) (Opener, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The driver's error quotes the URL, and cannot find the password in a malformed one.
		return nil, errors.New("the PostgreSQL URL is malformed, or names a file that cannot be read; " +
			"write postgres://user:password@host/database, and percent-encode the password")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	// Behind PgBouncer in transaction mode, a prepared statement would be left on another session.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return func(ctx context.Context) (*Store, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return start(ctx, &Store{db: stdlib.OpenDB(*config), postgres: true})
	}, nil
}

// SQLite gives the Opener for the database in a folder, which must exist.
func SQLite(dir string) Opener {
	return func(ctx context.Context) (*Store, error) {
		path, err := filepath.Abs(filepath.Join(dir, FileName))
		if err != nil {
			return nil, err
		}
		if err := inspect(ctx, path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		db, err := openFile(path, "_txlock=immediate&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=journal_size_limit(8388608)")
		if err != nil {
			return nil, err
		}
		return start(ctx, &Store{db: db})
	}
}

func openFile(path, options string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(500)&_pragma=cache_size(-1024)&_pragma=temp_store(memory)&" + options}
	return sql.Open("sqlite", address.String())
}

// inspect reads the whole file without the right to write, since merely opening it to write changes it.
func inspect(ctx context.Context, path string) error {
	if _, err := os.Stat(path); err != nil {
		// SQLite would not say why it cannot make the file, and would let everyone read it.
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return errors.Unwrap(err)
		}
		return file.Close()
	}
	db, err := openFile(path, "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	var verdict string
	var tables, ours int
	err = db.QueryRowContext(ctx, `SELECT (SELECT * FROM pragma_quick_check LIMIT 1), count(*),
		count(*) FILTER (WHERE name = 'waggle_schema') FROM sqlite_schema`).Scan(&verdict, &tables, &ours)
	switch code := sqliteCode(err); {
	case code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB || (err == nil && verdict != "ok"):
		return fmt.Errorf("the database is damaged, so %w; move it away to start a new one", ErrUntouched)
	case err != nil || tables == 0:
		return err
	case ours == 0:
		return fmt.Errorf("the database is not Waggle's, so %w", ErrUntouched)
	}
	_, err = version(ctx, db)
	return err
}

func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// Passing says whether a store that gave this error can be tried again as it is, without a new inspection.
func Passing(err error) bool {
	code := sqliteCode(err)
	return code == codes.SQLITE_FULL || code == codes.SQLITE_BUSY || code == codes.SQLITE_IOERR
}

func start(ctx context.Context, s *Store) (*Store, error) {
	s.reading = semaphore.NewWeighted(readers)
	s.db.SetMaxOpenConns(connections)
	s.db.SetMaxIdleConns(connections)
	s.db.SetConnMaxIdleTime(time.Minute)
	if err := s.migrate(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the store's connections. What was committed is safe whether or not that goes well.
func (s *Store) Close() { _ = s.db.Close() }

func (s *Store) transact(ctx context.Context, change func(*sql.Tx) error) error {
	if !s.postgres {
		s.writing.Lock()
		defer s.writing.Unlock()
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// change is transact for the rows, which another controller may have migrated meanwhile.
func (s *Store) change(ctx context.Context, change func(*sql.Tx) error) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := version(ctx, tx); err != nil {
			return err
		}
		return change(tx)
	})
}

// escape makes any bytes text that PostgreSQL takes and can index. It leaves a name that Swarm allows as it is.
func escape(name string) string {
	quoted := strconv.QuoteToASCII(name[:min(len(name), longestName)])
	return quoted[1 : len(quoted)-1]
}

func unescape(text string) string {
	if name, err := strconv.Unquote(`"` + text + `"`); err == nil {
		return name
	}
	return text
}

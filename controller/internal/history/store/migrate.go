package store

import (
	"context"
	"database/sql"
	"fmt"
)

// migrations lead from each version of the schema to the next. Add to the end, and never change one.
// SQLite takes BYTEA for a column that leaves blobs as they are.
func migrations() []string {
	return []string{`
		CREATE TABLE waggle_events (
			service TEXT NOT NULL, kind TEXT NOT NULL, at BIGINT NOT NULL, id BIGINT NOT NULL,
			routine BOOLEAN NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (service, kind, at, id));
		CREATE INDEX waggle_events_kind ON waggle_events (kind, at);
		CREATE INDEX waggle_events_routine ON waggle_events (at) WHERE routine;
		CREATE TABLE waggle_chunks (
			service TEXT NOT NULL, step INTEGER NOT NULL, start BIGINT NOT NULL, writer BIGINT NOT NULL,
			size INTEGER NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (service, step, start, writer));
		CREATE INDEX waggle_chunks_age ON waggle_chunks (step, start, size);
		CREATE TABLE waggle_spans (
			id BIGINT PRIMARY KEY, node TEXT NOT NULL, since BIGINT NOT NULL, until BIGINT NOT NULL,
			recorded BOOLEAN NOT NULL);`,
	}
}

// migrationLock is "waggle" in ASCII.
const migrationLock = 0x776167676c65

func (s *Store) migrate(ctx context.Context) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if s.postgres {
			if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS waggle_schema (version INTEGER PRIMARY KEY)`); err != nil {
			return err
		}
		found, err := version(ctx, tx)
		if err != nil {
			return err
		}
		for i, migration := range migrations()[found:] {
			if _, err := tx.ExecContext(ctx, migration); err != nil {
				return fmt.Errorf("migrating to version %d: %w", found+i+1, err)
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO waggle_schema VALUES ($1)`, found+i+1); err != nil {
				return err
			}
		}
		if s.postgres {
			s.timescale, err = findTimescale(ctx, tx)
		}
		return err
	})
}

type querier interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// version is that of the schema, and an error if this release does not know it.
func version(ctx context.Context, db querier) (found int, err error) {
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM waggle_schema WHERE version > 0`).Scan(&found)
	if known := len(migrations()); found > known {
		return 0, fmt.Errorf("the database is from a newer Waggle (version %d, and this one knows %d), so %w", found, known, ErrUntouched)
	}
	return found, err
}

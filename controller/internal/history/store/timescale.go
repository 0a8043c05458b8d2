package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// With TimescaleDB, each step's chunks go to a hypertable of their own, since each is kept for another time.
//
// These stand beside waggle_chunks, which is still read, and empties as its rows expire. Making that a
// hypertable would be unsafe while an older Waggle shares the store: it deletes rows by their ctid, which
// is not unique in one.

// hypertable is where one step's chunks go. Its name has the version of its layout.
type hypertable struct {
	step int64
	name string
	// interval is the time in one of its partitions, which are dropped whole.
	interval time.Duration
	// compressed partitions are those whose rows no longer change.
	compressed bool
}

func hypertables() []hypertable {
	const day = 24 * time.Hour
	return []hypertable{
		{FrameStep, "waggle_frames_v1", 10 * time.Minute, false},
		{1, "waggle_seconds_v1", 20 * time.Minute, false},
		{60, "waggle_minutes_v1", day / 2, false},
		{300, "waggle_five_minutes_v1", day, true},
		{LoadStep, "waggle_load_v1", day, true},
	}
}

const compressAfter = 48 * time.Hour

// timescale is a database's extension. The zero value is that of a database without it.
type timescale struct {
	schema string // quoted
	// compresses is false in the Apache edition.
	compresses bool
}

// findTimescale makes the hypertables if the database has the extension. The caller holds the migrations' lock.
func findTimescale(ctx context.Context, tx *sql.Tx) (found timescale, err error) {
	err = tx.QueryRowContext(ctx, `SELECT extnamespace::regnamespace::text, coalesce(current_setting('timescaledb.license', true), '') = 'timescale'
		FROM pg_extension WHERE extname = 'timescaledb'`).Scan(&found.schema, &found.compresses)
	if errors.Is(err, sql.ErrNoRows) {
		return timescale{}, nil
	}
	for _, table := range hypertables() {
		if err == nil {
			err = found.create(ctx, tx, table)
		}
	}
	return found, err
}

func (t timescale) create(ctx context.Context, tx *sql.Tx, table hypertable) error {
	var exists bool
	if err := tx.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, table.name).Scan(&exists); err != nil || exists {
		return err
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf(`
		CREATE TABLE %[1]s (LIKE waggle_chunks, PRIMARY KEY (service, step, start, writer));
		CREATE INDEX ON %[1]s (start, size);
		SELECT %[2]s.create_hypertable('%[1]s', 'start', chunk_time_interval => %[3]d, create_default_indexes => false)`,
		table.name, t.schema, table.interval))
	if err != nil {
		return fmt.Errorf("making the hypertable %s: %w", table.name, err)
	}
	return nil
}

// writeTo names the table that takes a step's chunks.
func (t timescale) writeTo(step int64) string {
	for _, table := range hypertables() {
		if t.schema != "" && table.step == step {
			return table.name
		}
	}
	return "waggle_chunks"
}

// readFrom gives, for a FROM clause that adds an alias, what holds the chunks of these steps, or of all.
func (t timescale) readFrom(steps ...int64) string {
	if t.schema == "" {
		return "waggle_chunks"
	}
	tables := []string{"waggle_chunks"}
	for _, table := range hypertables() {
		if len(steps) == 0 || table.step == steps[0] {
			tables = append(tables, table.name)
		}
	}
	return "(SELECT * FROM " + strings.Join(tables, " UNION ALL SELECT * FROM ") + ")"
}

// trimFrames deletes the frames up to a time from a partition that cannot go whole, since their room is a hard limit.
func (s *Store) trimFrames(ctx context.Context, until int64) error {
	if s.timescale.schema == "" || until == 0 {
		return nil
	}
	return s.change(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM `+s.timescale.writeTo(FrameStep)+` WHERE start <= $1`, until)
		return err
	})
}

// dropPartitions drops those of a step that lie wholly before a time.
func (s *Store) dropPartitions(ctx context.Context, step, before int64) error {
	name := s.timescale.writeTo(step)
	if name == "waggle_chunks" {
		return nil
	}
	return s.change(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf(`SELECT %s.drop_chunks('%s', older_than => %d::bigint)`, s.timescale.schema, name, before))
		return err
	})
}

// compress packs the partitions that no longer change. It comes last in pruning, so that its failure costs only space.
func (s *Store) compress(ctx context.Context, now int64) error {
	for _, table := range hypertables() {
		if !s.timescale.compresses || !table.compressed {
			continue
		}
		err := s.change(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, fmt.Sprintf(`DO $$ BEGIN
				IF NOT (SELECT bool_and(compression_enabled) FROM timescaledb_information.hypertables WHERE hypertable_name = '%[1]s') THEN
					ALTER TABLE %[1]s SET (timescaledb.compress, timescaledb.compress_segmentby = 'service, step', timescaledb.compress_orderby = 'start, writer');
				END IF;
				PERFORM %[2]s.compress_chunk(c, if_not_compressed => true) FROM %[2]s.show_chunks('%[1]s', older_than => %[3]d::bigint) c;
				END $$`, table.name, s.timescale.schema, now-int64(compressAfter)))
			return err
		})
		if err != nil {
			return fmt.Errorf("compressing %s: %w", table.name, err)
		}
	}
	return nil
}

package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/waggle/waggle/pkg/api"
)

// pruneRows go in one transaction, which is all that a new event may have to wait for.
const pruneRows = 500

// Expiry says what is too old.
type Expiry struct {
	// Events and spans before this go, except the policy then in force for a service that has chunks.
	Events int64
	// Routine events before this go, unless they stood for Lasting.
	Routine int64
	Lasting time.Duration
	// Chunks has, for each step, the start before which they go.
	Chunks map[int64]int64
	// FrameBytes is the size past which the oldest frames go. Those after Now, from a clock that
	// was ahead, do not count, lest they crowd out the present.
	FrameBytes, Now int64
}

// RecordedBack gives the start of the nth newest chunk of a step, up to a time. Chunks that
// start together count as one. It is 0 if there are fewer.
func (s *Store) RecordedBack(ctx context.Context, step, until int64, n int) (start int64, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT coalesce((SELECT DISTINCT start FROM `+s.timescale.readFrom(step)+` c
		WHERE step = $1 AND start <= $2 ORDER BY start DESC LIMIT 1 OFFSET $3), 0)`, step, until, n-1).Scan(&start)
	return start, err
}

// Prune deletes what has expired.
func (s *Store) Prune(ctx context.Context, old Expiry) error {
	var overflow int64
	err := s.db.QueryRowContext(ctx, `SELECT coalesce(max(start), 0) FROM (
		SELECT max(start) AS start, sum(sum(size)) OVER (ORDER BY max(start) DESC) AS total
		FROM `+s.timescale.readFrom(FrameStep)+` c WHERE step = $1 AND start <= $3 GROUP BY start / 60000000000) minutes WHERE total > $2`,
		FrameStep, old.FrameBytes, old.Now).Scan(&overflow)
	if err != nil {
		return err
	}
	for step, before := range old.Chunks {
		if step == FrameStep {
			before = max(before, overflow+1)
		}
		if err := s.repeat(ctx, `DELETE FROM waggle_chunks`, "waggle_chunks", `step = $1 AND start < $2`, step, before); err != nil {
			return err
		}
		if err := s.dropPartitions(ctx, step, before); err != nil {
			return err
		}
	}
	if err := s.trimFrames(ctx, overflow); err != nil {
		return err
	}
	if err := s.pruneEvents(ctx, old.Events); err != nil {
		return err
	}
	if err := s.thin(ctx, old.Routine, old.Lasting); err != nil {
		return err
	}
	if err := s.repeat(ctx, `DELETE FROM waggle_spans`, "waggle_spans", `until < $1`, old.Events); err != nil {
		return err
	}
	return s.compress(ctx, old.Now)
}

func (s *Store) pruneEvents(ctx context.Context, before int64) error {
	kinds, err := s.kinds(ctx)
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		where := `kind = $1 AND at < $2`
		if kind == api.PolicySet {
			where += ` AND (NOT EXISTS (SELECT 1 FROM ` + s.timescale.readFrom() + ` c WHERE c.service = r.service)
				OR EXISTS (SELECT 1 FROM waggle_events n WHERE n.service = r.service AND n.kind = $1 AND n.at > r.at AND n.at < $2))`
		}
		if err := s.repeat(ctx, `DELETE FROM waggle_events`, "waggle_events", where, string(kind), before); err != nil {
			return err
		}
	}
	return nil
}

// thin goes from old to new, so that an event is judged while the one after it is still there.
func (s *Store) thin(ctx context.Context, before int64, lasting time.Duration) error {
	err := s.repeat(ctx, `DELETE FROM waggle_events`, "waggle_events", `routine AND at < $1 AND EXISTS (
		SELECT 1 FROM waggle_events n WHERE n.service = r.service AND n.kind IN ($2, $3) AND n.at > r.at AND n.at < r.at + $4)
		ORDER BY at`, before, string(api.Held), string(api.Scaled), int64(lasting))
	if err != nil {
		return err
	}
	return s.repeat(ctx, `UPDATE waggle_events SET routine = false`, "waggle_events", `routine AND at < $1`, before)
}

// repeat applies a statement to the rows r that match, a few at a time, until none is left.
func (s *Store) repeat(ctx context.Context, statement, table, where string, args ...any) error {
	form := `%s WHERE rowid IN (SELECT rowid FROM %s r WHERE %s LIMIT %d)`
	if s.postgres {
		form = `%s WHERE ctid = ANY (ARRAY(SELECT ctid FROM %s r WHERE %s LIMIT %d))`
	}
	query := fmt.Sprintf(form, statement, table, where, pruneRows)
	for changed := int64(pruneRows); changed == pruneRows; {
		err := s.change(ctx, func(tx *sql.Tx) error {
			result, err := tx.ExecContext(ctx, query, args...)
			if err == nil {
				changed, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

package sqlcore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/rowhaul/haul"
)

// minSearchRows is where a search by halves takes more statements than a dialect's search.
const minSearchRows = 16

// BadRowFinder is a [Loader] that can find many bad rows at once.
type BadRowFinder interface {
	// FindBadRows returns some of the bad rows, in order, of those that Load refused with cause. What it
	// changes is undone. With none, or an error that the server gave, they are searched for by halves.
	FindBadRows(ctx context.Context, conn *sql.Conn, rows Rows, cause error) ([]Rejection, error)
}

// findBadRows rejects the bad rows that the loader can name, and returns the others.
func (s *sink) findBadRows(rows Rows, cause error) (Rows, error) {
	finder, ok := s.Loader.(BadRowFinder)
	if !ok || rows.Len() < minSearchRows {
		return rows, nil
	}
	if err := Exec(s.ctx, s.conn, s.savepoints.Set); err != nil {
		return rows, err
	}
	bad, err := finder.FindBadRows(s.ctx, s.conn, rows, cause)
	if dialect := s.server.dialect; err != nil && (!dialect.Answered(err) || errors.Is(dialect.Classify(err), haul.ErrRetryable)) {
		return rows, err
	} else if err != nil {
		bad = nil
	}
	if err := s.undo(); err != nil || len(bad) == 0 {
		return rows, err
	}
	if err := s.reject(rows, bad); err != nil {
		return rows, err
	}
	var rest []int
	for i := range rows.Len() {
		if len(bad) > 0 && bad[0].Row == i {
			bad = bad[1:]
		} else {
			rest = append(rest, i)
		}
	}
	return rows.Pick(rest), nil
}

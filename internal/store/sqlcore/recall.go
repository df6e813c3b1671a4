package sqlcore

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"time"
)

// recallFor spans the steps that plan one stream.
const recallFor = time.Second

// changesTables matches our own statements that may alter what a catalogue says.
var changesTables = regexp.MustCompile(`(?i)(?:^|;)\s*(?:create|alter|drop|rename|comment)\b`)

// description is the last that a server has given.
type description struct {
	name    string
	table   Table
	at      time.Time
	changes int64
}

// recall is describe for a table that has mostly just been described. The job's own changes are never missed.
func (s *server) recall(ctx context.Context, conn *sql.Conn, name string) (table Table, err error) {
	changes := s.job.changes.Load()
	if last := s.described.Load(); last != nil && last.name == name && last.changes == changes && time.Since(last.at) < recallFor {
		return last.table.clone(), nil
	}
	if table, err = s.describe(ctx, conn, name); err == nil {
		s.described.Store(&description{name, table.clone(), time.Now(), changes})
	}
	return table, err
}

func (t Table) clone() Table {
	t.Columns, t.Indexes = slices.Clone(t.Columns), slices.Clone(t.Indexes)
	return t
}

type onlyColumnsKey struct{}

// OnlyColumns tells [Dialect.Describe] that only the columns' Name, Type and Hidden are wanted.
func OnlyColumns(ctx context.Context) bool { return ctx.Value(onlyColumnsKey{}) != nil }

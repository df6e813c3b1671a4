package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
)

// Mirrors implements [connector.Mirrorer].
func (s *stager) Mirrors() bool { return s.asked.Mode == Mirror }

// Delete notes the keys in a second stage. It takes them from the table, so that they are spelt as it has them.
func (s *stager) Delete(ctx context.Context, load haul.Load, shard int, keys []haul.Record) error {
	chosen, err := readToken(load)
	if err != nil {
		return err
	}
	layouts, err := s.layouts(ctx, load)
	if err != nil {
		return err
	}
	if chosen.Way != mirroring || len(layouts) != len(chosen.Stages) {
		return errors.New("the load has no key to delete by")
	}
	shard = min(shard, len(layouts)-1)
	l, gone := layouts[shard], chosen.Stages[shard].of(goneSuffix)
	reading := s.dialect.Reading() // its session is the one in which literals mean what was read
	view := *l.server
	view.dialect = reading
	list := Join(l.key, ", ", func(at int) string { return l.selected[at] })
	s.goneMu.Lock()
	defer s.goneMu.Unlock()
	err = retrySearch(ctx, reading, func() error {
		return view.with(ctx, func(conn *sql.Conn) error {
			statements := []string{s.dialect.SQL().CreateTable + gone + " (" + s.declareKey(conn, l) + ")"}
			for part := range slices.Chunk(keys, l.searchSize(keys)) {
				condition := l.condition(reading, part)
				statements = append(statements, "DELETE FROM "+gone+" WHERE "+condition,
					fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s WHERE %s", gone, list, l.table.SQL, condition))
			}
			return s.transact(ctx, conn, statements...)
		})
	})
	if err != nil {
		return fmt.Errorf("note the rows to delete from %s: %w", l.Table, err)
	}
	return nil
}

// declareKey spells the columns of a table for the layout's keys.
func (s *stager) declareKey(conn *sql.Conn, l *layout) string {
	var lines, names []string
	for _, at := range l.key {
		column, _ := l.table.Column(l.selected[at])
		line := l.selected[at] + " " + column.Type
		if column.Collation != "" && s.stages.SwitchSQL(conn).Joins {
			line += " COLLATE " + s.dialect.Quote(column.Collation)
		}
		lines, names = append(lines, line+" NOT NULL"), append(names, column.Name)
	}
	if !slices.ContainsFunc(l.table.Indexes, func(i Index) bool { return i.Prefix && slices.Equal(i.Columns, names) }) {
		lines = append(lines, "PRIMARY KEY ("+Join(names, ", ", s.dialect.Quote)+")")
	}
	return strings.Join(lines, ", ")
}

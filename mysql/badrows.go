package mysql

import (
	"context"
	"database/sql"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.BadRowFinder = (*loader)(nil)

// Most warnings do not say which row they are about. So each row begins with a cast that draws a warning of its own.
const (
	rowMark    = "haul row"
	setRowMark = "SET @haul_mark = '" + rowMark + "'"
	markedRow  = "(IF(CAST(@haul_mark AS SIGNED), NULL, "
)

// searchRows bounds a statement, as MySQL takes longer over each warning the more it has.
const searchRows = 1000

// FindBadRows tries the rows with INSERT IGNORE.
func (l *loader) FindBadRows(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows, _ error) ([]sqlcore.Rejection, error) {
	if l.strict || l.mode > Ignore && l.key == nil {
		return nil, nil
	}
	if err := sqlcore.Exec(ctx, conn, setRowMark); err != nil {
		return nil, err
	}
	s := search{loader: l.inserter(Ignore), task: l.quietTask()}
	s.infile = false
	for at := 0; at < rows.Len(); {
		tried, err := s.try(ctx, conn, rows, at)
		if tried == 0 || err != nil {
			return nil, err
		}
		at += tried
	}
	switch {
	case len(s.faulty) > 0 && l.mode <= Ignore:
		return s.faulty, nil // they were stored after a fashion, and so may have taken the keys of good rows
	case len(s.faulty) > 0:
		return nil, nil
	case l.key != nil:
		return l.colliding(ctx, conn, rows, s.duplicates)
	case l.mode == Insert:
		return s.duplicates, nil
	}
	return nil, nil
}

type search struct {
	*loader
	task               *haul.Task
	duplicates, faulty []sqlcore.Rejection
}

// try takes as many rows from the one at first on as the server can list warnings for. It takes none if those make no sense.
func (s *search) try(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows, first int) (tried int, err error) {
	var values []byte
	for ; first+tried < rows.Len() && tried < min(s.warningLimit/4, searchRows); tried++ {
		longer, err := s.appendRow(values, rows.Record(first+tried))
		if err != nil || len(longer) > s.maxInsert {
			break
		}
		values = longer
	}
	if tried == 0 {
		return 0, nil
	}
	if _, err := affectedBy(ctx, conn, s.insertHead+string(values[:len(values)-1])); err != nil {
		return 0, err
	}
	row, sound := first-1, true
	listed, err := s.eachWarning(ctx, conn, func(warning *gomysql.MySQLError) bool {
		found := &s.faulty
		switch {
		case warning.Number == errTruncatedValue && strings.Contains(warning.Message, "INTEGER") && strings.HasSuffix(warning.Message, " '"+rowMark+"'"):
			row++
			return true
		case warning.Number == errDuplicate:
			found = &s.duplicates
		}
		again := len(*found) > 0 && (*found)[len(*found)-1].Row == row
		sound = row >= first && (!again || warning.Number != errDuplicate)
		if sound && !again {
			*found = append(*found, sqlcore.Rejection{Row: row, Reason: s.badRow(warning)})
		}
		return sound
	})
	if !sound || row != first+tried-1 || listed >= s.warningLimit {
		return 0, err
	}
	return tried, err
}

func (s *search) appendRow(dst []byte, record haul.Record) (_ []byte, err error) {
	dst = append(dst, markedRow...)
	for i := range s.fields {
		f := &s.fields[i]
		if dst, err = s.appendValue(dst, f, record[f.Position], s.task); err != nil {
			return nil, err
		}
		if i == 0 {
			dst = append(dst, ')')
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], "),"...), nil
}

// inserter returns a loader of the same encoding in another mode.
func (l *loader) inserter(mode Mode) *loader {
	other := *l
	other.mode = mode
	other.spellInsert()
	return &other
}

// quietTask is for spelling values a second time, as the split's own task had them spelt.
func (l *loader) quietTask() *haul.Task {
	task := table.QuietTask(l.env)
	task.Schema = make(haul.Schema, l.fields[len(l.fields)-1].Position+1)
	for _, f := range l.fields {
		task.Schema[f.Position] = f.Source
	}
	return task
}

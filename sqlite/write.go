package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/retry"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

type writeDialect struct {
	dialect
	mode        Mode
	emptyAsNull bool
	zone        *time.Location
	notation    *haul.Notation
	round       bool
}

// loader runs one prepared statement for each row. SQLite undoes a statement that fails, and no more.
type loader struct {
	writeDialect
	fields []field
	insert string
	// replace is set if insert only stands in for it.
	replace string
	// view means that a trigger stores the rows, which SQLite does not count.
	view bool
	// key is nil unless the mode could merge rows that the source keeps apart.
	key *ownKey
}

type field struct {
	sqlcore.Field
	kind haul.Kind
}

func (d writeDialect) Bind(ctx context.Context, conn *sql.Conn, table sqlcore.Table, columns []sqlcore.Field) (sqlcore.Loader, error) {
	l := &loader{writeDialect: d, view: table.View}
	for _, column := range columns {
		l.fields = append(l.fields, field{column, columnOf(column.Name, column.Type).Kind})
	}
	var err error
	if l.key, err = d.learnKey(ctx, conn, table, columns); err != nil {
		return nil, err
	}
	l.spellInsert(table)
	statement, err := conn.PrepareContext(ctx, l.insert)
	if err != nil {
		return nil, err
	}
	return l, errors.Join(statement.Close(), l.tryWriting(ctx, conn, table))
}

func (l *loader) spellInsert(table sqlcore.Table) {
	into := " INTO " + table.SQL + " (" + sqlcore.Join(l.fields, ", ", func(f field) string { return quote(f.Name) }) +
		") VALUES (?" + strings.Repeat(", ?", len(l.fields)-1) + ")"
	conflict := " ON CONFLICT"
	if l.key.contested() {
		conflict += " (" + sqlcore.Join(l.key.Columns, ", ", quote) + ")"
	}
	var sets []string
	for _, c := range table.Columns {
		switch at := slices.IndexFunc(l.fields, func(f field) bool { return f.Name == c.Name }); {
		case at >= 0 && c.Serial: // for NULL, excluded has a new number
			sets = append(sets, fmt.Sprintf("%s = IFNULL(?%d, %[1]s)", quote(c.Name), at+1))
		case at >= 0, l.mode == Replace && !c.Serial && !c.Generated:
			sets = append(sets, quote(c.Name)+" = excluded."+quote(c.Name))
		}
	}
	// ABORT overrides a table's own ON CONFLICT clause, which could skip rows or end the transaction.
	l.insert = "INSERT OR ABORT" + into
	update := l.insert + conflict + " DO UPDATE SET " + strings.Join(sets, ", ")
	switch {
	case l.mode == Ignore:
		l.insert += conflict + " DO NOTHING"
	case l.mode == Update:
		l.insert = update
	case l.mode == Replace && l.key.contested():
		l.insert, l.replace = update, "INSERT OR REPLACE"+into
	case l.mode == Replace:
		l.insert = "INSERT OR REPLACE" + into
	}
}

func (l *loader) Holds(i int) haul.Column { return columnOf(l.fields[i].Name, l.fields[i].Type) }

// tryWriting shows that a file is read-only, by a statement that has no rows and is not committed.
func (l *loader) tryWriting(ctx context.Context, conn *sql.Conn, table sqlcore.Table) error {
	restore, err := stopWaiting(context.WithoutCancel(ctx), conn)
	if err != nil {
		return err
	}
	err = sqlcore.Exec(ctx, conn, "BEGIN", "INSERT INTO "+table.SQL+" ("+quote(l.fields[0].Name)+") SELECT NULL WHERE 0")
	if resultCode(err) == sqlite3.SQLITE_BUSY {
		err = nil // its turn will come
	}
	return errors.Join(err, restore())
}

// Append has nothing to encode, as values are bound.
func (l *loader) Append(dst []byte, record haul.Record, task *haul.Task) ([]byte, error) {
	for i := range l.fields {
		if f := &l.fields[i]; l.emptyNumber(f, record[f.Position]) {
			task.Note(table.NoteEmpty, 1)
		}
	}
	l.noteRounding(record, task)
	return dst, nil
}

// Begin waits for its turn for as long as ctx lets it, since the job's other streams may write to the same file.
func (writeDialect) Begin(ctx context.Context, conn *sql.Conn) (err error) {
	restore, err := stopWaiting(context.WithoutCancel(ctx), conn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, restore()) }()
	busy := func(err error) bool { return resultCode(err) == sqlite3.SQLITE_BUSY }
	err = retry.Policy{First: 20 * time.Millisecond}.Do(ctx, busy, func() error { return sqlcore.Exec(ctx, conn, "BEGIN IMMEDIATE") })
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("wait for the database's lock: %w", err)
	}
	return err
}

// stopWaiting turns off SQLite's own wait for a lock, which heeds no context.
func stopWaiting(ctx context.Context, conn *sql.Conn) (restore func() error, _ error) {
	var wait int
	if err := conn.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&wait); err != nil {
		return nil, err
	}
	restore = func() error { return sqlcore.Exec(ctx, conn, fmt.Sprint("PRAGMA busy_timeout = ", wait)) }
	return restore, sqlcore.Exec(ctx, conn, "PRAGMA busy_timeout = 0")
}

func (writeDialect) Commit(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.Exec(ctx, conn, "COMMIT")
}

func (writeDialect) Rollback(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.Exec(ctx, conn, "ROLLBACK")
}

func (l *loader) Load(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (outcome sqlcore.Outcome, err error) {
	// While a reader has the file, perhaps our own, a full cache cannot be written out. It should
	// then grow, and not wait each time.
	restore, err := stopWaiting(context.WithoutCancel(ctx), conn)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, restore()) }()

	if l.replace != "" {
		return l.replaceApart(ctx, conn, rows)
	}
	return l.store(ctx, conn, l.insert, rows)
}

func (l *loader) store(ctx context.Context, conn *sql.Conn, insert string, rows sqlcore.Rows) (outcome sqlcore.Outcome, err error) {
	// A watch on the context for each row would cost more than the row.
	unwatched := context.WithoutCancel(ctx)
	statement, err := conn.PrepareContext(unwatched, insert)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, statement.Close()) }()
	arguments := make([]any, len(l.fields))
	for i := 0; i < rows.Len() && ctx.Err() == nil; i++ {
		if bad := l.bind(arguments, rows.Record(i)); bad != nil {
			outcome.Rejected = append(outcome.Rejected, sqlcore.Rejection{Row: i, Reason: bad})
			continue
		}
		if l.key != nil && l.key.Loose {
			if clashes, err := l.key.finds(unwatched, conn, l.key.clashes, arguments); err != nil {
				return outcome, err
			} else if clashes {
				outcome.Rejected = append(outcome.Rejected, sqlcore.Rejection{Row: i, Reason: l.key.Collision()})
				continue
			}
		}
		result, err := statement.ExecContext(unwatched, arguments...)
		switch code := resultCode(err); {
		case raised(err) && sqlcore.Exec(unwatched, conn, "BEGIN") == nil:
			return outcome, fmt.Errorf("a trigger has rolled the transaction back, with the rows before this one: %w", err)
		case code == sqlite3.SQLITE_CONSTRAINT || code == sqlite3.SQLITE_MISMATCH || code == sqlite3.SQLITE_TOOBIG:
			outcome.Rejected = append(outcome.Rejected, sqlcore.Rejection{Row: i, Reason: l.reason(err)})
		case err != nil:
			return outcome, err
		case !l.view: // in any mode, a trigger may keep a row out
			stored, err := result.RowsAffected()
			if err != nil {
				return outcome, err
			}
			outcome.Ignored += 1 - stored
		}
	}
	return outcome, ctx.Err()
}

func raised(err error) bool {
	if err == nil {
		return false
	}
	answer, ok := errors.AsType[*sqlite.Error](err)
	return ok && answer.Code() == sqlite3.SQLITE_CONSTRAINT_TRIGGER
}

var constraintPattern = regexp.MustCompile(`(?:UNIQUE|NOT NULL) constraint failed: [^.,]+\.([^,]+) \(\d+\)$`)

func columnIn(err error) string {
	if match := constraintPattern.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return ""
}

func (l *loader) bind(arguments []any, record haul.Record) (err error) {
	for i := range l.fields {
		f := &l.fields[i]
		if arguments[i], err = l.argument(f, record[f.Position]); err != nil {
			return haul.BadRow(f.Name, err)
		}
	}
	return nil
}

func (l *loader) emptyNumber(f *field, v haul.Value) bool {
	return table.NullInNumbers.If(l.emptyAsNull).IsNull(v, f.kind) && f.kind != haul.KindNull && !f.takesAnything()
}

func (l *loader) argument(f *field, v haul.Value) (any, error) {
	if v.IsNull() || l.emptyNumber(f, v) {
		if f.NotNull && !f.Serial {
			return nil, errors.New("it cannot be NULL") // REPLACE would store the default
		}
		return nil, nil
	}
	v, err := l.fit(f, v, &table.Rounding{Allowed: l.round})
	if err != nil {
		return nil, err
	}
	numeric := f.numeric()
	switch v.Kind() {
	case haul.KindLong, haul.KindBool:
		return v.Long()
	case haul.KindDouble:
		x, err := v.Double()
		if math.IsNaN(x) {
			return nil, errors.New("SQLite would store NaN as NULL")
		}
		return x, err
	case haul.KindBytes:
		return append([]byte{}, v.Raw()...), nil
	case haul.KindDecimal:
		if numeric {
			return exactNumber(v)
		}
	case haul.KindString:
		if !numeric {
			break
		}
		if number, err := haul.Decimal(strings.TrimSpace(v.String())); err == nil {
			if x, err := exactNumber(number); err != nil || haul.Row(x)[0].String() != v.String() {
				return nil, fmt.Errorf("a column of type %s would turn %.64q into a number: declare it as TEXT", f.Type, v)
			}
		}
	}
	return v.String(), nil
}

func exactNumber(v haul.Value) (any, error) {
	if n, err := v.Long(); err == nil {
		return n, nil
	}
	x, err := v.Double()
	if back, _ := haul.Double(x).Convert(haul.KindDecimal, nil); err != nil || !back.Equal(v) { // back is NULL after an error
		return nil, fmt.Errorf("%.64s has more digits than SQLite keeps in a number: declare the column as TEXT", v)
	}
	return x, nil
}

package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

const (
	// maxWarnings is the most that the server can list, and is above [sqlcore.MaxChunkRows].
	maxWarnings = 65535
	// minWarnings is room for what one good row can be warned of.
	minWarnings = 64
)

func (l *loader) Load(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (sqlcore.Outcome, error) {
	switch {
	case l.key == nil:
		return l.load(ctx, conn, rows)
	case l.mode == Update && l.table.Transactional && !l.key.Loose && !l.strict:
		return l.updateApart(ctx, conn, rows)
	}
	return l.loadApart(ctx, conn, rows)
}

func (l *loader) load(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (outcome sqlcore.Outcome, err error) {
	if rows.Len() == 0 {
		return outcome, nil
	}
	if numbered, unnumbered := l.byNumber(rows); len(unnumbered) > 0 {
		return l.loadByNumber(ctx, conn, rows, numbered, unnumbered)
	}
	if !l.table.Transactional {
		return l.loadForGood(ctx, conn, rows)
	}
	var affected int64
	switch {
	case l.hasDecimals(rows):
		l = new(*l)
		l.infile = false
		affected, err = l.insertAnew(ctx, conn, rows)
	case l.infile:
		affected, err = l.loadData(ctx, conn, rows.Encoded())
	case len(rows.Encoded()) > l.maxInsert:
		return outcome, haul.BadRow("", errTooLarge) // so that the halves are tried
	default:
		affected, err = l.insert(ctx, conn, rows)
	}
	switch {
	case rowsFault(err) && l.infile:
		return outcome, &sqlcore.Fallback{Cause: l.badRow(err), Loader: l.careful} // the driver has closed the connection
	case l.mode == Ignore && errorNumber(err) == errDuplicate && rows.Len() == 1:
		return sqlcore.Outcome{Ignored: 1}, nil
	case rowsFault(err):
		return outcome, l.badRow(err)
	case err != nil:
		return outcome, err
	}

	// LOAD DATA LOCAL and IGNORE turn errors into warnings, whatever the sql_mode.
	duplicates, other, err := l.warnings(ctx, conn)
	missing := int64(rows.Len()) - affected
	switch {
	case err != nil:
		return outcome, err
	case other != nil:
		return outcome, l.badRow(other)
	case l.mode == Ignore && (l.skips || missing == int64(len(duplicates))):
		outcome.Ignored = missing
	case l.mode == Insert && affected == 0 && len(duplicates) == rows.Len():
		// A job that is run twice would otherwise search for every row.
		for i, duplicate := range duplicates {
			outcome.Rejected = append(outcome.Rejected, sqlcore.Rejection{Row: i, Reason: haul.BadRow("", duplicate)})
		}
	case len(duplicates) > 0:
		return outcome, haul.BadRow("", duplicates[0])
	case l.mode == Replace && missing > 0, l.mode <= Ignore && missing != 0:
		return outcome, fmt.Errorf("the server was sent %d rows and stored %d, without saying why", rows.Len(), affected)
	}
	return outcome, nil
}

func (l *loader) loadData(ctx context.Context, conn *sql.Conn, data []byte) (int64, error) {
	// The registry is the whole process's, and any server may ask for a name in it.
	name := rand.Text()
	gomysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(data) })
	defer gomysql.DeregisterReaderHandler(name)

	var targets, assignments []string
	for i, f := range l.fields {
		if !f.hex() {
			targets = append(targets, quote(f.Name))
			continue
		}
		targets = append(targets, fmt.Sprint("@haul", i))
		assignments = append(assignments, fmt.Sprintf("%s = UNHEX(@haul%d)", quote(f.Name), i))
	}
	for i, f := range l.encodedText {
		targets = append(targets, fmt.Sprint("@haul_bytes", i))
		assignments = append(assignments, fmt.Sprintf("%s = IF(@haul_bytes%d IS NULL, %[1]s, UNHEX(@haul_bytes%[2]d))", quote(f.Name), i))
	}
	// With a SET, MariaDB would take an id of 0 for none, unless that is set too.
	if at := slices.IndexFunc(l.fields, func(f field) bool { return f.Serial }); at >= 0 && len(assignments) > 0 {
		targets[at], assignments = "@haul_number", append(assignments, quote(l.fields[at].Name)+" = @haul_number")
	}
	statement := "LOAD DATA LOCAL INFILE 'Reader::" + name + "'"
	if l.mode == Replace {
		statement += " REPLACE"
	}
	statement += " INTO TABLE " + l.table.SQL + " CHARACTER SET utf8mb4 (" + strings.Join(targets, ", ") + ")"
	if len(assignments) > 0 {
		statement += " SET " + strings.Join(assignments, ", ")
	}
	return affectedBy(ctx, conn, statement)
}

func (l *loader) insert(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (int64, error) {
	values := bytes.TrimSuffix(rows.Encoded(), []byte(","))
	statement := l.insertHead + string(values) + l.insertTail
	if !l.prepares || l.mode != Update {
		return affectedBy(ctx, conn, statement)
	}
	prepared, err := conn.PrepareContext(ctx, statement)
	if err != nil {
		return 0, err
	}
	defer func() { _ = prepared.Close() }() // the next statement finds a broken connection
	result, err := prepared.ExecContext(ctx)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func affectedBy(ctx context.Context, conn *sql.Conn, statement string) (int64, error) {
	result, err := conn.ExecContext(ctx, statement)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// warnings returns the last statement's complaints about duplicate keys, and its first about any other value.
func (l *loader) warnings(ctx context.Context, conn *sql.Conn) (duplicates []error, other, err error) {
	listed, err := l.eachWarning(ctx, conn, func(warning *gomysql.MySQLError) bool {
		if warning.Number != errDuplicate {
			other = warning
			return false
		}
		duplicates = append(duplicates, warning)
		return true
	})
	if listed >= l.warningLimit && other == nil {
		other = errors.New("the server has more warnings than it can list")
	}
	return duplicates, other, err
}

// eachWarning hands on the last statement's warnings about rows, while more are wanted. It counts all that it has seen.
func (l *loader) eachWarning(ctx context.Context, conn *sql.Conn, more func(*gomysql.MySQLError) bool) (listed int, _ error) {
	rows, err := conn.QueryContext(ctx, "SHOW WARNINGS")
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for wanted := true; wanted && rows.Next(); listed++ {
		var level sql.RawBytes
		warning := new(gomysql.MySQLError)
		if err := rows.Scan(&level, &warning.Number, &warning.Message); err != nil {
			return listed, err
		}
		switch warning.Number {
		case errDeprecated, errDeprecatedForGood, errUnsafeForBinlog, errNoDefault, errSolidified:
			// These are about the statement, which the server took when it had no rows.
		default:
			wanted = string(level) == "Note" && l.isOfGenerated(warning) || more(warning)
		}
	}
	return listed, rows.Err()
}

// isOfGenerated reports whether a note is about a value that the server has computed, and rounds as the table says.
func (l *loader) isOfGenerated(note *gomysql.MySQLError) bool {
	match := columnInMessage.FindStringSubmatch(note.Message)
	return match != nil && slices.ContainsFunc(l.table.Columns, func(c sqlcore.Column) bool { return c.Generated && c.Name == match[1]+match[2] })
}

// loadForGood writes to a table that cannot undo. A statement stops at its first bad row, and in the
// engines that then keep the rows before it, a counter tells which that was. Others get one row at a time.
func (l *loader) loadForGood(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (outcome sqlcore.Outcome, _ error) {
	most := 1
	if l.countsRows() {
		most = rows.Len()
	}
	for at, size := 0, most; at < rows.Len(); {
		part := rows.Slice(at, min(at+size, rows.Len()))
		if part.Len() > 1 && len(part.Encoded()) > l.maxInsert {
			size = part.Len() / 2
			continue
		}
		stored, refusal, err := l.insertUntilBad(ctx, conn, part)
		if err != nil {
			return outcome, err
		}
		at, size = at+stored, min(max(2*stored, 1), most)
		switch {
		case refusal == nil:
			continue
		case l.mode == Ignore && errorNumber(refusal) == errDuplicate:
			outcome.Ignored++
		default:
			outcome.Rejected = append(outcome.Rejected, sqlcore.Rejection{Row: at, Reason: l.badRow(refusal)})
		}
		at++
	}
	return outcome, nil
}

func (l *loader) countsRows() bool {
	return l.table.Engine == "MyISAM" || l.table.Engine == "Aria" || l.table.Engine == "MEMORY"
}

func (l *loader) insertUntilBad(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (stored int, refusal, err error) {
	if l.countsRows() {
		if err := sqlcore.Exec(ctx, conn, "SET @haul_row = 0"); err != nil {
			return 0, nil, err
		}
	}
	_, refusal = l.insert(ctx, conn, rows)
	switch {
	case refusal == nil:
		_, other, err := l.warnings(ctx, conn)
		if other != nil {
			err = fmt.Errorf("the server changed a value, in a table that cannot undo it: %w", other)
		}
		return rows.Len(), nil, err
	case !rowsFault(refusal):
		return 0, nil, refusal
	case rows.Len() == 1:
		return 0, refusal, nil
	}
	var reached int
	if err := conn.QueryRowContext(ctx, "SELECT @haul_row").Scan(&reached); err != nil {
		return 0, nil, err
	}
	if reached < 1 || reached > rows.Len() {
		return 0, nil, fmt.Errorf("cannot tell which rows were stored: %w", refusal)
	}
	return reached - 1, refusal, nil
}

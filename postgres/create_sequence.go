package postgres

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// maxDraws bounds the numbers that are drawn one by one, by a login that may use a sequence and not set it.
const maxDraws = 20_000_000

const (
	sequenceQuery = `SELECT seqrelid::regclass::text, seqincrement, seqmin, seqmax,
		has_sequence_privilege(seqrelid, 'SELECT'), has_sequence_privilege(seqrelid, 'UPDATE') FROM pg_sequence WHERE seqrelid = %s`
	// Before version 10, a sequence has its own settings.
	oldSequenceQuery = `SELECT tableoid::regclass::text, increment_by, min_value, max_value, true, has_sequence_privilege(tableoid, 'UPDATE') FROM %s`
)

// sequence is what numbers a column's rows.
type sequence struct {
	name               string
	step, min, max     int64
	readable, settable bool
}

func findSequence(ctx context.Context, conn *sql.Conn, oid string) (s sequence, found bool, _ error) {
	var name sql.NullString
	if err := conn.QueryRowContext(ctx, "SELECT ("+oid+")::text").Scan(&name); err != nil || !name.Valid {
		return s, false, err
	}
	query := fmt.Sprintf(sequenceQuery, oid)
	if before(conn, "10") {
		query = fmt.Sprintf(oldSequenceQuery, name.String)
	}
	return s, true, conn.QueryRowContext(ctx, query).Scan(&s.name, &s.step, &s.min, &s.max, &s.readable, &s.settable)
}

// Advance goes by the numbers that the sequence could give. It draws one before it sets any, so as not to undo the application's own draws.
func (d writeDialect) Advance(ctx context.Context, conn *sql.Conn, table sqlcore.Table, c sqlcore.Column) (string, error) {
	if t, _, err := d.findType(ctx, conn, c.Type); err != nil || t.kind() != haul.KindLong && t.kind() != haul.KindDecimal {
		return "", err
	}
	statement := fmt.Sprintf("SELECT setval(%s, (SELECT max(%s) FROM %s)::bigint)", c.Sequence, quote(c.Name), table.SQL)
	s, found, err := findSequence(ctx, conn, c.Sequence)
	if !found || err != nil {
		return statement, err
	}
	last, further, sign := "max", "GREATEST", int64(1)
	if s.step < 0 {
		last, further, sign = "min", "LEAST", -1
	}
	var top sql.NullInt64
	err = conn.QueryRowContext(ctx, fmt.Sprintf("SELECT %s(%s)::bigint FROM %s WHERE %[2]s BETWEEN %[4]d AND %d", last, quote(c.Name), table.SQL, s.min, s.max)).Scan(&top)
	if err != nil || !top.Valid {
		return statement, err
	}
	name, at, drawn := literal(s.name), int64(0), true
	set := func(goal int64) string {
		return fmt.Sprintf("SELECT setval(%s, %s(%d, nextval(%[1]s)))", name, further, goal)
	}
	if s.readable {
		err = conn.QueryRowContext(ctx, "SELECT last_value, is_called FROM "+s.name).Scan(&at, &drawn)
	} else if err = conn.QueryRowContext(ctx, "SELECT nextval("+name+")").Scan(&at); errorCode(err) == errSequenceExhausted {
		return "", nil
	}
	if err != nil || at*sign > top.Int64*sign {
		return set(top.Int64), err
	}
	// A sequence that counts in steps, as on one of several servers, keeps to its own numbers.
	draws := (top.Int64 - at) / s.step
	if statement = set(at + draws*s.step); !drawn {
		draws++
	}
	switch {
	case draws == 0:
		return "", nil
	case !s.settable && draws <= maxDraws:
		return statement, sqlcore.Exec(ctx, conn, fmt.Sprintf("SELECT count(nextval(%s)) FROM generate_series(1, %d)", name, draws))
	}
	return statement, sqlcore.Exec(ctx, conn, statement)
}

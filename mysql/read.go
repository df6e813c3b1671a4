package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
)

type readDialect struct {
	dialect
	zeroDateAsNull, keepZeroDates bool
	// zones, if given, lets a TIMESTAMP that is read by a wall clock keep its moment.
	zones *zones
	// clock shows each TIMESTAMP. Nil is the session's.
	clock *time.Location
	met   *met
}

// met says what kinds of server a reader has connected to, for the methods that are given no connection.
type met struct{ doris, before8 atomic.Bool }

func (d readDialect) SetUp(ctx context.Context, conn *sql.Conn) error {
	// By default the server hangs up on a client that pauses for a minute, as we do for a slow target.
	settings := "net_write_timeout = 28800"
	if !d.wallClock {
		settings += ", time_zone = '+00:00'"
	}
	if err := errors.Join(conn.Raw(keepDatesAsText), d.setUp(ctx, conn, settings)); err != nil {
		return err
	}
	switch s := d.servers.of(conn); {
	case s.Kin == sqlcore.Doris:
		d.met.doris.Store(true)
		return nil
	case s.Before("8"):
		d.met.before8.Store(true)
	}
	// After the user's statements, since the report's word on snapshots rests on it.
	if err := sqlcore.Exec(ctx, conn, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
		return err
	}
	if d.wallClock || len(d.session) == 0 {
		return nil
	}
	var zone string
	if err := conn.QueryRowContext(ctx, "SELECT @@time_zone").Scan(&zone); err != nil || zone == "+00:00" {
		return err
	}
	return fmt.Errorf("the session sets the time zone %s, which needs WallClock", zone)
}

func (d readDialect) Describe(ctx context.Context, conn *sql.Conn, name string) (sqlcore.Table, error) {
	table, err := d.dialect.Describe(ctx, conn, name)
	switch kin := d.kin(conn); {
	case err != nil || table.Engine == "" || sqlcore.OnlyColumns(ctx):
	case kin == sqlcore.TrueMySQL:
		table.Rows, err = estimateRows(ctx, conn, table.SQL)
	default:
		err = findScattered(ctx, conn, table, kin)
	}
	return table, err
}

func (d readDialect) Length(declared sqlcore.Column) int64 {
	if declared.Store == dorisStore {
		return 0
	}
	return parseType(declared.Type).column(declared.Name, d.wallClock).Length
}

func (d readDialect) Literal(v haul.Value) string {
	if t, err := v.Time(); err == nil && v.Kind() == haul.KindInstant && d.wallClock {
		return fmt.Sprintf("FROM_UNIXTIME(%d.%06d)", t.Unix(), t.Nanosecond()/1000)
	}
	if (v.Kind() == haul.KindString || v.Kind() == haul.KindBytes) && d.met.doris.Load() {
		return dorisLiteral(v)
	}
	switch v.Kind() {
	case haul.KindString:
		return textLiteral(v.String())
	case haul.KindBytes:
		return fmt.Sprintf("_binary X'%x'", v.Raw())
	case haul.KindDate, haul.KindTime, haul.KindDateTime, haul.KindInstant:
		return "'" + v.In(nil).String() + "'"
	}
	return v.String()
}

var errEnough = errors.New("the rows are not wanted")

func (d readDialect) Schema(ctx context.Context, conn *sql.Conn, query string) (schema haul.Schema, _ error) {
	// Unlike a query around it, this keeps names and types as they are. Nothing that it does is committed.
	begin := "BEGIN"
	if d.kin(conn) == sqlcore.Doris {
		begin = "" // its transactions take no SELECT
	}
	if err := sqlcore.Exec(ctx, conn, "SET sql_select_limit = 0", begin); err != nil {
		return nil, err
	}
	err := withRows(ctx, conn, query, false, func(rows driver.Rows) error {
		decoders, err := d.decoders(rows)
		_, shown := findPins(decoders)
		for _, decoder := range decoders[:shown] {
			schema = append(schema, decoder.Column)
		}
		if err != nil || errors.Is(rows.Next(make([]driver.Value, len(rows.Columns()))), io.EOF) {
			return err
		}
		return errEnough // a query with a LIMIT of its own still has rows
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return schema, nil
}

func (d readDialect) Scan(ctx context.Context, conn *sql.Conn, query string, schema haul.Schema, out haul.Emitter) error {
	// As text, the server rounds a FLOAT to six digits.
	binary := !d.servers.of(conn).exactText && slices.ContainsFunc(schema, func(c haul.Column) bool { return c.Kind == haul.KindDouble })
	var zone *sessionZone
	if slices.ContainsFunc(schema, func(c haul.Column) bool { return c.Zoned }) {
		var err error
		if zone, err = d.zones.of(ctx, conn); err != nil {
			return err
		}
	}
	opaque := slices.ContainsFunc(schema, d.MayHideNumber) && statements.MySQL.Query(query).Opaque
	if opaque {
		// It takes no pins. Through a temporary table, MySQL sends a computed BIT as a number.
		if err := sqlcore.Exec(ctx, conn, "SET sql_buffer_result = VERSION() NOT LIKE '%MariaDB%'"); err != nil {
			return err
		}
	}
	var lone []shownDecimal
	err := withRows(ctx, conn, query, binary, func(rows driver.Rows) error {
		decoders, err := d.decoders(rows)
		if err != nil {
			return err
		}
		pins, shown := findPins(decoders)
		if err := sqlcore.SameColumns(schema, rows.Columns()[:shown]); err != nil {
			return err
		}
		var stamped, texts, numbers []pinned
		for i, c := range schema {
			decoder := &decoders[i]
			decoder.Native.Verbatim = c.Native.Verbatim
			switch {
			case zone != nil && decoder.Zoned:
				stamped = append(stamped, pinned{i, pins[i]})
			case lossyText(c):
				texts = append(texts, pinned{i, pins[i]})
			case pins[i] > 0 && slices.Contains([]haul.Kind{haul.KindLong, haul.KindDecimal}, c.Kind):
				numbers, decoder.width, decoder.overruled = append(numbers, pinned{i, pins[i]}), 0, true
			case (isBit(c) || c.Kind == haul.KindBool) && decoder.Kind != c.Kind: // its type goes by the plan
				numbers = append(numbers, pinned{i, i})
			}
			decoder.anyForm = opaque || decoder.width == 1 || c.Native.Type != "" && !isBit(c)
		}
		next, record := d.rowScanner(rows, decoders, out), make(haul.Record, len(decoders))
		for first := true; ; first = false {
			bad, failure := next(record)
			if opaque && failure == nil {
				lone = nil
				if first && bad == nil {
					lone = shownDecimals(decoders, record)
				}
			}
			for _, s := range stamped {
				zone.date(record, s, d.clock)
			}
			for _, p := range texts {
				if err := p.checkText(record, &schema[p.at]); err != nil && bad == nil {
					bad = haul.BadRow(schema[p.at].Name, err)
				}
			}
			for _, p := range numbers {
				if err := p.takeNumber(record, &schema[p.at]); err != nil && bad == nil {
					bad = haul.BadRow(schema[p.at].Name, err)
				}
			}
			switch {
			case failure == io.EOF: //nolint:errorlint // a wrapped EOF would be a broken connection
				return nil
			case failure != nil:
				return failure
			case bad != nil:
				err = out.Reject(record[:shown], bad)
			default:
				err = out.Emit(record[:shown])
			}
			if err != nil {
				return err
			}
		}
	})
	if err != nil || !opaque {
		return err
	}
	if err := sqlcore.Exec(ctx, conn, "SET sql_buffer_result = DEFAULT"); err != nil {
		return err
	}
	return checkLoneRow(ctx, conn, query, lone)
}

// withRows runs a query below database/sql, which would copy and convert every cell once more.
// If use fails, the connection is closed.
func withRows(ctx context.Context, conn *sql.Conn, query string, binary bool, use func(driver.Rows) error) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	return conn.Raw(func(raw any) (err error) {
		c, ok := raw.(interface {
			driver.QueryerContext
			driver.ConnPrepareContext
		})
		if !ok {
			return errWrongDriver
		}
		var rows driver.Rows
		if binary {
			rows, err = queryPrepared(ctx, c, query)
		} else {
			rows, err = c.QueryContext(ctx, query, nil)
		}
		if err != nil {
			return err
		}
		if err = use(rows); err != nil {
			// Close alone would read the result to its end, and heed no context meanwhile.
			hangUp()
			for cells := make([]driver.Value, len(rows.Columns())); rows.Next(cells) == nil; {
				continue
			}
			_ = rows.Close()
			return err
		}
		return rows.Close()
	})
}

var errWrongDriver = errors.New("the pool is not one of github.com/go-sql-driver/mysql")

type preparedRows struct {
	driver.Rows
	statement driver.Stmt
}

func (r preparedRows) Close() error { return errors.Join(r.Rows.Close(), r.statement.Close()) }

func queryPrepared(ctx context.Context, conn driver.ConnPrepareContext, query string) (driver.Rows, error) {
	statement, err := conn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	queryer, ok := statement.(driver.StmtQueryContext)
	if !ok {
		return nil, errWrongDriver
	}
	rows, err := queryer.QueryContext(ctx, nil)
	return preparedRows{rows, statement}, err // after an error, the statement goes with its connection
}

package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/record"
)

type readDialect struct {
	dialect
	env haul.Env
	// readsBack keeps dates, and text that is not UTF-8, as the text that was written.
	readsBack bool
}

func (readDialect) Literal(v haul.Value) string {
	switch v.Kind() {
	case haul.KindLong, haul.KindDecimal, haul.KindBool:
		return v.String()
	case haul.KindDouble:
		return strings.Replace(v.String(), "Infinity", "9e999", 1)
	case haul.KindBytes:
		return fmt.Sprintf("X'%x'", v.Raw())
	}
	if strings.Contains(v.String(), "\x00") {
		return fmt.Sprintf("CAST(X'%x' AS TEXT)", v.Raw())
	}
	return textLiteral(v.String())
}

func (readDialect) Schema(ctx context.Context, conn *sql.Conn, query string) (haul.Schema, error) {
	// The driver runs the query up to its first row. Nothing that it does is committed.
	if err := sqlcore.Exec(ctx, conn, "BEGIN"); err != nil {
		return nil, err
	}
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	schema, err := schemaOf(rows)
	return schema, errors.Join(err, rows.Err())
}

func schemaOf(rows *sql.Rows) (haul.Schema, error) {
	types, err := rows.ColumnTypes()
	schema := make(haul.Schema, len(types))
	for i, t := range types {
		schema[i] = columnOf(t.Name(), t.DatabaseTypeName())
		schema[i].Native = record.Native{Store: "sqlite", Type: t.DatabaseTypeName()}
	}
	return schema, err
}

func (d readDialect) Scan(ctx context.Context, conn *sql.Conn, query string, planned haul.Schema, out haul.Emitter) error {
	query, schema, err := withDatesAsText(ctx, conn, query)
	if err != nil {
		return err
	}
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	if schema == nil {
		schema, err = schemaOf(rows)
	}
	if err == nil {
		err = sqlcore.SameColumns(planned, schema.Names())
	}
	if err != nil {
		return err
	}
	record, cells, targets := make(haul.Record, len(schema)), make([]cell, len(schema)), make([]any, len(schema))
	for i := range cells {
		cells[i].Column, targets[i] = schema[i], &cells[i]
	}
	for i, column := range planned {
		cells[i].Native.Verbatim = column.Native.Verbatim
		cells[i].asSpelt = cells[i].Kind >= haul.KindDate && (column.Native.Verbatim || d.readsBack)
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		var bad error
		for i := range cells {
			c := &cells[i]
			if text, ok := c.stored.(string); ok && c.asSpelt {
				record[i] = haul.String(text)
				continue
			}
			record[i], err = c.value()
			if c.Native.Verbatim && (err != nil || record[i].Kind() != c.Kind) || d.readsBack && err != nil {
				record[i] = d.fitOrKeep(c, record[i], err)
			} else if err != nil && bad == nil {
				bad = haul.BadRow(c.Name, err)
			}
		}
		if bad != nil {
			err = out.Reject(record, bad)
		} else {
			err = out.Emit(record)
		}
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

// fitOrKeep is for a target in SQLite, which can also hold a value that is not of its column's kind.
func (d readDialect) fitOrKeep(c *cell, v haul.Value, unfit error) haul.Value {
	if text, ok := c.stored.(string); ok && unfit != nil {
		return haul.String(text)
	}
	if unfit != nil || c.Kind == haul.KindString || c.Kind == haul.KindBytes {
		return v
	}
	fitted, err := d.env.Notation.Apply(v, c.Kind, d.env.Zone)
	if err == nil {
		fitted, _, err = fitted.Fit(c.Kind, d.env.Zone, false)
	}
	if err != nil {
		return v
	}
	return fitted
}

// cell takes one column's values from the driver as they are.
type cell struct {
	haul.Column
	// asSpelt leaves a date as its text, which SQLite compares.
	asSpelt bool
	stored  any
	scratch []byte
}

func (c *cell) Scan(stored any) error {
	c.stored = stored
	return nil
}

// value leaves to the engine the conversions that cannot go wrong in silence.
func (c *cell) value() (haul.Value, error) {
	switch x := c.stored.(type) {
	case int64:
		if c.Kind == haul.KindDecimal {
			return c.decimal(strconv.AppendInt(c.scratch[:0], x, 10))
		}
		return c.number(haul.Long(x))
	case float64:
		if c.Kind == haul.KindDecimal && !math.IsInf(x, 0) {
			return c.decimal(strconv.AppendFloat(c.scratch[:0], x, 'f', -1, 64))
		}
		return c.number(haul.Double(x))
	case string:
		if !utf8.ValidString(x) {
			return haul.Bytes([]byte(x)), errors.New("the text is not valid UTF-8")
		}
		if !c.Kind.HasDay() {
			return haul.String(x), nil
		}
		v := parseDate(x, c.Kind)
		if c.Kind == haul.KindDate && v.Kind() == haul.KindDateTime {
			t, _ := v.Time() // it is a datetime, so there is no error
			return c.date(t)
		}
		return v, nil
	case time.Time:
		return c.date(x)
	}
	if data, ok := c.stored.([]byte); ok {
		return haul.Bytes(data), nil
	}
	return haul.ValueOf(c.stored)
}

func (c *cell) number(v haul.Value) (haul.Value, error) {
	if c.Kind >= haul.KindDate {
		return v, fmt.Errorf("the number %v could count days, seconds or milliseconds: read the column through SQLite's datetime()", v)
	}
	return v, nil
}

// decimal gives back the trailing zeros that SQLite does not keep.
func (c *cell) decimal(text []byte) (haul.Value, error) {
	point := bytes.IndexByte(text, '.')
	if point < 0 && c.Scale > 0 {
		point, text = len(text), append(text, '.')
	}
	for point >= 0 && len(text)-point-1 < c.Scale {
		text = append(text, '0')
	}
	c.scratch = text
	return haul.Parse(haul.KindDecimal, text, nil)
}

// date takes text that has been parsed, into UTC unless it had an offset.
func (c *cell) date(t time.Time) (haul.Value, error) {
	switch {
	case c.Kind == haul.KindDate && !t.Equal(time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())):
		return haul.DateTime(t), errors.New("a DATE holds a time of day, which would be lost")
	case c.Kind == haul.KindDate:
		return haul.Date(t), nil
	case t.Location() == time.UTC:
		return haul.DateTime(t), nil
	}
	return haul.Instant(t), nil
}

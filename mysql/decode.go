package mysql

import (
	"bytes"
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

const (
	zeroDate      = "0000-00-00"
	noteZeroDates = "zero dates read as NULL"
)

var errZeroDate = errors.New("the zero date is no day of the calendar")

// decoder makes values of one column of a result.
type decoder struct {
	haul.Column
	// width is that of a BIT, and otherwise zero. anyForm says that the BIT need not come as its bytes.
	width   int
	anyForm bool
	// overruled says that a pin has the column's number.
	overruled bool
	// bigUnsigned marks a decimal that the driver takes for an integer.
	bigUnsigned bool
	scratch     [20]byte
	// unit is 100 for a DOUBLE(10,2), and 0 for a plain DOUBLE.
	unit float64
}

func (d readDialect) decoders(rows driver.Rows) ([]decoder, error) {
	if prepared, ok := rows.(preparedRows); ok {
		rows = prepared.Rows
	}
	types, ok := rows.(interface {
		driver.RowsColumnTypeDatabaseTypeName
		driver.RowsColumnTypePrecisionScale
		driver.RowsColumnTypeNullable
	})
	if !ok {
		return nil, errWrongDriver
	}
	decoders := make([]decoder, len(rows.Columns()))
	for i, name := range rows.Columns() {
		c, t := &decoders[i], parseType(types.ColumnTypeDatabaseTypeName(i))
		if t.name == "boolean" {
			return nil, fmt.Errorf("column %s: the pool has tinyInt1IsBool set, which would read 2 as true", name)
		}
		if t.name == "bit" {
			t.size = bitWidth(rows, i)
			c.width = cmp.Or(t.size, 64)
		}
		nullable, _ := types.ColumnTypeNullable(i)
		c.Column = t.column(name, d.wallClock)
		c.NotNull, c.Zoned = !nullable, c.Zoned && d.zones != nil
		precision, scale, _ := types.ColumnTypePrecisionScale(i)
		switch c.Kind {
		case haul.KindDouble:
			if scale <= 22 { // the last exact power of ten
				c.unit = math.Pow10(int(scale))
			}
		case haul.KindDecimal:
			c.Precision, c.bigUnsigned = 20, t.name == "bigint"
			if t.name == "decimal" {
				c.Precision, c.Scale = int(max(precision, scale)), int(scale)
			}
		case haul.KindTime:
			c.Scale = int(min(scale, 6))
		case haul.KindDate, haul.KindDateTime, haul.KindInstant:
			c.Scale, c.NotNull = int(min(scale, 6)), c.NotNull && !d.zeroDateAsNull
		}
		c.Native = record.Native{Store: "mysql", Type: t.spell(c.Column)}
	}
	return decoders, nil
}

// scanRow fills the record with the next row, and says what is wrong with it. A value at fault is left as its text.
type scanRow func(record haul.Record) (bad, failure error)

// boxedScanner works with any Go, but the driver then allocates for most cells.
func (d readDialect) boxedScanner(rows driver.Rows, decoders []decoder, out haul.Auditor) scanRow {
	cells := make([]driver.Value, len(decoders))
	return func(record haul.Record) (bad, failure error) {
		if err := rows.Next(cells); err != nil {
			return nil, err
		}
		for i, cell := range cells {
			var err error
			if record[i], err = d.decode(&decoders[i], cell, out); err != nil && bad == nil {
				bad = haul.BadRow(decoders[i].Name, err)
			}
		}
		return bad, nil
	}
}

func (d readDialect) decode(c *decoder, cell driver.Value, out haul.Auditor) (haul.Value, error) {
	switch x := cell.(type) {
	case []byte:
		return d.decodeText(c, x, out)
	case int64:
		if c.Kind == haul.KindDecimal {
			return c.unsigned(uint64(x))
		}
		return haul.Long(x), nil
	case nil:
		return haul.Null(), nil
	case float64:
		return haul.Double(c.shown(x)), nil
	case float32:
		return haul.Float(x), nil
	case uint64:
		return c.unsigned(x)
	case time.Time:
		return haul.DateTime(x), errors.New("the pool's parseTime setting cannot be turned off, and may alter dates")
	}
	return haul.Null(), errWrongDriver
}

func (d readDialect) decodeText(c *decoder, text []byte, out haul.Auditor) (haul.Value, error) {
	if c.width > 0 {
		return c.bits(text)
	}
	v, err := haul.Parse(c.Kind, text, nil)
	switch {
	case err == nil:
		return v, nil
	case c.overruled:
		return haul.Null(), nil
	case c.Kind == haul.KindDecimal:
		return haul.Bytes(text), errBitForm
	}
	return d.unreadable(c, text, err, out)
}

func (d readDialect) unreadable(c *decoder, text []byte, err error, out haul.Auditor) (haul.Value, error) {
	switch zero := bytes.HasPrefix(text, []byte(zeroDate)); {
	case c.Kind == haul.KindString:
		return haul.Bytes(text), err
	case c.Native.Verbatim && (!zero || !d.zeroDateAsNull || d.keepZeroDates):
		return haul.RawString(text), nil
	case !zero:
		return haul.RawString(text), err
	case !d.zeroDateAsNull:
		return haul.RawString(text), errZeroDate
	}
	out.Note(noteZeroDates, 1)
	return haul.Null(), nil
}

// Plain implements [connector.VerbatimGiver].
func (d readDialect) Plain(_ int, kind haul.Kind, v haul.Value) haul.Value {
	if d.zeroDateAsNull && kind.HasDay() && v.Kind() == haul.KindString && bytes.HasPrefix(v.Raw(), []byte(zeroDate)) {
		return haul.Null()
	}
	return v
}

// shown undoes the error of the server's own rounding: a DOUBLE(10,2) shows 1.14, and holds 1.1400000000000001.
func (c *decoder) shown(x float64) float64 {
	if c.unit == 0 {
		return x
	}
	units := math.Round(x * c.unit)
	if near := units / c.unit; math.Abs(units) < 1<<53 && math.Abs(near-x) <= 0x1p-51*max(1, math.Abs(x)) {
		return near
	}
	return x
}

func (c *decoder) unsigned(n uint64) (haul.Value, error) {
	return haul.Parse(c.Kind, strconv.AppendUint(c.scratch[:0], n, 10), nil)
}

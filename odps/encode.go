package odps

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"
	"unicode/utf8"

	"github.com/aliyun/aliyun-odps-go-sdk/odps/datatype"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/internal/cell/decimal"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
	"github.com/rowhaul/haul/internal/cell/pgarray"
)

// field is a data column and the position in a record that fills it.
type field struct {
	column
	number protowire.Number
	source int
}

// encoder turns records into rows of the record stream.
type encoder struct {
	fields   []field // in the table's order
	zone     *time.Location
	notation *haul.Notation
	round    bool
	empty    table.EmptyText
	schema   haul.Schema

	// What encode made, until it is called again.
	row         []byte
	sum         uint32
	rounded     int64
	longest     int // the size of the longest text or binary value
	longestName string

	summed []byte
	text   []byte
}

// encode's error is the reason for a bad row.
func (e *encoder) encode(record haul.Record) error {
	e.row, e.summed, e.rounded, e.longest = e.row[:0], e.summed[:0], 0, 0
	for i := range e.fields {
		f := &e.fields[i]
		v := record[f.source]
		if v.IsNull() || e.empty.IsNull(v, f.kind) {
			if f.notNull {
				return haul.BadRow(f.name, haul.ErrNull)
			}
			continue
		}
		e.row = protowire.AppendTag(e.row, f.number, f.wire)
		e.summed = binary.LittleEndian.AppendUint32(e.summed, uint32(f.number))
		longest := e.longest
		if f.takesJSON() && f.source < len(e.schema) {
			if respell := f.respeller(e.schema[f.source]); respell != nil {
				v = respell(v)
			}
		}
		if v.Kind() == haul.KindBytes && f.id == datatype.STRING && f.source < len(e.schema) && e.schema[f.source].Native.Verbatim {
			e.bytes(v.Raw())
		} else if err := e.value(f.dataType, v); err != nil {
			return haul.BadRow(f.name, err)
		}
		if e.longest > longest {
			e.longestName = f.name
		}
	}
	e.sum = crc32.Checksum(e.summed, castagnoli)
	e.row = appendVarintField(e.row, fieldRowEnd, uint64(e.sum))
	if len(e.row) > maxRowBytes {
		return haul.BadRow("", errHugeRow)
	}
	return nil
}

// respeller returns nil unless the source is an array of PostgreSQL, which the type takes as JSON.
func (t *dataType) respeller(source haul.Column) func(haul.Value) haul.Value {
	element := t
	for element.id == datatype.ARRAY {
		element = element.parts[0]
	}
	switch {
	case !t.takesJSON():
		return nil
	case !element.takesJSON() && (element.kind == haul.KindString || element.kind == haul.KindBytes):
		return pgarray.ToStrings(source, element.kind == haul.KindBytes)
	}
	return pgarray.ToNumbers(source)
}

func appendVarintField(dst []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), value)
}

func appendTrailer(dst []byte, rows int64, streamSum uint32) []byte {
	return appendVarintField(appendVarintField(dst, fieldRowCount, protowire.EncodeZigZag(rows)), fieldStreamSum, uint64(streamSum))
}

func (e *encoder) value(t *dataType, v haul.Value) error {
	rule := table.Rounding{Allowed: e.round}
	err := e.fit(t, v, &rule)
	e.rounded += rule.Count
	return err
}

func (e *encoder) fit(t *dataType, v haul.Value, rule *table.Rounding) error {
	v, err := e.notation.Apply(v, t.kind, e.zone)
	if err != nil {
		return err
	}
	switch t.kind {
	case haul.KindLong:
		if v, err = rule.Convert(v, haul.KindLong, e.zone); err != nil {
			return err
		}
		n, err := integer(t, v, e.zone)
		e.long(n)
		return err
	case haul.KindBool:
		b, err := v.Bool()
		e.fixed(protowire.EncodeBool(b), 1)
		return err
	case haul.KindDouble:
		if t.id == datatype.FLOAT {
			f, err := rule.Single(v)
			e.fixed(uint64(math.Float32bits(f)), 4)
			return err
		}
		f, err := rule.Double(v)
		e.fixed(math.Float64bits(f), 8)
		return err
	case haul.KindDecimal:
		return e.decimal(t, v)
	case haul.KindDate, haul.KindDateTime, haul.KindInstant:
		return e.date(t, v, rule)
	default:
		return e.string(t, v)
	}
}

func integer(t *dataType, v haul.Value, zone *time.Location) (int64, error) {
	v, err := v.Convert(haul.KindLong, zone)
	if err != nil {
		return 0, err
	}
	n, err := v.Long()
	if spare := 64 - t.size; n<<spare>>spare != n {
		return 0, fmt.Errorf("%d is out of range for %s", n, t.spelling)
	}
	return n, err
}

func (e *encoder) decimal(t *dataType, v haul.Value) (err error) {
	if v.Kind() != haul.KindLong {
		if v, err = v.Convert(haul.KindDecimal, e.zone); err != nil {
			return err
		}
	}
	rule := table.Rounding{Allowed: e.round}
	if v, err = rule.Scale(v, t.scale); err != nil {
		return err
	}
	e.text, e.rounded = v.Append(e.text[:0]), e.rounded+rule.Count
	e.bytes(e.text)
	return decimal.Check(e.text, t.size, t.scale)
}

func (e *encoder) date(t *dataType, v haul.Value, rule *table.Rounding) error {
	v, err := rule.Convert(v, t.kind, e.zone)
	if err == nil && t.id == datatype.DATETIME {
		v, err = rule.Cut(v, time.Millisecond, t.spelling)
	}
	if err != nil {
		return err
	}
	at, err := v.Time()
	switch {
	case err != nil:
		return err
	case !civil.InRange(at.Unix()):
		return fmt.Errorf("%v is %w", v, errYears)
	case t.id == datatype.DATE:
		e.long(at.Unix() / secondsPerDay) // exact, since a date is midnight in UTC
	case t.id == datatype.DATETIME:
		e.long(at.UnixMilli())
	default:
		e.long(at.Unix())
		e.row = protowire.AppendVarint(e.row, protowire.EncodeZigZag(int64(at.Nanosecond())))
		e.summed = binary.LittleEndian.AppendUint32(e.summed, uint32(at.Nanosecond()))
	}
	return nil
}

func (e *encoder) string(t *dataType, v haul.Value) error {
	text := v.Raw()
	switch {
	case v.Kind() == t.kind:
	case t.kind == haul.KindBytes || v.Kind() == haul.KindBytes:
		if _, err := v.Convert(t.kind, e.zone); err != nil {
			return err
		}
	default:
		e.text = v.In(e.zone).Append(e.text[:0])
		text = e.text
	}
	switch {
	case t.takesJSON() && !json.Valid(text):
		return errors.New("the value is not JSON, as " + t.spelling + " needs")
	case t.nested() && !jsoncell.IsUnicode(text):
		return errors.New("the JSON has half of a surrogate pair")
	case t.nested():
		return e.nested(t, text)
	case t.size > 0 && len(text) > t.size && utf8.RuneCount(text) > t.size:
		return fmt.Errorf("%d characters are too many for %s", utf8.RuneCount(text), t.spelling)
	}
	e.bytes(text)
	return nil
}

func (e *encoder) long(n int64) {
	e.row = protowire.AppendVarint(e.row, protowire.EncodeZigZag(n))
	e.summed = binary.LittleEndian.AppendUint64(e.summed, uint64(n))
}

func (e *encoder) fixed(bits uint64, size int) {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], bits)
	e.row, e.summed = append(e.row, b[:size]...), append(e.summed, b[:size]...)
}

func (e *encoder) bytes(b []byte) {
	e.row, e.summed, e.longest = protowire.AppendBytes(e.row, b), append(e.summed, b...), max(e.longest, len(b))
}

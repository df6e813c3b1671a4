package postgres

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/record"
)

const (
	// copyHeader is the signature, no flags and no extension. copyTrailer is a row of -1 cells.
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	// epoch is 2000-01-01, from which the server counts, in Unix seconds.
	epoch      = 946_684_800
	daySeconds = 24 * 60 * 60
)

var (
	errMalformed = errors.New("the server's COPY data is malformed")
	errYears     = errors.New("it is infinite or outside the years 1 to 9999; cast the column to text to copy it to another store")
	errNotFinite = errors.New("it is NaN or infinite; cast the column to text to copy it to another store")

	wire = binary.BigEndian
)

// decoder reads the binary form of one type. The value may borrow the cell or the scratch buffer.
type decoder struct {
	minSize int
	decode  func(cell []byte, scratch *[]byte) (haul.Value, error)
}

// plain makes a decoder for a type of which every value has its kind.
func plain(minSize int, decode func([]byte) haul.Value) *decoder {
	return &decoder{minSize, func(cell []byte, _ *[]byte) (haul.Value, error) { return decode(cell), nil }}
}

// decoder is nil for a type that the server must print.
func (t columnType) decoder() *decoder {
	switch t.oid {
	case pgtype.Int2OID:
		return plain(2, func(b []byte) haul.Value { return haul.Long(int64(int16(wire.Uint16(b)))) })
	case pgtype.Int4OID:
		return plain(4, func(b []byte) haul.Value { return haul.Long(int64(int32(wire.Uint32(b)))) })
	case pgtype.OIDOID:
		return plain(4, func(b []byte) haul.Value { return haul.Long(int64(wire.Uint32(b))) })
	case pgtype.Int8OID:
		return plain(8, func(b []byte) haul.Value { return haul.Long(int64(wire.Uint64(b))) })
	case pgtype.Float4OID:
		return plain(4, func(b []byte) haul.Value { return haul.Float(math.Float32frombits(wire.Uint32(b))) })
	case pgtype.Float8OID:
		return plain(8, func(b []byte) haul.Value { return haul.Double(math.Float64frombits(wire.Uint64(b))) })
	case pgtype.BoolOID:
		return plain(1, func(b []byte) haul.Value { return haul.Bool(b[0] != 0) })
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.JSONOID:
		return plain(0, haul.RawString)
	case pgtype.JSONBOID:
		return plain(1, func(b []byte) haul.Value { return haul.RawString(b[1:]) }) // after a version
	case pgtype.ByteaOID:
		return plain(0, haul.Bytes)
	case pgtype.TimeOID:
		return plain(8, func(b []byte) haul.Value { return haul.Time(time.Duration(wire.Uint64(b)) * time.Microsecond) })
	case pgtype.NumericOID, moneyOID:
		return &decoder{8, decodeNumeric}
	case pgtype.UUIDOID:
		return &decoder{16, decodeUUID}
	case pgtype.DateOID:
		return &decoder{4, decodeDate}
	case pgtype.TimestampOID:
		return timestampDecoder(haul.DateTime, "")
	case pgtype.TimestamptzOID:
		return timestampDecoder(haul.Instant, "-07")
	}
	if t.kind() == haul.KindBool {
		return plain(5, func(b []byte) haul.Value { return haul.Bool(b[4] != 0) }) // one bit, after a length
	}
	return nil
}

func decodeDate(cell []byte, _ *[]byte) (haul.Value, error) {
	days := int64(int32(wire.Uint32(cell)))
	seconds := epoch + days*daySeconds
	if !civil.InRange(seconds) {
		return beyondYears(days, math.MaxInt32, time.Unix(seconds, 0).UTC(), "-01-02"), errYears
	}
	return haul.Date(time.Unix(seconds, 0).UTC()), nil
}

func timestampDecoder(as func(time.Time) haul.Value, offsetLayout string) *decoder {
	return &decoder{8, func(cell []byte, _ *[]byte) (haul.Value, error) {
		micros := int64(wire.Uint64(cell))
		t := time.Unix(epoch+micros/1e6, micros%1e6*1e3).UTC()
		if !civil.InRange(t.Unix()) {
			return beyondYears(micros, math.MaxInt64, t, "-01-02 15:04:05.999999"+offsetLayout), errYears
		}
		return as(t), nil
	}}
}

// beyondYears spells a date that no kind holds as the server does. The layout is for what follows the year.
func beyondYears(count, infinity int64, t time.Time, layout string) haul.Value {
	switch {
	case count == infinity:
		return haul.String("infinity")
	case count == -infinity-1:
		return haul.String("-infinity")
	case t.Year() < 1:
		return haul.String(fmt.Sprintf("%04d%s BC", 1-t.Year(), t.Format(layout)))
	}
	return haul.String(fmt.Sprint(t.Year(), t.Format(layout)))
}

var notFiniteSigns = map[uint16]string{0xC000: "NaN", 0xD000: "infinity", 0xF000: "-infinity"}

func decodeUUID(cell []byte, scratch *[]byte) (haul.Value, error) {
	text := hex.AppendEncode((*scratch)[:0], cell[:4])
	for _, group := range [...][]byte{cell[4:6], cell[6:8], cell[8:10], cell[10:16]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	*scratch = text
	return haul.RawString(text), nil
}

// decodeNumeric reads a count of digits in base 10,000, the power of the first, a sign, a scale and the digits.
func decodeNumeric(cell []byte, scratch *[]byte) (haul.Value, error) {
	const positive, negative = 0, 0x4000
	count, weight := int(wire.Uint16(cell)), int(int16(wire.Uint16(cell[2:])))
	sign, scale := wire.Uint16(cell[4:]), int(wire.Uint16(cell[6:]))
	switch {
	case len(cell) != 8+2*count:
		return haul.Null(), errMalformed
	case sign != positive && sign != negative:
		return haul.String(notFiniteSigns[sign]), errNotFinite
	}
	appendDigit := func(text []byte, i int) []byte {
		var d uint16
		if i >= 0 && i < count {
			d = wire.Uint16(cell[8+2*i:])
		}
		return append(text, '0'+byte(d/1000), '0'+byte(d/100%10), '0'+byte(d/10%10), '0'+byte(d%10))
	}

	text := append((*scratch)[:0], "00"...) // room for a sign, and the whole part of a fraction
	for i := 0; i <= weight; i++ {
		text = appendDigit(text, i)
	}
	point := len(text)
	start := point - 1 - len(bytes.TrimLeft(text[:point-1], "0"))
	if sign == negative {
		start--
		text[start] = '-'
	}
	if scale > 0 {
		text = append(text, '.')
		for i := weight + 1; len(text) <= point+scale; i++ {
			text = appendDigit(text, i)
		}
		text = text[:point+1+scale]
	}
	*scratch = text
	return haul.Parse(haul.KindDecimal, text[start:], nil)
}

// rowDecoder emits the rows of a binary COPY. The protocol has one row in each message, and so in each Write.
type rowDecoder struct {
	columns []decodedColumn
	record  haul.Record
	out     haul.Emitter
	begun   bool
	count   int64
}

type decodedColumn struct {
	decoder
	name    string
	scratch []byte
	// verbatim says that the writer takes the text of a value that no kind holds.
	verbatim bool
}

func newRowDecoder(columns []pgconn.FieldDescription, out haul.Emitter) *rowDecoder {
	d := &rowDecoder{record: make(haul.Record, len(columns)), out: out}
	for _, column := range columns {
		t, printed := typeOf(column), haul.RawString
		if t.oid == pgtype.BitOID || t.oid == pgtype.VarbitOID {
			printed = record.BitString
		}
		d.columns = append(d.columns, decodedColumn{decoder: *cmp.Or(t.decoder(), plain(0, printed)), name: column.Name})
	}
	return d
}

func (d *rowDecoder) Write(message []byte) (int, error) {
	row := message
	if !d.begun {
		row, d.begun = bytes.CutPrefix(message, []byte(copyHeader))
		if !d.begun {
			return 0, errMalformed
		}
	}
	if len(row) == 0 || string(row) == copyTrailer {
		return len(message), nil
	}
	d.count++
	return len(message), d.emit(row)
}

func (d *rowDecoder) emit(row []byte) error {
	if len(row) < 2 || int(wire.Uint16(row)) != len(d.columns) {
		return errMalformed
	}
	row = row[2:]
	var bad error
	for i := range d.columns {
		if len(row) < 4 {
			return errMalformed
		}
		column, size := &d.columns[i], int(int32(wire.Uint32(row)))
		row = row[4:]
		if size == -1 {
			d.record[i] = haul.Null()
			continue
		}
		if size < column.minSize || size > len(row) {
			return errMalformed
		}
		var err error
		if d.record[i], err = column.decode(row[:size], &column.scratch); err != nil && bad == nil && (!column.verbatim || errors.Is(err, errMalformed)) {
			bad = haul.BadRow(column.name, err)
		}
		row = row[size:]
	}
	switch {
	case len(row) > 0 || bad != nil && errors.Is(bad, errMalformed):
		return errMalformed
	case bad != nil:
		return d.out.Reject(d.record, bad)
	}
	return d.out.Emit(d.record)
}

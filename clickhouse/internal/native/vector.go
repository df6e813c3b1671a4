package native

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/internal/cell/decimal"
)

const secondsPerDay = 24 * 60 * 60

// ErrNotText is the fault of a String or FixedString value that is not UTF-8.
var ErrNotText = errors.New("not valid UTF-8")

var le = binary.LittleEndian

// Vector gives the values of one column, a block at a time.
type Vector struct {
	// Binary makes String and FixedString give bytes and not text.
	Binary bool
	// Verbatim gives text that is not UTF-8 as bytes, and not as a fault. So it does with the JSON that holds such text.
	Verbatim bool

	t        *Type
	nulls    []byte
	data     []byte // fixed-width values, strings, or the offsets at which arrays end
	spans    []span // of strings in data
	keys     []byte // of a dictionary, whose entries the other fields hold
	keyWidth int
	elements []*Vector

	scratch []byte
	big     big.Int
}

type span struct{ start, end int }

// NewVector returns a vector with no values.
func NewVector(t *Type) *Vector {
	v := &Vector{t: t}
	for _, element := range t.elements {
		inner := NewVector(element)
		inner.Verbatim = true // the outermost checks all of the JSON
		v.elements = append(v.elements, inner)
	}
	return v
}

// Load borrows a column that the driver has encoded, and so is well formed. It returns what follows it.
func (v *Vector) Load(column []byte, rows int) []byte {
	switch {
	case rows == 0:
		return column
	case v.t.dictionary:
		v.keyWidth = 1 << column[0]
		column = v.loadPlain(column[16:], int(le.Uint64(column[8:])))[8:]
		v.keys = column
		return column[rows*v.keyWidth:]
	case v.t.Nullable:
		v.nulls, column = column[:rows], column[rows:]
	}
	return v.loadPlain(column, rows)
}

func (v *Vector) loadPlain(column []byte, rows int) []byte {
	v.data = column
	switch v.t.class {
	case classString:
		v.spans = slices.Grow(v.spans[:0], rows)
		at := 0
		for range rows {
			size, n := binary.Uvarint(column[at:])
			v.spans = append(v.spans, span{at + n, at + n + int(size)})
			at += n + int(size)
		}
		return column[at:]
	case classArray, classMap:
		return v.elements[0].Load(column[8*rows:], v.offset(rows))
	case classTuple:
		for _, element := range v.elements {
			column = element.Load(column, rows)
		}
		return column
	}
	return column[rows*v.t.width:]
}

// offset is where a row's array begins among the elements.
func (v *Vector) offset(row int) int {
	if row == 0 {
		return 0
	}
	return int(le.Uint64(v.data[8*(row-1):]))
}

// Value returns a row's value, which is valid until the next call. With an error, it is as much of
// the value as is known.
func (v *Vector) Value(row int) (haul.Value, error) {
	t := v.t
	if t.dictionary {
		row = int(integer(v.keys[row*v.keyWidth:][:v.keyWidth], false))
		if row == 0 && t.Nullable {
			return haul.Null(), nil
		}
	} else if t.Nullable && v.nulls[row] != 0 {
		return haul.Null(), nil
	}

	cell := v.data[row*t.width:][:t.width]
	switch t.class {
	case classInteger, classDecimal:
		if t.isLong() {
			return haul.Long(integer(cell, t.signed)), nil
		}
		return haul.Parse(haul.KindDecimal, v.digits(cell), nil)
	case classFloat:
		if t.width == 8 {
			return haul.Double(math.Float64frombits(le.Uint64(cell))), nil
		}
		return haul.Float(math.Float32frombits(uint32(integer(cell, false)) << (32 - 8*t.width))), nil
	case classBool:
		return haul.Bool(cell[0] != 0), nil
	case classString:
		return v.text(v.data[v.spans[row].start:v.spans[row].end])
	case classFixedString:
		if !v.Binary {
			cell = bytes.TrimRight(cell, "\x00")
		}
		return v.text(cell)
	case classEnum:
		code := integer(cell, true)
		if label, ok := t.labels[code]; ok {
			return haul.String(label), nil
		}
		return haul.Long(code), fmt.Errorf("the enum has no label for %d", code)
	case classUUID, classIPv4, classIPv6:
		v.scratch = appendAddress(v.scratch[:0], t.class, cell)
		return haul.RawString(v.scratch), nil
	case classDate, classInstant, classTime:
		return t.moment(integer(cell, t.signed))
	case classArray, classMap, classTuple:
		var err error
		v.scratch, err = v.appendJSON(v.scratch[:0], row)
		if err != nil {
			return haul.RawString(v.scratch), err
		}
		return v.checkText(v.scratch)
	}
	return haul.Null(), nil
}

func (v *Vector) text(cell []byte) (haul.Value, error) {
	if v.Binary {
		return haul.Bytes(cell), nil
	}
	return v.checkText(cell)
}

func (v *Vector) checkText(text []byte) (haul.Value, error) {
	switch {
	case utf8.Valid(text):
		return haul.RawString(text), nil
	case v.Verbatim:
		return haul.Bytes(text), nil
	}
	return haul.Bytes(text), ErrNotText
}

func (t *Type) moment(n int64) (haul.Value, error) {
	if t.class == classDate {
		return haul.Date(time.Unix(n*secondsPerDay, 0).UTC()), nil
	}
	ticks := t.ticks()
	seconds, nanos := n/ticks, n%ticks*(1e9/ticks)
	switch {
	case t.class == classTime && max(seconds, -seconds) < int64(math.MaxInt64/time.Second):
		return haul.Time(time.Duration(seconds*1e9 + nanos)), nil
	case t.class == classInstant && civil.InRange(seconds):
		return haul.Instant(time.Unix(seconds, nanos)), nil
	}
	return haul.Long(n), fmt.Errorf("%d seconds is out of range", seconds)
}

// digits spells a decimal or a wide integer.
func (v *Vector) digits(cell []byte) []byte {
	switch {
	case len(cell) <= 8 && v.t.signed:
		v.scratch = decimal.AppendInt64(v.scratch[:0], integer(cell, true), v.t.scale)
	case len(cell) == 8:
		v.scratch = strconv.AppendUint(v.scratch[:0], le.Uint64(cell), 10)
	default:
		v.scratch = append(v.scratch[:0], cell...)
		negative := v.t.signed && cell[len(cell)-1] >= 0x80
		if negative {
			invert(v.scratch)
		}
		slices.Reverse(v.scratch)
		v.big.SetBytes(v.scratch)
		if negative {
			v.big.Not(&v.big)
		}
		v.scratch = decimal.AppendBig(v.scratch[:0], &v.big, v.t.scale)
	}
	return v.scratch
}

func appendAddress(dst []byte, c class, cell []byte) []byte {
	switch c {
	case classIPv4:
		return netip.AddrFrom4([4]byte{cell[3], cell[2], cell[1], cell[0]}).AppendTo(dst)
	case classIPv6:
		return netip.AddrFrom16([16]byte(cell)).AppendTo(dst)
	}
	id := swapHalves([16]byte(cell))
	for _, group := range [...]span{{0, 4}, {4, 6}, {6, 8}, {8, 10}} {
		dst = append(hex.AppendEncode(dst, id[group.start:group.end]), '-')
	}
	return hex.AppendEncode(dst, id[10:])
}

// swapHalves converts a UUID to and from the two little-endian numbers that it is stored as.
func swapHalves(id [16]byte) [16]byte {
	slices.Reverse(id[:8])
	slices.Reverse(id[8:])
	return id
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// integer reads a number of 1, 2, 4 or 8 bytes.
func integer(cell []byte, signed bool) int64 {
	var n int64
	switch len(cell) {
	case 1:
		n = int64(cell[0])
	case 2:
		n = int64(le.Uint16(cell))
	case 4:
		n = int64(le.Uint32(cell))
	default:
		n = int64(le.Uint64(cell))
	}
	if spare := 64 - 8*len(cell); signed {
		return n << spare >> spare
	}
	return n
}

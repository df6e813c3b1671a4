package native

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/cell/decimal"
	"github.com/rowhaul/haul/internal/cell/pgarray"
)

// maxTime bounds Time and Time64, which end at 999:59:59.
const maxTime = 1000 * time.Hour

var errNull = errors.New("the value is NULL, and the type is not Nullable")

// Rules say how the builders of one block treat values.
type Rules struct {
	// Zone is where instants meet wall clocks.
	Zone *time.Location
	// Short is the range of Date and DateTime, and Long that of Date32 and DateTime64.
	// They depend on the server's version, and may be narrower than what the bytes could hold.
	Short, Long Range
	// Rounding lets a value lose the digits or the time of day that the type lacks. Digits are cut, as the server cuts them.
	Rounding table.Rounding
	// Empty says where empty text is NULL, and Emptied counts such values.
	Empty   table.EmptyText
	Emptied int64
}

// Range holds the first and the last Unix second of a calendar.
type Range struct{ First, Last int64 }

// Builder collects the values of one column.
type Builder struct {
	t        *Type
	kind     haul.Kind // of the type's values
	rules    *Rules
	rows     int
	nulls    []byte
	data     []byte   // fixed-width values, strings, or the offsets at which arrays end
	starts   []uint32 // of strings in data
	elements []*Builder
	toJSON   func(haul.Value) haul.Value // for a source that spells arrays in another way

	scratch []byte
	big     big.Int
}

// NewBuilder returns an empty builder.
func NewBuilder(t *Type, rules *Rules) *Builder {
	b := &Builder{t: t, kind: t.Column("").Kind, rules: rules}
	for _, element := range t.elements {
		b.elements = append(b.elements, NewBuilder(element, rules))
	}
	return b
}

// From tells the builder its source's column, and returns it.
func (b *Builder) From(source haul.Column) *Builder {
	switch {
	case b.t.takesBase64(source):
		b.toJSON = decodeBase64
	case b.t.innermost().Text():
		b.toJSON = pgarray.ToStrings(source, false)
	default:
		b.toJSON = pgarray.ToNumbers(source)
	}
	return b
}

// Append adds a value that the type can hold exactly. After an error, call Truncate.
func (b *Builder) Append(v haul.Value) error {
	if b.rules.Empty.IsNull(v, b.kind) {
		v = haul.Null()
		b.rules.Emptied++
	}
	if cap(b.data)-len(b.data) < 64 {
		b.data = slices.Grow(b.data, len(b.data)) // append's own smaller steps leave four times the garbage
	}
	var null byte
	switch {
	case !v.IsNull():
		if err := b.appendValue(v); err != nil {
			return err
		}
	case !b.t.Nullable:
		return errNull
	case b.t.class == classString:
		null = 1
		b.appendString(nil)
	default:
		null = 1
		b.data = append(b.data, make([]byte, b.t.width)...)
	}
	if b.t.Nullable {
		b.nulls = append(b.nulls, null)
	}
	b.rows++
	return nil
}

func (b *Builder) appendValue(v haul.Value) error {
	switch b.t.class {
	case classInteger, classDecimal:
		return b.appendExact(v)
	case classFloat:
		return b.appendFloat(v)
	case classBool:
		truth, err := v.Bool()
		b.data = append(b.data, 0)
		if truth {
			b.data[len(b.data)-1] = 1
		}
		return err
	case classDate, classInstant, classTime:
		return b.appendMoment(v)
	}

	text := v.Raw()
	if kind := v.Kind(); kind != haul.KindString && kind != haul.KindBytes {
		b.scratch = v.In(b.rules.Zone).Append(b.scratch[:0])
		text = b.scratch
	}
	switch b.t.class {
	case classString:
		b.appendString(text)
	case classFixedString:
		if len(text) > b.t.width {
			return fmt.Errorf("%d bytes do not fit in %s", len(text), b.t.Name)
		}
		b.data = append(append(b.data, text...), make([]byte, b.t.width-len(text))...)
	case classEnum:
		code, ok := b.t.codes[string(text)]
		if !ok && v.Kind() == haul.KindLong {
			code, _ = v.Long()
			_, ok = b.t.labels[code]
		}
		if !ok {
			return fmt.Errorf("the enum has no label %.64q", text)
		}
		b.appendInteger(code)
	case classUUID:
		id, err := uuid.ParseBytes(text)
		if v.Kind() == haul.KindBytes && len(text) == len(id) {
			id, err = uuid.UUID(text), nil
		}
		if err != nil {
			return fmt.Errorf("%.64q is not a UUID", text)
		}
		id = swapHalves(id)
		b.data = append(b.data, id[:]...)
	case classIPv4, classIPv6:
		return b.appendAddress(text)
	default:
		if b.toJSON != nil {
			v = b.toJSON(v)
			text = v.Raw()
		}
		return b.appendJSON(text, v.Kind() == haul.KindBytes)
	}
	return nil
}

func (b *Builder) appendString(text []byte) {
	b.starts = append(b.starts, uint32(len(b.data)))
	b.data = append(binary.AppendUvarint(b.data, uint64(len(text))), text...)
}

func (b *Builder) appendAddress(text []byte) error {
	address, err := netip.ParseAddr(string(text))
	if err != nil || address.Zone() != "" || b.t.class == classIPv4 && !address.Unmap().Is4() {
		return fmt.Errorf("%.64q is not an %s address", text, b.t.Name)
	}
	if octets := address.As16(); b.t.class == classIPv6 {
		b.data = append(b.data, octets[:]...)
	} else {
		b.data = append(b.data, octets[15], octets[14], octets[13], octets[12])
	}
	return nil
}

// appendInteger appends n in the type's width, and reports whether it fits there.
func (b *Builder) appendInteger(n int64) bool {
	start, width := len(b.data), b.t.width
	b.data = le.AppendUint64(b.data, uint64(n))
	for len(b.data) < start+width {
		b.data = le.AppendUint64(b.data, uint64(n>>63))
	}
	b.data = b.data[:start+width]
	if width >= 8 {
		return b.t.signed || n >= 0
	}
	return integer(b.data[start:], b.t.signed) == n
}

func (b *Builder) appendExact(v haul.Value) error {
	t := b.t
	if v.Kind() == haul.KindLong {
		if n, _ := v.Long(); t.class == classInteger {
			return b.inRange(b.appendInteger(n), v)
		}
	} else if exact, err := v.Convert(haul.KindDecimal, nil); err == nil {
		v = exact
	} else {
		return err
	}
	b.scratch = v.Append(b.scratch[:0])
	digits := b.scratch
	if decimal.Scale(digits) > t.scale {
		if err := b.rules.Rounding.Admit(v, t.Name); err != nil {
			return err
		}
		digits = digits[:bytes.IndexByte(digits, '.')+1+t.scale] // as the server cuts
	}

	if t.class == classInteger {
		whole, _, _ := bytes.Cut(digits, []byte{'.'})
		digits = whole
		if len(digits) > t.precision+1 {
			return b.inRange(false, v)
		}
		if t.width == 8 && !t.signed {
			n, err := strconv.ParseUint(string(digits), 10, 64)
			b.data = le.AppendUint64(b.data, n)
			return b.inRange(err == nil, v)
		}
	} else if t.width <= 8 {
		n, err := decimal.Int64(digits, t.precision, t.scale)
		b.appendInteger(n)
		return err
	}

	if err := decimal.Big(&b.big, digits, t.precision, t.scale); err != nil {
		if t.class == classInteger {
			return b.inRange(false, v)
		}
		return err
	}
	return b.inRange(b.appendBig(&b.big), v)
}

// appendBig is appendInteger for any size. It changes n.
func (b *Builder) appendBig(n *big.Int) bool {
	negative, bits := n.Sign() < 0, 8*b.t.width
	if b.t.signed {
		bits--
	}
	if negative {
		n.Not(n)
	}
	if n.BitLen() > bits || negative && !b.t.signed {
		return false
	}
	b.data = append(b.data, make([]byte, b.t.width)...)
	cell := n.FillBytes(b.data[len(b.data)-b.t.width:])
	slices.Reverse(cell)
	if negative {
		invert(cell)
	}
	return true
}

func (b *Builder) appendFloat(v haul.Value) error {
	if b.t.width == 8 {
		f, err := b.rules.Rounding.Double(v)
		b.data = le.AppendUint64(b.data, math.Float64bits(f))
		return err
	}
	counted := b.rules.Rounding.Count
	f, err := b.rules.Rounding.Single(v)
	bits := math.Float32bits(f)
	if b.t.width == 4 || err != nil {
		b.data = le.AppendUint32(b.data, bits)
		return err
	}
	half := (bits + 0x7fff + bits>>16&1) >> 16 // to the nearest, ties to even
	b.data = le.AppendUint16(b.data, uint16(half))
	rounded := float64(math.Float32frombits(half << 16))
	err = b.inRange((rounded == 0) == (f == 0) && math.IsInf(rounded, 0) == math.IsInf(float64(f), 0), v)
	if err == nil && half<<16 != bits && b.rules.Rounding.Count == counted {
		return b.rules.Rounding.Admit(v, b.t.Name)
	}
	return err
}

func (b *Builder) appendMoment(v haul.Value) error {
	t := b.t
	converted, err := b.rules.Rounding.Convert(v, b.kind, b.rules.Zone)
	if err != nil {
		return err
	}
	var seconds, nanos int64
	var fits bool
	if t.class == classTime {
		d, _ := converted.Duration() // it has that kind now
		seconds, nanos, fits = int64(d/time.Second), int64(d%time.Second), d > -maxTime && d < maxTime
	} else {
		moment, _ := converted.Time()
		calendar := b.rules.Short
		if t.signed {
			calendar = b.rules.Long
		}
		seconds, nanos = moment.Unix(), int64(moment.Nanosecond())
		fits = seconds >= calendar.First && seconds <= calendar.Last
	}
	if t.class == classDate {
		return b.inRange(fits && b.appendInteger(seconds/secondsPerDay), v)
	}

	ticks := t.ticks()
	tick := 1e9 / ticks
	if nanos%tick != 0 {
		if err := b.rules.Rounding.Admit(v, t.Name); err != nil {
			return err
		}
	}
	n := seconds*ticks + nanos/tick
	exact := (n-nanos/tick)/ticks == seconds && (n < 0) == (seconds < 0 || nanos <= -tick) // or it has wrapped
	return b.inRange(fits && exact && b.appendInteger(n), v)
}

func (b *Builder) inRange(fits bool, v haul.Value) error {
	if fits {
		return nil
	}
	return fmt.Errorf("%.80s is out of range for %s", v, b.t.Name)
}

// Truncate keeps the first rows, and drops what a failed Append has left.
func (b *Builder) Truncate(rows int) {
	b.rows = rows
	if b.t.Nullable {
		b.nulls = b.nulls[:rows]
	}
	switch b.t.class {
	case classString:
		if rows < len(b.starts) {
			b.data, b.starts = b.data[:b.starts[rows]], b.starts[:rows]
		}
	case classArray, classMap:
		b.data = b.data[:8*rows]
		b.elements[0].Truncate((&Vector{data: b.data}).offset(rows))
	default:
		b.data = b.data[:rows*b.t.width]
		for _, element := range b.elements {
			element.Truncate(rows)
		}
	}
}

// Size is about the memory that the driver needs for the column, in bytes.
func (b *Builder) Size() int {
	size := len(b.nulls) + len(b.data) + 16*len(b.starts)
	for _, element := range b.elements {
		size += element.Size()
	}
	return size
}

// Reader returns the column's bytes, which are valid until the builder changes.
func (b *Builder) Reader() io.Reader {
	if b.rows == 0 {
		return bytes.NewReader(nil)
	}
	if b.t.dictionary {
		return b.dictionaryReader()
	}
	parts := []io.Reader{bytes.NewReader(b.nulls), bytes.NewReader(b.data)}
	for _, element := range b.elements {
		parts = append(parts, element.Reader())
	}
	return io.MultiReader(parts...)
}

// dictionaryReader gives each row an entry of its own, since the server builds its dictionary anew.
// The first entry stands for NULL.
func (b *Builder) dictionaryReader() io.Reader {
	const keysOf32Bits, hasEntries = 2, 1 << 9
	head := le.AppendUint64(le.AppendUint64(nil, keysOf32Bits|hasEntries), uint64(b.rows+1))
	head = append(head, make([]byte, max(b.t.width, 1))...)
	keys := le.AppendUint64(make([]byte, 0, 8+4*b.rows), uint64(b.rows))
	for row := range b.rows {
		key := uint32(row + 1)
		if b.t.Nullable && b.nulls[row] != 0 {
			key = 0
		}
		keys = le.AppendUint32(keys, key)
	}
	return io.MultiReader(bytes.NewReader(head), bytes.NewReader(b.data), bytes.NewReader(keys))
}

package postgres

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/record"
)

const unlimited = math.MaxInt

// field is a column to write, and the limits beyond which the server would change a value without a word.
type field struct {
	sqlcore.Field
	columnType
	kind                      haul.Kind
	scale, maxChars, maxBytes int
	tick                      time.Duration
	// check is for text that the server parses.
	check check
	// element is set for an array, and arrayToJSON for a JSON column whose source is an array.
	element     *field
	arrayToJSON func(haul.Value) haul.Value
	// sourceElement is the [elementType] of an array's source.
	sourceElement string
}

func newField(column sqlcore.Field, t columnType) field {
	f := field{Field: column, columnType: t, kind: t.kind(), scale: unlimited, maxChars: unlimited, maxBytes: unlimited}
	f.tick = time.Duration(math.Pow10(9 - t.secondScale()))
	if _, scale, declared := t.digits(); declared {
		f.scale = scale
	}
	switch {
	case t.oid == moneyOID:
		f.scale = 2
	case t.oid == pgtype.NameOID:
		f.maxBytes = maxNameBytes
	case t.oid == pgtype.QCharOID:
		f.maxBytes = 1
	case (t.oid == pgtype.VarcharOID || t.oid == pgtype.BPCharOID) && t.modifier > 0:
		f.maxChars = t.modifier - modifierOffset
	}
	return f
}

// Append spells a line in COPY's text format, which every type can read.
func (l *loader) Append(dst []byte, record haul.Record, task *haul.Task) (_ []byte, err error) {
	for i := range l.fields {
		f := &l.fields[i]
		if dst, err = l.appendValue(dst, f, record[f.Position], task); err != nil {
			return nil, haul.BadRow(f.Name, err)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst, nil
}

func (l *loader) appendValue(dst []byte, f *field, v haul.Value, task *haul.Task) (_ []byte, err error) {
	if v.IsNull() {
		return append(dst, `\N`...), nil
	}
	if task.Notation != nil && (f.kind != haul.KindString || f.isText()) {
		if v, err = task.Notation.Apply(v, f.kind, task.Zone); err != nil {
			return nil, err
		}
	}
	switch f.kind {
	case haul.KindString:
		return l.appendOther(dst, f, v, task)
	case haul.KindBytes:
		v, err := v.Convert(haul.KindBytes, nil)
		return hex.AppendEncode(append(dst, `\\x`...), v.Raw()), err
	case haul.KindBool:
		return appendBool(dst, v)
	}
	if v.Kind() == haul.KindString {
		switch text := v.Raw(); {
		case table.NullInNumbers.If(l.emptyAsNull).IsNull(v, f.kind):
			task.Note(table.NoteEmpty, 1)
			return append(dst, `\N`...), nil
		case notFinite(text):
			return append(dst, text...), nil
		case f.Source.Native.Verbatim && f.Source.Kind >= haul.KindDate:
			return f.appendFarDate(dst, text)
		}
	}
	switch {
	case f.kind >= haul.KindDate:
		return l.appendDate(dst, f, v, task)
	case v.Kind() >= haul.KindDate:
		return nil, fmt.Errorf("the %s %v is not a number", v.Kind(), v)
	case f.kind == haul.KindLong:
		return l.appendInteger(dst, v, task)
	case f.kind == haul.KindDouble:
		return l.appendFloat(dst, f, v, task)
	}
	return l.appendNumeric(dst, f, v, task)
}

// TakesVerbatim asks for what only PostgreSQL holds, which comes as text: NaN, the infinities, and years outside 1 to 9999.
// It also asks for ClickHouse's arrays of strings that are not UTF-8, which a bytea[] holds.
func (writeDialect) TakesVerbatim(_ int, from record.Native) bool {
	return from.Store == "postgres" || from.Store == "clickhouse" && elementType(from) != ""
}

// appendFarDate is for a year outside 1 to 9999, which cannot be converted or rounded here.
func (f *field) appendFarDate(dst, text []byte) ([]byte, error) {
	if f.kind != f.Source.Kind || secondDigits(text) > f.secondScale() {
		return nil, fmt.Errorf("%s is outside the years 1 to 9999, so it needs a column of its own type and precision", text)
	}
	return append(dst, text...), nil
}

// notFinite knows the words for what no kind holds, as a cast to text gives them.
func notFinite(text []byte) bool {
	return string(text) == "NaN" || bytes.EqualFold(bytes.TrimPrefix(text, []byte("-")), []byte("infinity"))
}

// appendBool spells what both boolean and bit(1) read.
func appendBool(dst []byte, v haul.Value) ([]byte, error) {
	if text := v.Raw(); string(text) == "t" || string(text) == "f" { // as the server itself prints them
		v = haul.Bool(text[0] == 't')
	}
	set, err := v.Bool()
	if set {
		return append(dst, '1'), err
	}
	return append(dst, '0'), err
}

// appendOther spells a value for text, or for a type that the server reads from text.
func (l *loader) appendOther(dst []byte, f *field, v haul.Value, task *haul.Task) (_ []byte, err error) {
	if f.element != nil || f.arrayToJSON != nil {
		if v, err = l.respell(f, v, task); err != nil {
			return nil, err
		}
	}
	switch kind := v.Kind(); {
	case kind == haul.KindBytes && f.oid == pgtype.UUIDOID && len(v.Raw()) == 16:
		return hex.AppendEncode(dst, v.Raw()), nil
	case kind == haul.KindString, kind == haul.KindBytes:
		return appendText(dst, v.Raw()), l.checkOther(f, v.Raw(), task)
	case f.oid == pgtype.BitOID || f.oid == pgtype.VarbitOID:
		return appendBits(dst, f, v)
	case kind == haul.KindTime && (f.oid == pgtype.TimetzOID || f.oid == pgtype.IntervalOID && intervalOf(f.columnType).last == second):
		return l.appendTime(dst, f, v, task)
	}
	start := len(dst)
	dst = v.In(task.Zone).Append(dst)
	return dst, l.checkOther(f, dst[start:], task)
}

func (l *loader) checkOther(f *field, text []byte, task *haul.Task) error {
	if err := f.checkText(text); err != nil || f.check == nil {
		return err
	}
	return f.check.run(text, l.round, task)
}

func (f *field) checkText(text []byte) error {
	switch {
	case !utf8.Valid(text):
		return errors.New("the text is not valid UTF-8")
	case bytes.IndexByte(text, 0) >= 0:
		return errors.New("PostgreSQL cannot store the character NUL in text")
	case f.oid == pgtype.QCharOID && len(text) == len(`\377`) && text[0] == '\\' && consistsOf(text[1:], "01234567"): // as the server prints a byte
	case len(text) > f.maxBytes, len(text) > f.maxChars && utf8.RuneCount(text) > f.maxChars:
		return fmt.Errorf("%d characters are too long for %s", utf8.RuneCount(text), f.Type)
	}
	return nil
}

var escapes = [256]string{'\t': `\t`, '\n': `\n`, '\r': `\r`, '\\': `\\`}

func appendText(dst, text []byte) []byte {
	done := 0
	for i, b := range text {
		if b == '\\' || b <= '\r' && escapes[b] != "" {
			dst, done = append(append(dst, text[done:i]...), escapes[b]...), i+1
		}
	}
	return append(dst, text[done:]...)
}

// appendBits spells a number in binary, as wide as a bit(n) needs it.
func appendBits(dst []byte, f *field, v haul.Value) ([]byte, error) {
	if v.Kind() == haul.KindBool {
		v, _ = v.Convert(haul.KindLong, nil) // every bool converts
	}
	var buffer [64]byte
	n, err := strconv.ParseUint(string(v.Append(buffer[:0])), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%.64s is not a number of up to 64 bits", v)
	}
	bits := strconv.AppendUint(buffer[:0], n, 2)
	for width := len(bits); f.oid == pgtype.BitOID && width < f.modifier; width++ {
		dst = append(dst, '0')
	}
	return append(dst, bits...), nil
}

func (l *loader) appendInteger(dst []byte, v haul.Value, task *haul.Task) ([]byte, error) {
	n, notLong := l.round.Long(v, task)
	if notLong == nil {
		return strconv.AppendInt(dst, n, 10), nil
	}
	if set, err := v.Bool(); err == nil { // text files spell a bool as true or false
		return appendBool(dst, haul.Bool(set))
	}
	return nil, notLong
}

func (l *loader) appendFloat(dst []byte, f *field, v haul.Value, task *haul.Task) ([]byte, error) {
	x, err := l.round.Float(v, f.oid == pgtype.Float4OID, task)
	return haul.Double(x).Append(dst), err
}

// appendNumeric leaves rounding to the server.
func (l *loader) appendNumeric(dst []byte, f *field, v haul.Value, task *haul.Task) (_ []byte, err error) {
	start := len(dst)
	switch v.Kind() {
	case haul.KindDouble:
		x, _ := v.Double() // it is a double, so there is no error
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return v.Append(dst), nil
		}
		dst = strconv.AppendFloat(dst, x, 'f', -1, 64)
	case haul.KindLong:
		dst = v.Append(dst)
	default:
		if v, err = v.Convert(haul.KindDecimal, nil); err != nil {
			return nil, err
		}
		dst = v.Append(dst)
	}
	if f.scale != unlimited && scaleOf(dst[start:]) > f.scale {
		err = l.round.Admit(v, task)
	}
	return dst, err
}

// scaleOf returns the place of a number's last digit that is not zero: 2 for 1.250, and -2 for 300.
func scaleOf(number []byte) int {
	point := bytes.IndexByte(number, '.')
	if point < 0 {
		point = len(number)
	}
	switch end := len(bytes.TrimRight(number, "-0.")); {
	case end == 0:
		return math.MinInt
	case end > point:
		return end - point - 1
	default:
		return end - point
	}
}

func (l *loader) appendTime(dst []byte, f *field, v haul.Value, task *haul.Task) ([]byte, error) {
	span, err := l.round.Span(v, f.tick, task)
	if f.oid != pgtype.IntervalOID && (span < 0 || span > 24*time.Hour) {
		return nil, fmt.Errorf("%v is not a time of day; an interval column would hold it", v)
	}
	return haul.Time(span).Append(dst), err
}

func (l *loader) appendDate(dst []byte, f *field, v haul.Value, task *haul.Task) (_ []byte, err error) {
	if f.kind == haul.KindTime {
		return l.appendTime(dst, f, v, task)
	}
	v, err = l.round.Calendar(v, f.kind, f.tick, task)
	dst = v.Append(dst)
	if f.kind == haul.KindInstant {
		dst = append(dst, "+00"...)
	}
	return dst, err
}

package record

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rowhaul/haul/internal/java/javadate"
)

// Spellings says how strings stand for dates and bytes. Patterns are those of Java's
// SimpleDateFormat, such as "dd/MM/yyyy". An empty one keeps the form of [Value.Append].
type Spellings struct {
	// DateTime also spells instants, as the wall clock of the job's zone.
	DateTime, Date, Time string
	// Extra lists more patterns, for reading only.
	Extra []string
	// Charset is that of bytes that are text. Nil means UTF-8.
	Charset Charset
	// Base64 decodes a string that becomes bytes, as text files spell them. It comes before Charset.
	Base64 bool
}

// Charset converts between UTF-8 and another encoding, for many goroutines at once.
// What it cannot convert exactly is an error.
type Charset interface {
	Encode(text []byte) ([]byte, error)
	Decode(data []byte) ([]byte, error)
}

// Notation applies [Spellings] wherever a job turns a date or bytes into a string, or back.
// A nil Notation changes nothing.
type Notation struct {
	// write is indexed by kind.
	write [KindInstant + 1]*javadate.Pattern
	// readTime is readDate with the pattern for times in front.
	readDate, readTime []*javadate.Pattern
	charset            Charset
	base64             bool
}

// NewNotation checks the patterns. Text is read by the first of DateTime, Date and Extra that matches
// all of it, and otherwise as [Parse] reads it. For a time, Time is tried before them.
func NewNotation(s Spellings) (*Notation, error) {
	var patterns []*javadate.Pattern
	for _, text := range append([]string{cmp.Or(s.Time, "HH:mm:ss"), cmp.Or(s.DateTime, "yyyy-MM-dd HH:mm:ss"), cmp.Or(s.Date, "yyyy-MM-dd")}, s.Extra...) {
		pattern, err := javadate.Compile(text)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	n := &Notation{readTime: patterns, readDate: patterns[1:], charset: s.Charset}
	if n.base64 = s.Base64; s.Base64 && s.DateTime+s.Date+s.Time == "" && len(s.Extra) == 0 {
		n.readTime, n.readDate = nil, nil
	}
	if s.Time != "" {
		n.write[KindTime] = patterns[0]
	}
	if s.DateTime != "" {
		n.write[KindDateTime], n.write[KindInstant] = patterns[1], patterns[1]
	}
	if s.Date != "" {
		n.write[KindDate] = patterns[2]
	}
	return n, nil
}

// Identity tells notations apart, and is the same in every release.
func (n *Notation) Identity() string {
	if n == nil {
		return ""
	}
	text := fmt.Sprintf("%q", n.readTime)
	for _, pattern := range n.write {
		text += fmt.Sprint(" ", pattern != nil)
	}
	if n.base64 {
		text += " base64"
	}
	if n.charset != nil { // it has no name, so it is known by how it spells a few letters
		for _, letter := range "aé€łЖαğאع中國あ한ก𠀀" {
			spelt, err := n.charset.Encode([]byte(string(letter)))
			text += fmt.Sprintf(" %x %t", spelt, err == nil)
		}
	}
	return text
}

// Apply readies v for a column of the given kind. A connector calls it before [Value.Convert], or
// its own conversion. A value that the notation says nothing of comes back as it is.
func (n *Notation) Apply(v Value, kind Kind, zone *time.Location) (Value, error) {
	if n == nil {
		return v, nil
	}
	return n.apply(v, kind, zone)
}

func (n *Notation) apply(v Value, kind Kind, zone *time.Location) (result Value, err error) {
	var text []byte
	switch {
	case kind == KindString && n.write[v.kind] != nil:
		result, err = spell(n.write[v.kind], v, zone)
	case v.kind == KindString && kind == KindTime:
		result, err = readBy(n.readTime, v)
	case v.kind == KindString && kind.HasDay():
		result, err = readBy(n.readDate, v)
	case n.base64 && v.kind == KindString && kind == KindBytes:
		text, err = fromBase64(v.Raw())
		result = Bytes(text)
	case n.charset != nil && v.kind == KindString && kind == KindBytes:
		text, err = n.charset.Encode(v.Raw())
		result = Bytes(text)
	case n.charset != nil && v.kind == KindBytes && kind == KindString:
		text, err = n.charset.Decode(v.Raw())
		result = RawString(text)
	default:
		return v, nil
	}
	if err != nil {
		return Value{}, conversionError(v, kind, err)
	}
	return result, nil
}

var padded, unpadded = base64.StdEncoding.Strict(), base64.RawStdEncoding.Strict()

func fromBase64(text []byte) ([]byte, error) {
	data, err := padded.AppendDecode([]byte{}, text)
	if err != nil {
		data, err = unpadded.AppendDecode([]byte{}, text)
	}
	if err != nil {
		return nil, errors.New("it is not Base64")
	}
	return data, nil
}

func spell(pattern *javadate.Pattern, v Value, zone *time.Location) (_ Value, err error) {
	if v.kind == KindTime {
		if v.num < 0 || v.num >= int64(24*time.Hour) {
			return Value{}, fmt.Errorf("the pattern %s spells only a time of day", pattern)
		}
		v = DateTime(time.Unix(0, v.num).UTC())
	}
	t := v.utc()
	if v.kind == KindInstant || pattern.HasZone() {
		if v, err = v.instantIn(zone); err != nil {
			return Value{}, err
		}
		t = v.utc().In(cmp.Or(zone, time.UTC))
	}
	return RawString(pattern.Append(make([]byte, 0, 32), t)), nil
}

func readBy(patterns []*javadate.Pattern, v Value) (Value, error) {
	var impossible error
	for _, pattern := range patterns {
		t, err := pattern.Match(strings.TrimSpace(v.text), time.UTC)
		switch {
		case err == nil && pattern.HasZone():
			return Instant(t), nil
		case err == nil:
			return DateTime(t), nil
		case errors.Is(err, javadate.ErrNoSuch) && pattern.String() != "HH:mm:ss": // a time may exceed a day
			// Left to Parse, 2024-01-13 would get past the pattern yyyy-dd-MM.
			impossible = fmt.Errorf("as %s, %w", pattern, err)
		}
	}
	return v, impossible
}

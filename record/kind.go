package record

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the type of a [Value] or of a [Column].
type Kind uint8

// The kinds. Of the four date kinds, only an instant passes through a time zone.
const (
	KindNull     Kind = iota // NULL; in a Column, a kind left open
	KindLong                 // a 64-bit integer
	KindDouble               // a 64-bit binary float
	KindDecimal              // an exact number of any size
	KindString               // UTF-8 text
	KindBytes                // binary data
	KindBool                 // true or false
	KindDate                 // a day in the years 1 to 9999
	KindTime                 // a signed duration, such as a time of day
	KindDateTime             // a wall-clock reading with no zone
	KindInstant              // a moment, the same in every zone
)

var kindNames = []string{"null", "long", "double", "decimal", "string", "bytes", "bool", "date", "time", "datetime", "instant"}

// String returns the kind's name in lower case, such as "long".
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("kind(%d)", uint8(k))
}

// MarshalText returns the kind's name, so that stored plans do not depend on the numbering.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown kind %q: the kinds are %s", text, strings.Join(kindNames, ", "))
	}
	*k = Kind(i)
	return nil
}

// HasDay reports whether the kind is a date, a datetime or an instant.
func (k Kind) HasDay() bool { return k == KindDate || k == KindDateTime || k == KindInstant }

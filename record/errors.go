package record

import (
	"errors"
	"fmt"
	"strconv"
)

var (
	// ErrNull is what an accessor such as [Value.Long] returns for NULL.
	ErrNull = errors.New("the value is NULL")
	// ErrInexact is in the reason for a bad row that would lose digits, a fraction or a time of day
	// in its column, and that an option to round would let through.
	ErrInexact = errors.New("the column cannot hold it exactly")
)

func conversionError(v Value, kind Kind, reason error) error {
	return fmt.Errorf("cannot convert %s to %s: %w", describe(v), kind, reason)
}

// describe shows a value in a message, cut short if it is long.
func describe(v Value) string {
	const most = 64
	if len(v.text) > most {
		return fmt.Sprintf("%q... (%d bytes)", v.text[:most], len(v.text))
	}
	if v.kind == KindString || v.kind == KindBytes {
		return strconv.Quote(v.text)
	}
	return v.kind.String() + " " + v.String()
}

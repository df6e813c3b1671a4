package run

import (
	"fmt"
	"strings"

	"github.com/rowhaul/haul/internal/brief"
	"github.com/rowhaul/haul/record"
)

// MismatchError says which rows of a target differ from its source. It has [ErrMismatch], and holds no values but keys.
type MismatchError struct {
	Stream string
	// Key names the columns by which rows were paired. With none, a changed row counts as one missing and one extra.
	Key []string
	// Missing counts the rows that only the source has, Extra those that only the target has, and Changed the pairs that differ.
	Missing, Extra, Changed int64
	// Rows are the first ten that differ, by key.
	Rows []RowDifference
	// Columns is for a target with no key and the right number of rows. It names those whose values differ, taken in any order.
	Columns []string
}

// RowDifference is a key under which source and target differ.
type RowDifference struct {
	Key  record.Record
	Kind Difference
	// Columns names those that differ in a changed row.
	Columns []string
}

// Difference says how a target's row differs.
type Difference string

// The differences.
const (
	RowMissing Difference = "missing"
	RowExtra   Difference = "extra"
	RowChanged Difference = "changed"
)

// columnsNamed keeps the line of a wide row short.
const columnsNamed = 12

func (e *MismatchError) Error() string {
	text := fmt.Sprintf("rows: %d missing, %d extra, %d changed", e.Missing, e.Extra, e.Changed)
	if len(e.Key) == 0 {
		text = fmt.Sprintf("rows: %d missing, %d extra; with no key, a changed row counts as both", e.Missing, e.Extra)
	}
	if len(e.Columns) > 0 {
		text += "\n  the values differ in " + brief.List(e.Columns, columnsNamed)
	}
	for _, row := range e.Rows {
		parts := make([]string, min(len(row.Key), len(e.Key)))
		for i := range parts {
			parts[i] = e.Key[i] + " = " + spellKey(row.Key[i])
		}
		text += fmt.Sprintf("\n  %-7s %s", row.Kind, strings.Join(parts, ", "))
		if len(row.Columns) > 0 {
			text += ": " + brief.List(row.Columns, columnsNamed)
		}
	}
	if more := e.Missing + e.Extra + e.Changed - int64(len(e.Rows)); more > 0 && len(e.Rows) > 0 {
		text += fmt.Sprintf("\n  and %d more", more)
	}
	return text
}

func (*MismatchError) Unwrap() error { return ErrMismatch }

func spellKey(v record.Value) string {
	switch v.Kind() {
	case record.KindNull:
		return "NULL"
	case record.KindString:
		return fmt.Sprintf("%.100q", v.String())
	case record.KindBytes:
		return fmt.Sprintf("%#.50x", v.Raw())
	}
	return fmt.Sprintf("%.100s", v.String())
}

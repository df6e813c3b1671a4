// Package drift compares a source's columns with a target's, in no store's words, for the writers that alter their tables.
package drift

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Wider returns the least column that holds the values of both, and whether that is more than to holds.
// It goes only by what the source declares, and leaves NotNull to [Nullable]. The result has to's name and no
// Native. Its kind is to's, decimal or double where no integer will do, or from's if that [IsText].
// A Length, Precision or Bits of zero is the widest.
func Wider(from, to record.Column) (wide record.Column, wider bool) {
	to.Native = record.Native{}
	wide = to
	switch {
	case IsText(from, to):
		wide = record.Column{Name: to.Name, Kind: from.Kind, NotNull: to.NotNull}
		if from.Length > 0 && (to.Kind != record.KindDecimal || to.Precision > 0) {
			wide.Length = max(from.Length, spelledLength(to))
		}
	case from.Kind == record.KindLong && to.Kind == record.KindLong:
		wide.Unsigned = from.Unsigned && to.Unsigned
		need := max(bits(from, wide.Unsigned), bits(to, wide.Unsigned))
		if need == cmp.Or(to.Bits, 64) && wide.Unsigned == to.Unsigned {
			return to, false
		}
		if wide.Bits = need; need > 64 {
			wide.Kind, wide.Bits, wide.Precision = record.KindDecimal, 0, 20
		}
	case exact(from) && exact(to):
		switch {
		case to.Kind == record.KindDecimal && to.Precision == 0, from.Kind == record.KindDecimal && from.Precision == 0 && !declared(from):
		case from.Kind == record.KindDecimal && from.Precision == 0:
			wide.Kind, wide.Precision, wide.Scale, wide.Bits, wide.Unsigned = record.KindDecimal, 0, 0, 0, false
		case from.Scale > to.Scale || wholeDigits(from) > wholeDigits(to) || to.Kind == record.KindLong && wholeDigits(from) == wholeDigits(to):
			wide.Kind, wide.Scale, wide.Bits, wide.Unsigned = record.KindDecimal, max(from.Scale, to.Scale), 0, false
			wide.Precision = max(wholeDigits(from), wholeDigits(to)) + wide.Scale
		}
	case from.Kind == to.Kind && (to.Kind == record.KindString || to.Kind == record.KindBytes):
		if to.Length > 0 && (from.Length > to.Length || from.Length == 0 && unbounded(from)) {
			wide.Length = from.Length
		}
	case from.Kind == record.KindDouble && declared(from) && to.Kind == record.KindLong && to.Bits > 0 && to.Bits <= 32:
		wide.Kind, wide.Bits, wide.Unsigned = record.KindDouble, 0, false
	case from.Kind == record.KindDouble && to.Kind == record.KindDouble:
		if to.Bits == 32 && from.Bits != 32 {
			wide.Bits = 0
		}
	case from.Kind > record.KindDate && to.Kind > record.KindDate && (from.Kind == record.KindTime) == (to.Kind == record.KindTime):
		wide.Scale = max(from.Scale, to.Scale)
	}
	return wide, wide != to
}

var textType = regexp.MustCompile(`(?i)char|text|clob|string|enum|^set\b|binary|blob|bytea`)

// IsText reports whether a table declares text or bytes where the target would parse them, and so store 007 as 7.
// Files have no other type, and SQLite and ClickHouse often keep their times as text.
func IsText(from, to record.Column) bool {
	if from.Kind != record.KindString && from.Kind != record.KindBytes || !textType.MatchString(from.Native.Type) {
		return false
	}
	if exact(to) || to.Kind == record.KindDouble || to.Kind == record.KindBool {
		return declared(from) || from.Native.Store == "clickhouse" || from.Native.Store == "sqlite" && from.Native.Column != ""
	}
	return to.Kind >= record.KindDate && declared(from)
}

// DeclaresText reports whether a table's column has a type of text or bytes, in a store that enforces it.
func DeclaresText(c record.Column) bool { return declared(c) && textType.MatchString(c.Native.Type) }

// spelledLength has room for any of a column's values as text.
func spelledLength(c record.Column) int64 {
	if exact(c) {
		return int64(wholeDigits(c) + c.Scale + len("-0."))
	}
	return 40
}

// Nullable reports whether a source declares that a column may be NULL. Text files and queries do not tell.
func Nullable(from record.Column, load connector.Load) bool {
	tells := load.Table.Name != "" && from.Native.Store != "" || slices.ContainsFunc(load.Schema, func(c record.Column) bool { return c.NotNull })
	required := func(c record.TableColumn) bool { return c.NotNull && c.Name == from.Native.Column }
	return tells && !from.NotNull && !slices.ContainsFunc(load.Table.Columns, required)
}

// Outgrows reports whether a value is one for which [Wider] would have to change a column.
func Outgrows(v record.Value, to record.Column) bool {
	switch {
	case v.IsNull():
		return false
	case to.Kind == record.KindString:
		return to.Length > 0 && int64(utf8.RuneCount(v.Raw())) > to.Length
	case to.Kind == record.KindBytes:
		return to.Length > 0 && int64(len(v.Raw())) > to.Length
	case to.Kind == record.KindLong:
		n, err := v.Long()
		return err != nil || n < 0 && to.Unsigned || math.Abs(float64(n)+0.5) > largest(to)
	case to.Kind == record.KindDecimal:
		whole, fraction, _ := bytes.Cut(bytes.TrimLeft(v.Append(nil), "-0"), []byte("."))
		return len(whole) > wholeDigits(to) || len(bytes.TrimRight(fraction, "0")) > to.Scale
	case to.Kind == record.KindDouble:
		x, err := v.Double()
		return err == nil && strconv.FormatFloat(x, 'g', -1, 32) != strconv.FormatFloat(x, 'g', -1, 64)
	}
	_, fraction, _ := bytes.Cut(v.Append(nil), []byte("."))
	digits := fraction[:len(fraction)-len(bytes.TrimLeft(fraction, "0123456789"))]
	return len(bytes.TrimRight(digits, "0")) > to.Scale
}

func exact(c record.Column) bool { return c.Kind == record.KindLong || c.Kind == record.KindDecimal }

// declared reports whether a table's own type is behind the column, in a store that enforces it.
func declared(c record.Column) bool {
	return c.Native.Column != "" && (c.Native.Store == "mysql" || c.Native.Store == "postgres")
}

// unbounded tells text of any length from a type whose length is only not told, such as a UUID.
func unbounded(c record.Column) bool {
	return declared(c) && slices.Contains([]string{"text", "character varying", "bytea", "longtext", "longblob"}, c.Native.Type)
}

// bits is the width that an integer needs in a type with or without a sign.
func bits(c record.Column, unsigned bool) int {
	if c.Unsigned && !unsigned {
		return cmp.Or(c.Bits, 64) + 1
	}
	return cmp.Or(c.Bits, 64)
}

func largest(c record.Column) float64 { return math.Exp2(float64(bits(c, false) - 1)) }

func wholeDigits(c record.Column) int {
	if c.Kind == record.KindLong {
		return int(math.Ceil(math.Log10(largest(c))))
	}
	return c.Precision - c.Scale
}

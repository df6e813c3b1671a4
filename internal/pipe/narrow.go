package pipe

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// NarrowColumns describes the targets' columns that some value of their source would not fit.
func NarrowColumns(source record.Schema, targets []connector.Target) (found []string) {
	for _, t := range targets {
		if len(t.Columns) != len(source) {
			continue
		}
		for i, to := range t.Columns {
			if why := narrower(source[i], to); why != "" {
				sentence := fmt.Sprintf("the column %s %s", cmp.Or(to.Name, source[i].Name), why)
				if !slices.Contains(found, sentence) { // shards are mostly alike
					found = append(found, sentence)
				}
			}
		}
	}
	return found
}

// HoldsAll reports whether the declared types show that a column holds every value of a source's.
func HoldsAll(from, to record.Column) bool {
	declared := from.Native.Store != "" && (from.Kind != record.KindDecimal || from.Precision > 0)
	return declared && to.Kind != record.KindNull && narrower(from, to) == ""
}

// narrower says nothing where the source does not tell what it can hold.
func narrower(from, to record.Column) string {
	fraction := from.Kind == record.KindDouble || from.Kind == record.KindDecimal && from.Scale > 0
	clock := from.Kind == record.KindDateTime || from.Kind == record.KindInstant
	switch {
	case from.Kind == record.KindNull || to.Kind == record.KindNull:
	case to.Length > 0 && from.Length > to.Length:
		return fmt.Sprintf("has a length of %d, and its source of %d", to.Length, from.Length)
	case to.Kind == record.KindString && to.Length > 0 && textLength(from) > to.Length:
		return fmt.Sprintf("has a length of %d, and its source's text up to %d", to.Length, textLength(from))
	case to.Kind == record.KindDate && clock:
		return "keeps no time of day"
	case to.Kind == record.KindTime && clock:
		return "keeps no day"
	case from.Kind == record.KindLong && to.Kind.HasDay():
		return "is a date, and its source an integer"
	case (clock || from.Kind == record.KindTime) && to.Kind > record.KindDate && from.Scale > to.Scale:
		return fmt.Sprintf("keeps %d digits of a second, and its source has %d", to.Scale, from.Scale)
	case fraction && to.Kind == record.KindLong:
		return "keeps no fraction"
	case from.Kind == record.KindDouble && to.Kind == record.KindDecimal && to.Precision > 0:
		return fmt.Sprintf("keeps %d digits after the point, and its source is a float", to.Scale)
	case from.Kind == record.KindDecimal && to.Kind == record.KindDecimal && to.Precision > 0 && from.Scale > to.Scale:
		return fmt.Sprintf("keeps %d digits after the point, and its source has %d", to.Scale, from.Scale)
	case to.Kind == record.KindDouble && significantDigits(from) > significantDigits(to):
		return fmt.Sprintf("keeps %d digits, and its source has %d", significantDigits(to), significantDigits(from))
	case largest(from) > largest(to) && largest(to) > 0:
		return "holds smaller numbers than its source"
	case to.Unsigned && !from.Unsigned && largest(from) > 0:
		return "holds no negative numbers"
	}
	return ""
}

// largest is about the size of the largest exact number that a column holds, or 0 if that is unknown.
func largest(c record.Column) float64 {
	switch {
	case c.Kind == record.KindLong && c.Unsigned, c.Kind == record.KindDecimal && c.Bits > 0 && c.Unsigned:
		return math.Exp2(float64(cmp.Or(c.Bits, 64)))
	case c.Kind == record.KindLong:
		return math.Exp2(float64(cmp.Or(c.Bits, 64) - 1))
	case c.Kind == record.KindDecimal && c.Precision > 0:
		return math.Pow10(c.Precision - c.Scale)
	}
	return 0
}

// textLength is that of the longest number or date that a column holds, or 0 if that is unknown.
func textLength(c record.Column) int64 {
	fraction := c.Scale + min(c.Scale, 1)
	switch {
	case c.Kind == record.KindLong && c.Unsigned:
		return int64(significantDigits(c))
	case c.Kind == record.KindLong, c.Kind == record.KindDecimal && c.Precision > 0:
		return int64(len("-") + significantDigits(c) - c.Scale + fraction)
	case c.Kind == record.KindDate:
		return int64(len(time.DateOnly))
	case c.Kind == record.KindDateTime || c.Kind == record.KindInstant:
		return int64(len(time.DateTime) + fraction)
	}
	return 0
}

func significantDigits(c record.Column) int {
	switch {
	case c.Kind == record.KindDouble && c.Bits == 32:
		return 6
	case c.Kind == record.KindDouble:
		return 15
	case c.Kind == record.KindLong:
		return int(math.Ceil(math.Log10(largest(c))))
	case c.Kind == record.KindDecimal:
		return c.Precision
	}
	return 0
}

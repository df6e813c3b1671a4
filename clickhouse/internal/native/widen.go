package native

import (
	"fmt"
	"strings"
)

// Widen names a type that holds every value of t and of other, whose seconds have that many digits. It is t's
// own name if t does, or if no type of its sort would.
func (t *Type) Widen(other *Type, digits int) string {
	exact := func(t *Type) bool { return t.class == classInteger || t.class == classDecimal }
	switch {
	case t.class == classInteger && other.class == classInteger:
		return t.widenInteger(other)
	case exact(t) && exact(other):
		whole, scale := max(t.precision-t.scale, other.precision-other.scale), max(t.scale, other.scale)
		fits := scale == t.scale && (whole == t.precision-t.scale && t.class == classDecimal || other.precision-other.scale < t.precision-t.scale)
		if !fits && whole+scale <= 76 {
			return fmt.Sprintf("Decimal(%d, %d)", whole+scale, scale)
		}
	case t.class != other.class:
	case t.class == classFloat || t.class == classDate:
		if other.width > t.width {
			return other.Name
		}
	case t.class == classInstant:
		// With more than seven digits, the calendar would end before some of the values that t has.
		if scale := max(t.scale, digits); (scale > t.scale || other.width > t.width) && (scale <= 7 || t.width == 4) {
			zone := ""
			if at := strings.Index(t.Name, "'"); at >= 0 {
				zone = ", " + strings.TrimSuffix(t.Name[at:], ")")
			}
			return fmt.Sprintf("DateTime64(%d%s)", scale, zone)
		}
	case t.class == classTime && digits > t.scale:
		return fmt.Sprintf("Time64(%d)", digits)
	case t.class == classEnum && len(other.codes) > len(t.codes):
		for label, code := range t.codes {
			if same, ok := other.codes[label]; !ok || same != code {
				return t.Name
			}
		}
		return other.Name
	}
	return t.Name
}

func (t *Type) widenInteger(other *Type) string {
	signed, width := t.signed || other.signed, 0
	for _, each := range []*Type{t, other} {
		if signed && !each.signed {
			width = max(width, 2*each.width)
		}
		width = max(width, each.width)
	}
	switch {
	case width > 32:
		return t.Name
	case signed:
		return fmt.Sprint("Int", 8*width)
	}
	return fmt.Sprint("UInt", 8*width)
}

package hivetype

import (
	"bytes"

	"github.com/rowhaul/haul"
)

// Form declares what a [Converter] makes of a column's values, for a format that stores them as they then are.
func (t Type) Form(source haul.Column, env haul.Env) haul.Form {
	form := haul.Form{Kind: t.ValueKind()}
	// Only rounding, a notation and Java's spelling of doubles go beyond [haul.Value.Convert].
	spellsDoubles := form.Kind == haul.KindString && (source.Kind == haul.KindDouble || source.Kind == haul.KindNull)
	if spellsDoubles || env.Round && t.Kind == Decimal || (env.Round || env.Notation != nil) && source.Kind != form.Kind {
		form.Stored = func(v haul.Value) haul.Value {
			v, _ = new(NewConverter(env, nil)).Convert(t, v) // the row is rejected if this fails
			return v
		}
	}
	switch t.Kind {
	case Char:
		form.Normalize = withoutPadding
	case Float:
		form.Normalize = asFloat
	}
	return form
}

func withoutPadding(v haul.Value) haul.Value {
	if v.Kind() != haul.KindString {
		return v
	}
	return haul.RawString(bytes.TrimRight(v.Raw(), " "))
}

func asFloat(v haul.Value) haul.Value {
	if v.Kind() == haul.KindDouble {
		if f, err := v.Float(); err == nil {
			return haul.Double(float64(f))
		}
	}
	return v
}

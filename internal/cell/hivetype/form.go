package hivetype

import (
	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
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
		form.Normalize = table.TrimPadding
	case Float:
		form.Normalize = table.AsFloat32
	}
	return form
}

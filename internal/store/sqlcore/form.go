package sqlcore

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Keeping says what a column makes of the values that it is given.
type Keeping struct {
	Kind haul.Kind
	// Encode is the writer's own conversion, for a value that [haul.Value.Convert] or Fits refuses.
	Encode func(haul.Value) (haul.Value, error)
	// OwnConversion has Encode take every value of another kind.
	OwnConversion bool
	// Once has Encode take every value that is written, and none that is read back.
	Once bool
	// Fits, if not nil, reports whether a value of the kind needs no rounding.
	Fits func(haul.Value) bool
	// Settle, if not nil, maps the values that the server does not tell apart to one that it can read.
	Settle func(haul.Value) haul.Value
	// Searchable means that a literal finds a value, though the column is not [Column.Ordered].
	Searchable bool
	// Caveat, if any, is logged when the comparison may fail for a right copy.
	Caveat string
}

// notCompared is the form of a column whose values the database supplies.
var notCompared = haul.Form{Normalize: func(haul.Value) haul.Value { return haul.Null() }}

func (k Keeping) form(source haul.Column, env haul.Env) haul.Form {
	if k.Once {
		return haul.Form{Kind: k.Kind, Stored: func(v haul.Value) haul.Value {
			if kept, err := k.Encode(v); err == nil {
				return kept
			}
			return v // NULL, or a bad row
		}}
	}
	if source.Kind == k.Kind && k.Fits == nil && k.Settle == nil && !k.OwnConversion {
		return haul.Form{Kind: k.Kind}
	}
	return haul.Form{Kind: k.Kind, Normalize: func(v haul.Value) haul.Value {
		if v.IsNull() {
			return v
		}
		kept, ok := v, v.Kind() == k.Kind
		if !ok && !k.OwnConversion {
			var err error
			if kept, err = env.Notation.Apply(v, k.Kind, env.Zone); err == nil {
				kept, err = kept.Convert(k.Kind, env.Zone)
			}
			ok = err == nil
		}
		if !ok || k.Fits != nil && !k.Fits(kept) {
			var err error
			if kept, err = k.Encode(v); err != nil {
				return v // a bad row
			}
		}
		if k.Settle != nil && !kept.IsNull() {
			return k.Settle(kept)
		}
		return kept
	}}
}

// QuietTask returns a task for [Keeping.Encode], whose notes go nowhere.
func QuietTask(env haul.Env) *haul.Task { return &haul.Task{Env: env, Tally: noTally{}} }

type noTally struct{}

func (noTally) Reject(_ haul.Record, reason error) error { return reason }
func (noTally) Note(string, int64)                       {}
func (noTally) Ignore(int64)                             {}

// FitsScale returns [Keeping.Fits] for a decimal column, or nil if all of the source's values fit.
func FitsScale(source haul.Column, scale int) func(haul.Value) bool {
	if scale >= 0 && (source.Kind == haul.KindLong || source.Kind == haul.KindDecimal && source.Precision > 0 && source.Scale <= scale) {
		return nil
	}
	return func(v haul.Value) bool {
		_, fraction, _ := bytes.Cut(v.Raw(), []byte("."))
		return len(fraction) <= scale
	}
}

// FitsTick returns [Keeping.Fits] for a column of times, datetimes or instants.
func FitsTick(tick time.Duration) func(haul.Value) bool {
	return func(v haul.Value) bool {
		if v.Kind() == haul.KindTime {
			span, _ := v.Duration() // it is a time, so there is no error
			return span%tick == 0
		}
		t, _ := v.Time() // it is on the calendar, so there is no error
		return time.Duration(t.Nanosecond())%tick == 0
	}
}

// SettleSingle is for a column of four-byte floats.
func SettleSingle(v haul.Value) haul.Value {
	if single, err := v.Float(); err == nil {
		return haul.Double(float64(single))
	}
	return v
}

// SettleChar is for a column that pads text with blanks, or trims them.
func SettleChar(v haul.Value) haul.Value { return haul.RawString(bytes.TrimRight(v.Raw(), " ")) }

var uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")

// SettleUUID is for a column that reads a UUID in either case, with or without hyphens.
func SettleUUID(v haul.Value) haul.Value {
	return haul.String(strings.ToLower(uuidPunctuation.Replace(v.String())))
}

// SettleJSON returns [Keeping.Settle] for a column that parses JSON, and keeps the last of equal keys.
// number returns the part of a number that it keeps.
func SettleJSON(number func(text string) string) func(haul.Value) haul.Value {
	var settle func(node any) any
	settle = func(node any) any {
		switch node := node.(type) {
		case json.Number:
			return json.Number(number(string(node)))
		case []any:
			for i := range node {
				node[i] = settle(node[i])
			}
		case map[string]any:
			for key := range node {
				node[key] = settle(node[key])
			}
		}
		return node
	}
	return func(v haul.Value) haul.Value {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(v.Raw()))
		if decoder.UseNumber(); decoder.Decode(&document) != nil {
			return v
		}
		text, err := json.Marshal(settle(document))
		if err != nil {
			return v
		}
		return haul.RawString(text)
	}
}

// Chain returns the function that applies first and then second. Either may be nil.
func Chain(first, second func(haul.Value) haul.Value) func(haul.Value) haul.Value {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(v haul.Value) haul.Value { return second(first(v)) }
}

// TakesVerbatim implements [connector.VerbatimTaker] for a dialect that has that method.
func (w *writer) TakesVerbatim(column int, from record.Native) bool {
	taker, ok := w.dialect.(connector.VerbatimTaker)
	return ok && taker.TakesVerbatim(column, from)
}

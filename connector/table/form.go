package table

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Storage says what a column makes of the values that it is given, so that a copy can be verified.
// Only Kind and Encode are required.
type Storage struct {
	// Kind is the kind in which values are compared.
	Kind record.Kind
	// Encode is the writer's own conversion. It gets the values that [record.Value.Convert] or Fits refuses,
	// and returns what reading the column then gives. Its error means a bad row.
	Encode func(record.Value) (record.Value, error)
	// OwnConversion gives Encode every value of another kind.
	OwnConversion bool
	// Once gives Encode every value that is written, and none that is read back.
	// It is for a conversion that must not be made twice.
	Once bool
	// Fits, if not nil, reports whether the column stores a value of the kind unchanged.
	Fits func(record.Value) bool
	// Normalize, if not nil, maps the values that the store does not tell apart to one of them.
	Normalize func(record.Value) record.Value
	// Empty is the writer's rule for empty strings.
	Empty EmptyText
}

// Form returns the form in which the values of a source's column are compared.
func (s Storage) Form(source record.Column, env connector.Env) connector.Form {
	if source.Kind != record.KindString && source.Kind != record.KindNull {
		s.Empty = KeepEmpty
	}
	switch {
	case s.Once:
		return connector.Form{Kind: s.Kind, Normalize: s.Normalize, Stored: func(v record.Value) record.Value {
			if stored, err := s.Encode(v); err == nil {
				return stored
			}
			return v // NULL, or a bad row
		}}
	case source.Kind == s.Kind && s.Fits == nil && s.Normalize == nil && !s.OwnConversion && s.Empty == KeepEmpty:
		return connector.Form{Kind: s.Kind}
	}
	return connector.Form{Kind: s.Kind, Normalize: func(v record.Value) record.Value {
		if v.IsNull() || s.Empty.IsNull(v, s.Kind) {
			return record.Null()
		}
		stored, ok := v, v.Kind() == s.Kind
		if !ok && !s.OwnConversion {
			var err error
			if stored, err = env.Notation.Apply(v, s.Kind, env.Zone); err == nil {
				stored, err = stored.Convert(s.Kind, env.Zone)
			}
			ok = err == nil
		}
		if !ok || s.Fits != nil && !s.Fits(stored) {
			var err error
			if stored, err = s.Encode(v); err != nil {
				return v // a bad row
			}
		}
		if s.Normalize != nil && !stored.IsNull() {
			stored = s.Normalize(stored)
		}
		if s.Empty.IsNull(stored, s.Kind) { // as a CHAR of blanks now is
			return record.Null()
		}
		return stored
	}}
}

// QuietTask returns a task for [Storage.Encode], whose notes go nowhere.
func QuietTask(env connector.Env) *connector.Task { return &connector.Task{Env: env, Tally: noTally{}} }

type noTally struct{}

func (noTally) Reject(_ record.Record, reason error) error { return reason }
func (noTally) Note(string, int64)                         {}
func (noTally) Ignore(int64)                               {}

// FitsNone is [Storage.Fits] for a column that may change any value.
func FitsNone(record.Value) bool { return false }

// FitsScale returns [Storage.Fits] for a decimal column, or nil if all of the source's values fit.
func FitsScale(source record.Column, scale int) func(record.Value) bool {
	if scale >= 0 && (source.Kind == record.KindLong || source.Kind == record.KindDecimal && source.Precision > 0 && source.Scale <= scale) {
		return nil
	}
	return func(v record.Value) bool {
		_, fraction, _ := bytes.Cut(v.Raw(), []byte("."))
		return len(fraction) <= scale
	}
}

// FitsTick returns [Storage.Fits] for a column of times, datetimes or instants.
func FitsTick(tick time.Duration) func(record.Value) bool {
	return func(v record.Value) bool {
		if v.Kind() == record.KindTime {
			span, _ := v.Duration() // it is a time, so there is no error
			return span%tick == 0
		}
		t, _ := v.Time() // it is on the calendar, so there is no error
		return time.Duration(t.Nanosecond())%tick == 0
	}
}

// AsFloat32 is [Storage.Normalize] for a column of four-byte floats.
func AsFloat32(v record.Value) record.Value {
	if v.Kind() != record.KindDouble {
		return v
	}
	if single, err := v.Float(); err == nil {
		return record.Double(float64(single))
	}
	return v
}

// TrimPadding is [Storage.Normalize] for a column that pads text with blanks, or trims them.
func TrimPadding(v record.Value) record.Value {
	if v.Kind() != record.KindString {
		return v
	}
	return record.RawString(bytes.TrimRight(v.Raw(), " "))
}

var uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")

// PlainUUID is [Storage.Normalize] for a column that reads a UUID in either case, with or without hyphens.
func PlainUUID(v record.Value) record.Value {
	return record.String(strings.ToLower(uuidPunctuation.Replace(v.String())))
}

// SortedJSON returns [Storage.Normalize] for a column that parses JSON, and keeps the last of equal keys.
// number returns the part of a number that it keeps.
func SortedJSON(number func(text string) string) func(record.Value) record.Value {
	var respell func(node any) any
	respell = func(node any) any {
		switch node := node.(type) {
		case json.Number:
			return json.Number(number(string(node)))
		case []any:
			for i := range node {
				node[i] = respell(node[i])
			}
		case map[string]any:
			for key := range node {
				node[key] = respell(node[key])
			}
		}
		return node
	}
	return func(v record.Value) record.Value {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(v.Raw()))
		decoder.UseNumber()
		if decoder.Decode(&document) != nil {
			return v
		}
		text, err := json.Marshal(respell(document))
		if err != nil {
			return v
		}
		return record.RawString(text)
	}
}

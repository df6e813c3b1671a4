// Package native converts between haul's values and the columns of ClickHouse's Native format.
//
// The driver's own conversions allocate for each cell, and wrap numbers and dates that are out of
// range. So it is left to carry whole columns, whose bytes are made and read here.
package native

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

type class uint8

const (
	classNothing class = iota
	classInteger
	classDecimal
	classFloat
	classBool
	classString
	classFixedString
	classEnum
	classUUID
	classIPv4
	classIPv6
	classDate
	classInstant
	classTime
	classArray
	classMap // laid out as an array of pairs
	classTuple
)

// Type is a parsed column type.
type Type struct {
	// Name is as the server spells it, without Nullable and LowCardinality.
	Name     string
	Nullable bool

	declared         string // with them
	class            class
	dictionary       bool
	width            int // of a value in bytes; zero if it varies
	signed           bool
	precision, scale int
	elements         []*Type
	fields           []string // of a tuple that names its elements
	labels           map[int64]string
	codes            map[string]int64
}

// Store is ClickHouse's name in [record.Native].
const Store = "clickhouse"

// Parse reads a type as the server spells it.
func Parse(text string) (*Type, error) {
	text = strings.TrimSpace(text)
	t, err := parse(text)
	if err == nil {
		t.declared = text
	}
	return t, err
}

func parse(text string) (*Type, error) {
	head, rest, _ := strings.Cut(text, "(")
	args := SplitList(strings.TrimSuffix(rest, ")"))
	if t, ok := simple(head); ok {
		t.Name = text
		return &t, nil
	}
	if alias := geometry(head); alias != "" {
		return Parse(alias)
	}
	t := &Type{Name: text}
	if len(args) == 0 {
		return nil, unsupported(text)
	}
	first, _ := strconv.Atoi(args[0]) // the types that need a number check its range
	switch head {
	case "Nullable", "LowCardinality", "SimpleAggregateFunction":
		inner, err := Parse(args[len(args)-1])
		if err != nil || head == "Nullable" && inner.Nested() {
			return nil, unsupported(text)
		}
		inner.Nullable = inner.Nullable || head == "Nullable"
		inner.dictionary = inner.dictionary || head == "LowCardinality"
		return inner, nil
	case "FixedString":
		t.class, t.width = classFixedString, first
		return t, need(first > 0, text)
	case "DateTime64", "Time64":
		t.class, t.width, t.signed, t.scale = classInstant, 8, true, first
		if head == "Time64" {
			t.class = classTime
		}
		return t, need(first >= 0 && first <= 9, text)
	case "Decimal":
		t.class, t.signed, t.precision, t.width = classDecimal, true, first, 4
		t.scale, _ = strconv.Atoi(args[len(args)-1])
		for _, digits := range []int{9, 18, 38} {
			if first > digits {
				t.width *= 2
			}
		}
		return t, need(len(args) == 2 && first > 0 && first <= 76 && t.scale >= 0 && t.scale <= first, text)
	case "Enum8", "Enum16":
		t.class, t.signed, t.width = classEnum, true, len(head)-len("Enum")
		return t, t.parseLabels(args)
	case "Array":
		t.class = classArray
		return t, t.parseElements(args[:1])
	case "Nested":
		return Parse("Array(Tuple(" + rest + ")")
	case "Map":
		pair := &Type{Name: text, class: classTuple}
		t.class, t.elements = classMap, []*Type{pair}
		if err := pair.parseElements(args); err != nil {
			return nil, err
		}
		return t, need(len(args) == 2 && !pair.elements[0].Nested(), text)
	case "Tuple":
		t.class = classTuple
		return t, t.parseElements(args)
	}
	return nil, unsupported(text)
}

func simple(name string) (Type, bool) {
	if bits, ok := strings.CutPrefix(strings.TrimPrefix(name, "U"), "Int"); ok {
		switch n, _ := strconv.Atoi(bits); n {
		case 8, 16, 32, 64, 128, 256:
			return Type{class: classInteger, width: n / 8, signed: name[0] == 'I', precision: int(float64(n)*math.Log10(2)) + 1}, true
		}
	}
	switch name {
	case "Nothing":
		return Type{class: classNothing}, true
	case "BFloat16":
		return Type{class: classFloat, width: 2}, true
	case "Float32":
		return Type{class: classFloat, width: 4}, true
	case "Float64":
		return Type{class: classFloat, width: 8}, true
	case "Bool":
		return Type{class: classBool, width: 1}, true
	case "String":
		return Type{class: classString}, true
	case "UUID":
		return Type{class: classUUID, width: 16}, true
	case "IPv4":
		return Type{class: classIPv4, width: 4}, true
	case "IPv6":
		return Type{class: classIPv6, width: 16}, true
	case "Date":
		return Type{class: classDate, width: 2}, true
	case "Date32":
		return Type{class: classDate, width: 4, signed: true}, true
	case "DateTime":
		return Type{class: classInstant, width: 4}, true
	case "Time":
		return Type{class: classTime, width: 4, signed: true}, true
	}
	return Type{}, false
}

func geometry(name string) string {
	switch name {
	case "Point":
		return "Tuple(Float64, Float64)"
	case "Ring", "LineString":
		return "Array(Point)"
	case "Polygon", "MultiLineString":
		return "Array(Ring)"
	case "MultiPolygon":
		return "Array(Polygon)"
	}
	return ""
}

func (t *Type) parseLabels(args []string) error {
	t.labels, t.codes = map[int64]string{}, map[string]int64{}
	for _, arg := range args {
		label, rest := CutQuoted(arg)
		code, err := strconv.ParseInt(strings.Trim(rest, " ="), 10, 16)
		if err != nil {
			return unsupported(t.Name)
		}
		t.labels[code], t.codes[label] = label, code
	}
	return nil
}

func (t *Type) parseElements(args []string) error {
	for _, arg := range args {
		if name, rest := CutQuoted(arg); rest != arg {
			t.fields, arg = append(t.fields, name), rest
		} else if name, rest, ok := strings.Cut(arg, " "); ok && !strings.Contains(name, "(") {
			t.fields, arg = append(t.fields, name), rest
		}
		element, err := Parse(arg)
		if err != nil {
			return err
		}
		t.elements = append(t.elements, element)
	}
	return need(t.fields == nil || len(t.fields) == len(t.elements), t.Name)
}

func need(ok bool, name string) error {
	if !ok {
		return unsupported(name)
	}
	return nil
}

func unsupported(name string) error { return fmt.Errorf("the type %s is not supported", name) }

// Nested reports whether values of the type travel as JSON.
func (t *Type) Nested() bool { return t.class >= classArray }

// Text reports whether the type is String or FixedString.
func (t *Type) Text() bool { return t.class == classString || t.class == classFixedString }

// Ordered reports whether comparisons with constants put every value that is not NULL in its place.
// For floats they do not, because of NaN.
func (t *Type) Ordered() bool {
	return t.class != classNothing && t.class != classFloat && t.class != classTime && !t.Nested()
}

// Column describes the values that a [Vector] of the type gives.
func (t *Type) Column(name string) haul.Column {
	column := haul.Column{Name: name, Kind: haul.KindString, NotNull: !t.Nullable, Scale: t.scale, Native: record.Native{Store: Store, Type: t.declared}}
	switch {
	case t.isLong():
		column.Kind, column.Bits, column.Unsigned = haul.KindLong, 8*t.width%64, !t.signed
	case t.class == classInteger, t.class == classDecimal:
		column.Kind, column.Precision = haul.KindDecimal, t.precision
	case t.class == classFloat:
		column.Kind, column.Bits = haul.KindDouble, 8*t.width%64
	case t.class == classFixedString:
		column.Length = int64(t.width)
	case t.class == classBool:
		column.Kind = haul.KindBool
	case t.class == classDate:
		column.Kind = haul.KindDate
	case t.class == classInstant:
		column.Kind = haul.KindInstant
	case t.class == classTime:
		column.Kind = haul.KindTime
	}
	return column
}

func (t *Type) isLong() bool {
	return t.class == classInteger && (t.width < 8 || t.width == 8 && t.signed)
}

// ticks is how many units of a date or time type make a second.
func (t *Type) ticks() int64 { return int64(math.Pow10(t.scale)) }

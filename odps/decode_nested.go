package odps

import (
	"errors"
	"math"

	"github.com/aliyun/aliyun-odps-go-sdk/odps/datatype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

// On the wire an array is a length and its elements, a map is an array of keys and one of values,
// and a struct is its fields. Each element and field follows a flag that is set for NULL.

// appendJSON reads a value into d.json.
func (d *decoder) appendJSON(t *dataType, inArray bool) {
	switch t.id {
	case datatype.ARRAY:
		d.json = append(d.json, '[')
		for i, n := uint64(0), d.uvarint(); i < n && d.fault == nil; i++ {
			d.separate(i)
			d.appendElement(t.parts[0], true)
		}
		d.json = append(d.json, ']')
	case datatype.MAP:
		d.appendMap(t)
	case datatype.STRUCT:
		d.json = append(d.json, '{')
		for i, field := range t.parts {
			d.separate(uint64(i))
			d.json = append(jsoncell.AppendString(d.json, haul.String(t.fields[i]).Raw()), ':')
			d.appendElement(field, false)
		}
		d.json = append(d.json, '}')
	default:
		v := d.scalar(t)
		d.appendScalar(v, d.isBare(v, inArray))
	}
}

// isBare reports whether a scalar is written without quotes.
func (d *decoder) isBare(v haul.Value, inArray bool) bool {
	switch v.Kind() {
	case haul.KindBool:
		return !d.nestedStrings
	case haul.KindDouble:
		if f, _ := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) {
			return false
		}
		fallthrough
	case haul.KindLong, haul.KindDecimal:
		return inArray || !d.nestedStrings
	default:
		return false
	}
}

func (d *decoder) appendElement(t *dataType, inArray bool) {
	if d.uvarint() != 0 {
		d.json = append(d.json, "null"...)
		return
	}
	d.appendJSON(t, inArray)
}

func (d *decoder) appendMap(t *dataType) {
	base := len(d.keys)
	n := d.uvarint()
	for i := uint64(0); i < n && d.fault == nil; i++ {
		key := haul.Null()
		if d.uvarint() == 0 {
			key = d.scalar(t.parts[0])
		} else {
			d.badValue = errors.New("a map has a NULL key, which JSON cannot hold")
		}
		d.keys = append(d.keys, key)
	}
	if d.uvarint() != n {
		d.fail(errDamaged)
	}
	d.json = append(d.json, '{')
	for i := uint64(0); i < n && d.fault == nil; i++ {
		d.separate(i)
		d.appendScalar(d.keys[base+int(i)], false)
		d.json = append(d.json, ':')
		d.appendElement(t.parts[1], false)
	}
	d.json, d.keys = append(d.json, '}'), d.keys[:base]
}

func (d *decoder) separate(i uint64) {
	if i > 0 {
		d.json = append(d.json, ',')
	}
}

func (d *decoder) appendScalar(v haul.Value, bare bool) {
	if d.nestedStrings && v.Kind() == haul.KindInstant {
		// An instant keeps its own spelling where the clocks went back, and the reading would stand for another.
		reading, _ := v.Convert(haul.KindDateTime, d.zone) // NULL outside the years 1 to 9999
		if back, _ := reading.Convert(haul.KindInstant, d.zone); back == v {
			v = reading
		}
	}
	switch {
	case bare:
		d.json = v.Append(d.json)
	case v.Kind() == haul.KindString:
		d.json = jsoncell.AppendString(d.json, v.Raw())
	case v.Kind() == haul.KindBytes:
		d.json = jsoncell.AppendValue(d.json, v)
	default:
		d.json = append(v.Append(append(d.json, '"')), '"')
	}
}

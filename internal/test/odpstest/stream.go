package odpstest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Row holds values as they travel: nil, int64 (integers, a DATE's days, a DATETIME's milliseconds),
// bool, float32, float64, string (text, binary, decimals), [Timestamp], []any (an array or a
// struct's fields) and [Map].
type Row []any

// Timestamp is a TIMESTAMP or TIMESTAMP_NTZ.
type Timestamp struct {
	Seconds int64
	Nanos   int32
}

// Map is a MAP.
type Map struct{ Keys, Values []any }

const (
	endOfRow       = 33553408
	streamCount    = 33554430
	streamChecksum = 33554431
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// shape is as much of a type as the record stream shows.
type shape struct {
	name  string
	parts []shape
}

func parseShape(spelling string) shape {
	name, inner, _ := strings.Cut(strings.TrimSuffix(spelling, ">"), "<")
	name, _, _ = strings.Cut(name, "(")
	s := shape{name: name}
	switch name {
	case "tinyint", "smallint", "int", "date", "datetime", "interval_year_month":
		s.name = "bigint"
	case "timestamp_ntz":
		s.name = "timestamp"
	}
	for _, part := range splitList(inner) {
		if name == "struct" {
			_, part, _ = strings.Cut(part, ":")
		}
		s.parts = append(s.parts, parseShape(part))
	}
	return s
}

func (s shape) wire() protowire.Type {
	switch s.name {
	case "bigint", "boolean":
		return protowire.VarintType
	case "float":
		return protowire.Fixed32Type
	case "double":
		return protowire.Fixed64Type
	}
	return protowire.BytesType
}

// encoder makes a stream, and the bytes that a row's checksum covers.
type encoder struct{ out, summed []byte }

func encodeRows(columns []column, picked []int, rows []Row) []byte {
	var e encoder
	var sums []byte
	for _, row := range rows {
		sum := e.row(columns, picked, row)
		e.trailer(endOfRow, uint64(sum))
		sums = binary.LittleEndian.AppendUint32(sums, sum)
	}
	e.trailer(streamCount, protowire.EncodeZigZag(int64(len(rows))))
	e.trailer(streamChecksum, uint64(crc32.Checksum(sums, castagnoli)))
	return e.out
}

func (e *encoder) row(columns []column, picked []int, row Row) (checksum uint32) {
	e.summed = e.summed[:0]
	for i, at := range picked {
		if s := columns[at].shape; row[at] != nil {
			e.out = protowire.AppendTag(e.out, protowire.Number(i+1), s.wire())
			e.summed = binary.LittleEndian.AppendUint32(e.summed, uint32(i+1))
			e.value(s, row[at])
		}
	}
	return crc32.Checksum(e.summed, castagnoli)
}

func (e *encoder) trailer(field protowire.Number, n uint64) {
	e.out = binary.AppendUvarint(protowire.AppendTag(e.out, field, protowire.VarintType), n)
}

func (e *encoder) value(s shape, value any) {
	start := len(e.out)
	switch v := value.(type) {
	case int64:
		e.out, e.summed = binary.AppendVarint(e.out, v), binary.LittleEndian.AppendUint64(e.summed, uint64(v))
	case bool:
		e.out = binary.AppendUvarint(e.out, protowire.EncodeBool(v))
		e.summed = append(e.summed, e.out[start:]...)
	case float32:
		e.out = protowire.AppendFixed32(e.out, math.Float32bits(v))
		e.summed = append(e.summed, e.out[start:]...)
	case float64:
		e.out = protowire.AppendFixed64(e.out, math.Float64bits(v))
		e.summed = append(e.summed, e.out[start:]...)
	case string:
		e.out, e.summed = protowire.AppendString(e.out, v), append(e.summed, v...)
	case Timestamp:
		e.value(s, v.Seconds)
		e.out, e.summed = binary.AppendVarint(e.out, int64(v.Nanos)), binary.LittleEndian.AppendUint32(e.summed, uint32(v.Nanos))
	case Map:
		e.value(shape{parts: s.parts[:1]}, v.Keys)
		e.value(shape{parts: s.parts[1:]}, v.Values)
	case []any:
		if s.name != "struct" {
			e.out = binary.AppendUvarint(e.out, uint64(len(v)))
		}
		for i, element := range v {
			e.out = binary.AppendUvarint(e.out, protowire.EncodeBool(element == nil))
			if element != nil {
				e.value(s.parts[i%len(s.parts)], element)
			}
		}
	default:
		panic(fmt.Sprintf("a row cannot hold a %T", v))
	}
}

// decoder gives zeros once it has failed.
type decoder struct {
	in  []byte
	err error
}

// decodeRows takes only a stream whose wire types, checksums and count are all right.
func decodeRows(columns []column, stream []byte) (rows []Row, err error) {
	d, row := decoder{in: stream}, make(Row, len(columns))
	all := make([]int, len(columns))
	for i := range all {
		all[i] = i
	}
	var e encoder
	var sums []byte
	for d.err == nil {
		switch field, wire := protowire.DecodeTag(d.varint()); {
		case d.err != nil:
		case field == endOfRow:
			e.out = e.out[:0]
			sum := e.row(columns, all, row)
			if uint32(d.varint()) != sum {
				return nil, fmt.Errorf("row %d has a wrong checksum", len(rows))
			}
			rows, row, sums = append(rows, row), make(Row, len(columns)), binary.LittleEndian.AppendUint32(sums, sum)
		case field == streamCount:
			count, next, sum := protowire.DecodeZigZag(d.varint()), d.varint()>>3, uint32(d.varint())
			if count != int64(len(rows)) || next != streamChecksum || sum != crc32.Checksum(sums, castagnoli) || len(d.in) > 0 {
				return nil, errors.New("the stream has a wrong count or checksum")
			}
			return rows, d.err
		case field < 1 || int(field) > len(columns) || wire != columns[field-1].shape.wire():
			return nil, fmt.Errorf("no column has the number %d and the wire type %d", field, wire)
		default:
			row[field-1] = d.value(columns[field-1].shape)
		}
	}
	return nil, d.err
}

func consume[T any](d *decoder, parse func([]byte) (T, int)) (none T) {
	v, n := parse(d.in)
	if n < 0 {
		d.in, d.err = nil, protowire.ParseError(n)
		return none
	}
	d.in = d.in[n:]
	return v
}

func (d *decoder) varint() uint64 { return consume(d, protowire.ConsumeVarint) }

func (d *decoder) value(s shape) any {
	switch s.name {
	case "bigint":
		return protowire.DecodeZigZag(d.varint())
	case "boolean":
		return d.varint() != 0
	case "float":
		return math.Float32frombits(consume(d, protowire.ConsumeFixed32))
	case "double":
		return math.Float64frombits(consume(d, protowire.ConsumeFixed64))
	case "timestamp":
		return Timestamp{protowire.DecodeZigZag(d.varint()), int32(protowire.DecodeZigZag(d.varint()))}
	case "array":
		return d.elements(s.parts, d.varint())
	case "map":
		return Map{d.elements(s.parts[:1], d.varint()), d.elements(s.parts[1:], d.varint())}
	case "struct":
		return d.elements(s.parts, uint64(len(s.parts)))
	}
	return consume(d, protowire.ConsumeString)
}

func (d *decoder) elements(shapes []shape, count uint64) []any {
	elements := []any{}
	for i := 0; uint64(i) < count && d.err == nil; i++ {
		var element any
		if d.varint() == 0 {
			element = d.value(shapes[i%len(shapes)])
		}
		elements = append(elements, element)
	}
	return elements
}

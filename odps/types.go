package odps

import (
	"regexp"
	"strings"

	"github.com/aliyun/aliyun-odps-go-sdk/odps/datatype"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// The record stream is protobuf-like. A row is its non-NULL fields, numbered from 1, and then a
// CRC-32C of their numbers and values. The stream ends with a row count and a CRC of the rows' CRCs.
const (
	fieldRowEnd    = 1<<25 - 1024
	fieldRowCount  = 1<<25 - 2
	fieldStreamSum = 1<<25 - 1

	snappyEncoding = "x-snappy-framed"
	secondsPerDay  = 24 * 60 * 60
	maxRowBytes    = 128 << 20
)

// dataType is a column's type. One that is not supported has the id TypeUnknown.
type dataType struct {
	id       datatype.TypeID
	spelling string
	kind     haul.Kind
	wire     protowire.Type
	size     int // an integer's bits, a decimal's digits, a CHAR's or VARCHAR's characters
	scale    int
	parts    []*dataType // an array's element, a map's key and value, a struct's fields
	fields   []string
}

var plainTypes = map[datatype.TypeID]dataType{
	datatype.TINYINT:       {kind: haul.KindLong, wire: protowire.VarintType, size: 8},
	datatype.SMALLINT:      {kind: haul.KindLong, wire: protowire.VarintType, size: 16},
	datatype.INT:           {kind: haul.KindLong, wire: protowire.VarintType, size: 32},
	datatype.BIGINT:        {kind: haul.KindLong, wire: protowire.VarintType, size: 64},
	datatype.BOOLEAN:       {kind: haul.KindBool, wire: protowire.VarintType},
	datatype.FLOAT:         {kind: haul.KindDouble, wire: protowire.Fixed32Type},
	datatype.DOUBLE:        {kind: haul.KindDouble, wire: protowire.Fixed64Type},
	datatype.DECIMAL:       {kind: haul.KindDecimal, wire: protowire.BytesType},
	datatype.DATE:          {kind: haul.KindDate, wire: protowire.VarintType},
	datatype.DATETIME:      {kind: haul.KindInstant, wire: protowire.VarintType, scale: 3},
	datatype.TIMESTAMP:     {kind: haul.KindInstant, wire: protowire.BytesType, scale: 9},
	datatype.TIMESTAMP_NTZ: {kind: haul.KindDateTime, wire: protowire.BytesType, scale: 9},
	datatype.BINARY:        {kind: haul.KindBytes, wire: protowire.BytesType},
	datatype.GEOGRAPHY:     {kind: haul.KindBytes, wire: protowire.BytesType},
	datatype.STRING:        {kind: haul.KindString, wire: protowire.BytesType},
	datatype.CHAR:          {kind: haul.KindString, wire: protowire.BytesType},
	datatype.VARCHAR:       {kind: haul.KindString, wire: protowire.BytesType},
	datatype.JSON:          {kind: haul.KindString, wire: protowire.BytesType},
	datatype.ARRAY:         {kind: haul.KindString, wire: protowire.BytesType},
	datatype.MAP:           {kind: haul.KindString, wire: protowire.BytesType},
	datatype.STRUCT:        {kind: haul.KindString, wire: protowire.BytesType},
}

// bareDecimal finds the first generation's DECIMAL, which has 54 digits. The SDK gives it 38,
// and cannot parse it inside another type.
var bareDecimal = regexp.MustCompile(`(?i)\bdecimal\s*($|[,>])`)

func parseType(spelling string) (t *dataType) {
	defer func() {
		if recover() != nil || t == nil { // the SDK's parser panics on text that ends early
			t = &dataType{id: datatype.TypeUnknown, spelling: spelling}
		}
	}()
	parsed, err := datatype.ParseDataType(bareDecimal.ReplaceAllString(strings.ReplaceAll(spelling, "`", ""), "decimal(54,18)$1"))
	if err != nil {
		return nil
	}
	return convertType(parsed)
}

func convertType(parsed datatype.DataType) *dataType {
	t, known := plainTypes[parsed.ID()]
	if !known {
		return nil
	}
	t.id, t.spelling = parsed.ID(), parsed.Name()
	var parts []datatype.DataType
	switch p := parsed.(type) {
	case datatype.CharType:
		t.size = p.Length
	case datatype.VarcharType:
		t.size = p.Length
	case datatype.DecimalType:
		t.size, t.scale = int(p.Precision), int(p.Scale)
	case datatype.ArrayType:
		parts = append(parts, p.ElementType)
	case datatype.MapType:
		parts = append(parts, p.KeyType, p.ValueType)
	case datatype.StructType:
		for _, field := range p.Fields {
			parts, t.fields = append(parts, field.Type), append(t.fields, field.Name)
		}
	}
	for _, part := range parts {
		converted := convertType(part)
		if converted == nil {
			return nil
		}
		t.parts = append(t.parts, converted)
	}
	if t.id == datatype.MAP && t.parts[0].nested() {
		return nil
	}
	return &t
}

func (t *dataType) nested() bool { return len(t.parts) > 0 }

func (t *dataType) takesJSON() bool { return t.nested() || t.id == datatype.JSON }

// store is MaxCompute's name in [record.Native].
const store = "odps"

// TakesVerbatim takes a STRING that is not UTF-8.
func (*writing) TakesVerbatim(_ int, from record.Native) bool {
	return from.Store == store && from.Type == datatype.STRING.String()
}

func (c column) describe() haul.Column {
	described := haul.Column{Name: c.name, Kind: c.kind, NotNull: c.notNull, Scale: c.scale, Native: record.Native{Store: store, Type: c.spelling}}
	switch {
	case c.kind == haul.KindDecimal:
		described.Precision = c.size
	case c.kind == haul.KindLong:
		described.Bits = c.size % 64
	case c.kind == haul.KindString:
		described.Length = int64(c.size)
	case c.id == datatype.FLOAT:
		described.Bits = 32
	}
	described.Comment, described.Native.Default = c.comment, c.defaultValue
	return described
}

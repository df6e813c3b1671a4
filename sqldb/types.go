package sqldb

import (
	"database/sql"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// typeNames has the names that drivers give to the types of each kind.
var typeNames = map[haul.Kind][]string{
	haul.KindLong:     {"INTEGER", "INT", "TINYINT", "SMALLINT", "MEDIUMINT", "BIGINT", "INT2", "INT4", "INT8", "YEAR"},
	haul.KindDouble:   {"DOUBLE", "DOUBLE PRECISION", "FLOAT", "REAL", "FLOAT4", "FLOAT8"},
	haul.KindDecimal:  {"DECIMAL", "NUMERIC", "NUMBER"},
	haul.KindString:   {"CHAR", "CHARACTER", "NCHAR", "BPCHAR", "VARCHAR", "NVARCHAR", "VARCHAR2", "NVARCHAR2", "TEXT", "NTEXT", "CLOB", "NCLOB", "JSON", "JSONB", "XML"},
	haul.KindBytes:    {"BINARY", "VARBINARY", "BLOB", "BYTEA", "RAW"},
	haul.KindBool:     {"BOOL", "BOOLEAN"},
	haul.KindDate:     {"DATE"},
	haul.KindTime:     {"TIME"},
	haul.KindDateTime: {"TIMESTAMP", "DATETIME", "DATETIME2"},
	haul.KindInstant:  {"TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE", "DATETIMEOFFSET"},
}

// integerBits holds only where information_schema lists the column. An embedded database may give every integer 64.
var integerBits = map[string]int{"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "INT2": 16, "INT4": 32}

var typeSize = regexp.MustCompile(`\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)`)

func baseType(name string) string {
	return strings.TrimPrefix(typeSize.ReplaceAllString(strings.ToUpper(name), ""), "UNSIGNED ")
}

// maxDigits is above any declared precision or scale. Drivers report more for one that is unknown.
const maxDigits = 1000

// columnOf leaves the kind open unless the type's name or its Go type tells it.
func columnOf(t *sql.ColumnType) haul.Column {
	name := t.DatabaseTypeName()
	c := haul.Column{Name: t.Name(), Native: record.Native{Store: "sqldb", Type: name}}
	for kind, names := range typeNames {
		if slices.Contains(names, baseType(name)) {
			c.Kind = kind
		}
	}
	if goType := t.ScanType(); c.Kind == haul.KindNull && name != "" && (goType == reflect.TypeFor[string]() || goType == reflect.TypeFor[sql.NullString]()) {
		c.Kind = haul.KindString
	}
	if nullable, known := t.Nullable(); known {
		c.NotNull = !nullable
	}
	precision, scale, sized := t.DecimalSize()
	if size := typeSize.FindStringSubmatch(name); size != nil && c.Kind == haul.KindDecimal {
		precision, _ = strconv.ParseInt(size[1], 10, 64)
		scale, _ = strconv.ParseInt(size[2], 10, 64) // zero if absent
		sized = true
	}
	sized = sized && scale >= 0 && scale <= maxDigits
	switch length, limited := t.Length(); {
	case name == "UNSIGNED BIGINT":
		c.Kind, c.Precision = haul.KindDecimal, 20
	case name == "FLOAT4":
		c.Bits = 32
	case c.Kind == haul.KindDecimal && sized && precision > 0 && precision <= maxDigits:
		c.Precision, c.Scale = int(max(precision, scale)), int(scale)
	case c.Kind == haul.KindDouble && sized && precision > maxDigits:
		c.Precision, c.Scale = maxDigits, int(scale) // it rounds to a scale, as DOUBLE(10,2) does
	case c.Kind > haul.KindDate && sized:
		c.Scale = int(min(scale, 9))
	case c.Kind > haul.KindDate:
		c.Scale = 9
	case (c.Kind == haul.KindString || c.Kind == haul.KindBytes) && limited && length > 0 && length < math.MaxInt32:
		c.Length = length
	}
	return c
}

func (s *store) corrected(t *sql.ColumnType, column haul.Column) haul.Column {
	if s.isMySQL() && column.Native.Type == "TIMESTAMP" {
		column.Kind = haul.KindInstant
	}
	if s.dialect.Column != nil {
		s.dialect.Column(t, &column)
	}
	return column
}

package mysql

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
)

// columnType is a type as a table declares it, or as the driver names it in a result.
type columnType struct {
	name        string // in lower case
	size, scale int    // the numbers in brackets
	unsigned    bool
}

var typePattern = regexp.MustCompile(`^(unsigned )?(\w*)(?:\((\d+)(?:,(\d+))?\))?( unsigned)?`)

func parseType(text string) columnType {
	match := typePattern.FindStringSubmatch(strings.ToLower(text))
	size, _ := strconv.Atoi(match[3]) // zero if absent
	scale, _ := strconv.Atoi(match[4])
	return columnType{match[2], size, scale, match[1]+match[5] != ""}
}

// kind returns the kind that holds every value of the type.
func (t columnType) kind(wallClock bool) haul.Kind {
	switch t.name {
	case "bigint":
		if t.unsigned {
			return haul.KindDecimal
		}
		return haul.KindLong
	case "tinyint", "smallint", "mediumint", "int", "year":
		return haul.KindLong
	case "bit":
		switch t.size {
		case 1:
			return haul.KindBool
		case 0, 64:
			return haul.KindDecimal
		}
		return haul.KindLong
	case "decimal":
		return haul.KindDecimal
	case "float", "double":
		return haul.KindDouble
	case "date":
		return haul.KindDate
	case "time":
		return haul.KindTime
	case "datetime":
		return haul.KindDateTime
	case "timestamp":
		if wallClock {
			return haul.KindDateTime
		}
		return haul.KindInstant
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		return haul.KindBytes
	}
	return haul.KindString
}

var (
	typeBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "year": 12, "float": 32}
	// typeLengths counts bytes, of which a character takes at least one.
	typeLengths = map[string]int64{
		"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1,
		"tinyblob": 1<<8 - 1, "blob": 1<<16 - 1, "mediumblob": 1<<24 - 1,
	}
)

// column describes what the type holds, as a table declares it. NotNull is left to the caller.
func (t columnType) column(name string, wallClock bool) haul.Column {
	c := haul.Column{Name: name, Kind: t.kind(wallClock), Bits: typeBits[t.name], Length: typeLengths[t.name]}
	switch t.name {
	case "decimal":
		c.Precision, c.Scale = t.size, t.scale
	case "char", "varchar", "binary", "varbinary":
		c.Length = int64(t.size)
	case "time", "datetime", "timestamp":
		c.Scale = t.size
	case "bit":
		if c.Kind == haul.KindLong {
			c.Bits = t.size
		}
	}
	if c.Kind == haul.KindDecimal && t.name != "decimal" {
		c.Precision = 20 // 64 bits with no sign
	}
	c.Unsigned = c.Kind == haul.KindLong && (t.unsigned || t.name == "bit" || t.name == "year")
	c.Zoned = t.name == "timestamp" && wallClock
	return c
}

// spell declares the type of a result's column. A result tells no length of text, and no members of an ENUM.
func (t columnType) spell(c haul.Column) string {
	declared := t.name
	switch {
	case t.name == "decimal":
		declared += fmt.Sprintf("(%d,%d)", c.Precision, c.Scale)
	case t.name == "bit" && t.size > 0:
		declared += fmt.Sprintf("(%d)", t.size)
	case c.Kind > haul.KindDate && c.Scale > 0:
		declared += fmt.Sprintf("(%d)", c.Scale)
	}
	if t.unsigned {
		declared += " unsigned"
	}
	return declared
}

// ordered reports whether a table can be split by a column of the type. ENUM and SET sort one way
// and compare another, and so does a TIMESTAMP in a zone whose clocks go back.
func (t columnType) ordered(wallClock bool) bool {
	switch t.name {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year", "decimal", "date", "time", "datetime",
		"char", "varchar", "binary", "varbinary", "uuid":
		return true
	}
	return t.name == "timestamp" && !wallClock
}

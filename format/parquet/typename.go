package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/rowhaul/haul"
)

// typeName gives one name to all the ways in which writers annotate a leaf's type.
func typeName(element *meta.SchemaElement, c haul.Column) string {
	switch physical := element.Type.V; {
	case physical == meta.Int96:
		return "int96 timestamp"
	case physical == meta.Float:
		return "float"
	case c.Kind == haul.KindLong:
		return integerName(element)
	case c.Kind == haul.KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", c.Precision, c.Scale)
	case c.Scale > 0:
		return fmt.Sprintf("%v(%d)", c.Kind, c.Scale)
	}
	return c.Kind.String()
}

func integerName(element *meta.SchemaElement) string {
	bits, sign := 64, ""
	if element.Type.V == meta.Int32 {
		bits = 32
	}
	if integer, ok := annotationOf(element).(*meta.IntType); ok && !integer.IsSigned {
		sign = "u"
	}
	converted, isConverted := element.ConvertedType.Get()
	switch integer, ok := element.LogicalType.Value.(*meta.IntType); {
	case ok:
		bits = int(integer.BitWidth)
	case !isConverted:
	case converted == deprecated.Int8 || converted == deprecated.Uint8:
		bits = 8
	case converted == deprecated.Int16 || converted == deprecated.Uint16:
		bits = 16
	}
	return fmt.Sprintf("%sint%d", sign, bits)
}

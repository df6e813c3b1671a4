package mysql

import (
	"database/sql/driver"
	"reflect"
)

// This file reaches two things that the driver does not export. Added columns could tell both for a
// plain SELECT, but not for a CALL or a UNION, whose values would then change with no error.

// bitColumn returns the width of a BIT column in a result, and whether an expression computed it.
func bitColumn(rows driver.Rows, i int) (width int, computed bool) {
	const binaryFlag = 128
	columns := fieldOf(fieldOf(reflect.ValueOf(rows), "rs"), "columns")
	if columns.Kind() != reflect.Slice || i >= columns.Len() {
		return 0, false
	}
	length, flags := fieldOf(columns.Index(i), "length"), fieldOf(columns.Index(i), "flags")
	if !length.CanUint() || !flags.CanUint() {
		return 0, false
	}
	return int(length.Uint()), flags.Uint()&binaryFlag != 0
}

// keepDatesAsText turns parseTime off on a connection of the caller's pool, which is discarded
// after use. With it, 0000-00-00 would look like 0001-01-01, and 2024-00-00 like a day in 2023.
func keepDatesAsText(conn any) error {
	if flag := fieldOf(reflect.ValueOf(conn), "parseTime"); flag.Kind() == reflect.Bool && flag.CanAddr() {
		*(*bool)(flag.Addr().UnsafePointer()) = false
	}
	return nil
}

func fieldOf(v reflect.Value, name string) reflect.Value {
	v = reflect.Indirect(v)
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v.FieldByName(name)
}

package mysql

import (
	"database/sql/driver"
	"reflect"
)

// This file reaches two things that the driver does not export.

// bitWidth returns the width of a BIT column in a result, which decides its kind. No SQL tells that of an expression.
func bitWidth(rows driver.Rows, i int) int {
	columns := fieldOf(fieldOf(reflect.ValueOf(rows), "rs"), "columns")
	if columns.Kind() != reflect.Slice || i >= columns.Len() {
		return 0
	}
	if length := fieldOf(columns.Index(i), "length"); length.CanUint() {
		return int(length.Uint())
	}
	return 0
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

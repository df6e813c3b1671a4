package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/internal/cell/civil"
)

// Schema describes the records of a stream. It is empty only for a source that has no rows and
// so cannot tell its columns, such as an empty text file.
type Schema []Column

// Column describes one position in a record.
type Column struct {
	Name string `json:"name"`
	// Label is what the source calls a column whose Name is only its place, as in a header that is skipped.
	Label string `json:"label,omitempty"`
	// Kind is the kind of every value that is not NULL. The zero Kind leaves it open, as documents need.
	Kind    Kind `json:"kind"`
	NotNull bool `json:"notNull,omitempty"`
	// Declared is the kind that the job expects of a column whose Kind is open. It converts no value:
	// it only gives the column its type in a table that a writer creates.
	Declared Kind `json:"declared,omitempty"`
	// Precision counts a decimal's digits. Zero means that it, and Scale, are unknown.
	Precision int `json:"precision,omitempty"`
	// Scale counts the digits after the point, of a decimal or of a date kind's seconds.
	Scale int `json:"scale,omitempty"`
	// Length is the most characters of a string, or bytes of binary data. Zero means unknown, or no limit.
	Length int64 `json:"length,omitempty"`
	// Bits is the width of an integer or a float, and Unsigned says that the integer has no sign. Zero means 64.
	Bits     int  `json:"bits,omitempty"`
	Unsigned bool `json:"unsigned,omitempty"`
	// Zoned says that the datetimes stand for moments: converted to instants in the job's zone, each is
	// the right one. See [ZonedDateTime].
	Zoned bool `json:"zoned,omitempty"`
	// Ambiguous says that the source may tell apart two values that are read alike, such as two spellings of a date.
	Ambiguous bool `json:"ambiguous,omitempty"`
	// Volatile says that the value differs each time that a row is read, as that of NOW() does.
	Volatile bool `json:"volatile,omitempty"`
	// Key is the column's place in the source's primary key, from 1. Zero means none.
	Key int `json:"key,omitempty"`
	// KeyOf counts the columns of that key, so that the loss of one on the way can be told.
	KeyOf int `json:"keyOf,omitempty"`
	// Unique has a bit for each of the source's other unique keys that the column is in. A transform clears it.
	Unique uint32 `json:"unique,omitempty"`
	// Collation names the rule by which those keys compare the column's text, if that is known.
	Collation string `json:"collation,omitempty"`
	// Native is the column as its own store declares it. It is zero where no store does, and after a transform has changed the values.
	Native Native `json:"native,omitzero"`
	// Comment is what the source's catalogue says of the column.
	Comment string `json:"comment,omitempty"`
}

// Native is a column in the words of the store that it comes from. A writer for the same store
// can declare the same column, and take the values that only that store knows, such as a zero date.
type Native struct {
	// Store names the kind of store, as its package does: "mysql", "postgres" and so on.
	Store string `json:"store"`
	// Type is the declared type, such as "mediumint unsigned". It is empty if shards differ in it.
	Type string `json:"type"`
	// Column names the table's column that the values are read from. It is empty for an expression.
	Column string `json:"column,omitempty"`
	// Element names the type of an array's elements, where the values are in the store's own syntax and not JSON.
	Element string `json:"element,omitempty"`
	// Charset is the character set in which text is stored, where a column has its own.
	Charset string `json:"charset,omitempty"`
	// Default is the expression that fills the column when a row leaves it out. Empty means none.
	Default string `json:"default,omitempty"`
	// Verbatim is set by the run if the writer takes the column's values in the store's own form.
	// They may then be of any kind, and are passed on as the reader gives them.
	Verbatim bool `json:"verbatim,omitempty"`
}

// Index returns the position of the named column, or -1. An exact match wins over one in
// another letter case.
func (s Schema) Index(name string) int {
	found := -1
	for i, column := range s {
		if column.Name == name {
			return i
		}
		if found < 0 && strings.EqualFold(column.Name, name) {
			found = i
		}
	}
	return found
}

// Names returns the names of the columns, in order.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, column := range s {
		names[i] = column.Name
	}
	return names
}

// Key returns the names of the primary key's columns in its order, or nil unless all of them are there.
func (s Schema) Key() []string {
	var names []string
	for {
		at := slices.IndexFunc(s, func(c Column) bool { return c.Key == len(names)+1 })
		if at < 0 {
			return nil
		}
		names = append(names, s[at].Name)
		if len(names) == s[at].KeyOf {
			return names
		}
	}
}

// Admits reports whether r has a value for each column, of that column's kind, that passes [Column.Check].
func (s Schema) Admits(r Record) bool {
	if len(r) != len(s) || len(r) == 0 {
		return false
	}
	for i := range r {
		v, column := &r[i], &s[i]
		if v.kind == KindNull {
			if column.NotNull {
				return false
			}
		} else if v.kind != column.Kind && column.Kind != KindNull || v.kind >= KindDate && v.kind != KindTime && !civil.InRange(v.num) {
			return false
		}
	}
	return true
}

// Check refuses NULL if the column is NotNull, and a date outside the years 1 to 9999.
func (c *Column) Check(v Value) error {
	switch {
	case v.IsNull() && c.NotNull:
		return ErrNull
	case v.kind.HasDay() && !civil.InRange(v.num):
		return fmt.Errorf("%s is %w", describe(v), errYears)
	}
	return nil
}

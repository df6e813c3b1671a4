package mongo

import (
	"errors"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// AllFields as the name of a [Reader]'s first column gives two: _id, and "document" with the whole document
// as JSON. A [Writer] with no Columns stores just that document, exactly as it was.
//
// As the name of a Writer's only field, it is like no Columns, but for two things. A dot in a name from another
// store is a part of that name. And a table or file that begins with those two columns gives its documents back.
const AllFields = "*"

const (
	documentName = "document"
	// In [record.Native], these name the whole document, and another column that has a kind and only repeats a part of it.
	documentType, partType = "document", "part"
)

// expandAll puts two columns in the place of [AllFields].
func expandAll(columns []Column) (_ []Column, all bool) {
	if len(columns) == 0 || columns[0].Name != AllFields {
		return columns, false
	}
	id, rest := Column{Name: "_id", Declared: haul.KindString}, slices.Clone(columns[1:])
	if at := slices.IndexFunc(rest, func(c Column) bool { return c.Name == id.Name }); at >= 0 {
		id = rest[at]
		rest = slices.Delete(rest, at, at+1)
	}
	return append([]Column{id, {Name: WholeDocument, Declared: haul.KindString, Canonical: columns[0].Canonical}}, rest...), true
}

// describeAll completes the schema of a reader of [AllFields].
func describeAll(schema haul.Schema) {
	if id := &schema[0]; id.Unique != 0 && !id.Ambiguous {
		id.Key, id.KeyOf, id.Unique = 1, 1, 0
	}
	for i := range schema {
		if schema[i].Native.Store == "" {
			schema[i].Native = record.Native{Store: store, Type: partType}
		}
	}
	schema[1].Name, schema[1].Native.Type = documentName, documentType
}

// ownFields are those of a writer with no Columns.
func ownFields(schema haul.Schema, all bool) (fields []Field, _ error) {
	foreign := all && !slices.ContainsFunc(schema, func(c haul.Column) bool { return c.Native.Store == store })
	if foreign && isExport(schema) {
		return exportedFields(schema), nil
	}
	whole := slices.IndexFunc(schema, func(c haul.Column) bool { return c.Native.Store == store && c.Native.Type == documentType })
	for i, column := range schema {
		switch {
		case whole < 0:
			fields = append(fields, Field{Name: column.Name, literal: foreign && strings.Contains(column.Name, ".")})
		case !schema[whole].Native.Verbatim, column.Native.Store != store:
			return nil, errors.New("whole documents are stored as they are, and a transform would change them: list the fields")
		case i == whole:
			fields = append(fields, Field{Name: WholeDocument})
		default:
			fields = append(fields, Field{Name: column.Name, shadow: true})
		}
	}
	return fields, nil
}

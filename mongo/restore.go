package mongo

import (
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
)

// exportedID stands for an export's column _id, which has lost its type and so cannot serve as the key.
const exportedID = "exported _id"

// isExport reports whether a table or file has the columns that a reader of [AllFields] gives.
func isExport(schema haul.Schema) bool {
	return len(schema) >= 2 && schema[0].Name == "_id" && schema[1].Name == documentName &&
		(schema[1].Kind == haul.KindString || schema[1].Kind == haul.KindNull)
}

func exportedFields(schema haul.Schema) []Field {
	fields := []Field{{Name: exportedID, shadow: true}, {Name: WholeDocument}}
	for _, column := range schema[2:] {
		fields = append(fields, Field{Name: column.Name, shadow: true})
	}
	return fields
}

func (e *encoder) restores() bool {
	return len(e.fields) > 0 && e.fields[0].shadow && e.fields[0].Name == exportedID
}

// checkRestored fails unless the document has what the row's other columns do, since those are not stored.
func (e *encoder) checkRestored(document bsoncore.Document, row haul.Record) error {
	switch id := document.Lookup("_id"); id.Type {
	case 0:
		return errors.New("it has no _id")
	case bsoncore.TypeString, bsoncore.TypeObjectID, bsoncore.TypeInt32, bsoncore.TypeInt64: // others have many spellings
		if v, err := new(decoder).value(id, new(Column)); err != nil || v.String() != row[0].String() {
			return errors.New("its _id is not that of the row")
		}
	}
	for i := 2; i < len(row); i++ {
		if name := e.fields[i].Name; !row[i].IsNull() && document.Lookup(strings.Split(name, ".")...).Type == 0 {
			return fmt.Errorf("it has no field %s", name)
		}
	}
	return nil
}

func notAnExport(err error) error {
	if bad, ok := errors.AsType[*haul.RowError](err); ok {
		err = bad.Err
	}
	return haul.BadRow(documentName, fmt.Errorf("%w; the columns _id and document are taken for an exported collection: to store them as fields, list the writer's columns", err))
}

package datax

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/orc"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// allColumns reports whether a "column" is ["*"].
func allColumns(column Param) bool {
	list := column.List()
	return len(list) == 1 && !list[0].IsObject() && strings.Trim(list[0].Text(""), `'" `) == "*"
}

// fileHeader reads a writer's "header": true for the source's names, or a list of others.
func fileHeader(p Param) (wanted bool, names []string) {
	header := p.Get("header")
	names = header.Texts()
	if len(names) == 1 && header.elements() == nil && (names[0] == "true" || names[0] == "false") {
		return names[0] == "true", nil
	}
	return len(names) > 0, names
}

// storableFormat is what every format that job files write can do.
type storableFormat interface {
	format.Writer
	format.Verifier
	format.Identifier
}

// sourceFormat gives a format the names and the closest types of the source's columns, once those are known.
type sourceFormat struct {
	storableFormat
	// hive keeps to what Hive reads.
	hive bool
}

func fromSource(f format.Writer, hive bool) format.Writer {
	if storable, ok := f.(storableFormat); ok {
		return sourceFormat{storable, hive}
	}
	return f
}

func (f sourceFormat) bind(schema haul.Schema) storableFormat {
	names, types := make([]string, len(schema)), make([]string, len(schema))
	for i, c := range schema {
		names[i], types[i] = cmp.Or(c.Label, c.Name), closestType(c, f.hive)
	}
	switch bound := f.storableFormat.(type) {
	case orc.Format:
		for i := range schema {
			bound.Columns = append(bound.Columns, orc.Column{Name: names[i], Type: types[i]})
		}
		return bound
	case parquet.Format:
		for i := range schema {
			bound.Columns = append(bound.Columns, parquet.Column{Name: names[i], Type: types[i]})
		}
		return bound
	case csv.Format:
		bound.Names = names
		return bound
	case textWriter:
		bound.Names = names
		for i := 0; f.hive && i < len(schema); i++ {
			bound.Types = append(bound.Types, cmp.Or(types[i], hivetype.Default(schema[i]).String()))
		}
		return bound
	}
	return f.storableFormat
}

// closestType is empty where the format's own choice is the closest. Only a catalogue vouches for a
// width: that of a first file says nothing of the next.
func closestType(c haul.Column, hive bool) string {
	if c.Kind == haul.KindNull && c.Declared != haul.KindNull {
		declared := haul.Column{Kind: c.Declared}
		return cmp.Or(closestType(declared, hive), hivetype.Default(declared).String())
	}
	bits := c.Bits
	if c.Unsigned {
		bits++
	}
	switch {
	case c.Kind == haul.KindInstant && hive:
		return "timestamp"
	case c.Bits == 0 || c.Native.Type == "":
	case c.Kind == haul.KindDouble && c.Bits == 32:
		return "float"
	case c.Kind != haul.KindLong:
	case bits <= 8:
		return "tinyint"
	case bits <= 16:
		return "smallint"
	case bits <= 32:
		return "int"
	}
	return ""
}

func (f sourceFormat) Identity() string { return f.storableFormat.Identity() + " of the source" }

func (f sourceFormat) Check(schema haul.Schema) error { return f.bind(schema).Check(schema) }

func (f sourceFormat) NewEncoder(w io.Writer, task haul.Task) (format.Encoder, error) {
	return f.bind(task.Schema).NewEncoder(w, task)
}

func (f sourceFormat) ReadBack(schema haul.Schema, env haul.Env) (format.Reader, []haul.Form, error) {
	return f.bind(schema).ReadBack(schema, env)
}

func (f sourceFormat) Stored(schema haul.Schema) (haul.Schema, error) {
	if storer, ok := f.bind(schema).(interface {
		Stored(haul.Schema) (haul.Schema, error)
	}); ok {
		return storer.Stored(schema)
	}
	return make(haul.Schema, len(schema)), nil
}

func (f sourceFormat) HiveTable(schema haul.Schema) (format.HiveTable, error) {
	if describer, ok := f.bind(schema).(format.HiveDescriber); ok {
		return describer.HiveTable(schema)
	}
	return format.HiveTable{}, errors.New("no Hive table reads CSV exactly: choose text, ORC or Parquet")
}

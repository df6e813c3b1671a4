package sqlcore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

var _ connector.Describer = (*reader)(nil)

// Describe implements [connector.Describer]. Only a caller who wants it pays for its queries.
func (r *reader) Describe(ctx context.Context) (table haul.Table, _ error) {
	s := r.sources[0]
	if err := r.inspect(ctx, s); err != nil || len(s.table.Columns) == 0 {
		return table, err
	}
	err := s.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		table, err = r.dialect.Catalog(ctx, conn, s.table)
		return err
	})
	if table.Server = s.server.name(r.dialect); !s.server.owned {
		table.Server += fmt.Sprintf(" %p", s.server.db)
	}
	table.Merged = table.Merged && !r.Only || len(r.sources) > 1
	table.Filtered = r.Where != ""
	return table, err
}

// ForeignKeys runs a query that has a row for each column of each foreign key, in order. Its columns are
// name, place (from 1), child (the column), parent, elsewhere (the parent's schema, if it is another) and referenced,
// and maybe on_delete and on_update.
func ForeignKeys(ctx context.Context, conn *sql.Conn, query string, quote func(string) string) (keys []record.ForeignKey, _ error) {
	parts, err := LookUp(ctx, conn, query)
	for _, part := range parts {
		if part["place"] == "1" || len(keys) == 0 {
			parent := Dotted(quote, part["parent"])
			if schema := part["elsewhere"]; schema != "" {
				parent = Dotted(quote, schema, part["parent"])
			}
			keys = append(keys, record.ForeignKey{Name: part["name"], Parent: parent, OnDelete: Action(part["on_delete"]), OnUpdate: Action(part["on_update"])})
		}
		key := &keys[len(keys)-1]
		key.Columns, key.References = append(key.Columns, part["child"]), append(key.References, part["referenced"])
	}
	return keys, err
}

// PublicIndexes returns the table's indexes as a [haul.Table] has them.
func (t Table) PublicIndexes() (indexes []record.Index) {
	for _, i := range t.Indexes {
		indexes = append(indexes, record.Index{Name: i.Name, Columns: i.Columns, Primary: i.Primary, Unique: i.Unique || i.PartlyUnique, Partial: i.Partial || i.Prefix})
	}
	return indexes
}

// Action returns a foreign key's action as a [record.ForeignKey] has it. Any other text is none.
func Action(text string) string {
	switch text {
	case "CASCADE", "RESTRICT", "SET NULL", "SET DEFAULT":
		return text
	}
	return ""
}

package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func (dialect) Describe(ctx context.Context, conn *sql.Conn, name string) (sqlcore.Table, error) {
	parts, isName := sqlcore.ParseName(name)
	if !isName || len(parts) > 2 {
		return sqlcore.Table{SQL: name, Transactional: true}, nil
	}
	table := sqlcore.Table{SQL: sqlcore.Join(parts, ".", quote), Transactional: true}
	database := "NULL"
	if len(parts) == 2 {
		database = textLiteral(parts[0])
	}
	arguments := "(" + textLiteral(parts[len(parts)-1]) + ", " + database + ")"
	columns, err := sqlcore.LookUp(ctx, conn, "SELECT * FROM pragma_table_xinfo"+arguments)
	if err != nil {
		return table, err
	}
	if len(columns) == 0 {
		return table, fmt.Errorf("%w %s", errNoTable, name)
	}
	if sqlcore.OnlyColumns(ctx) {
		for _, c := range columns {
			table.Columns = append(table.Columns, sqlcore.Column{Name: c["name"], Type: c["type"], Hidden: c["hidden"] == "1"})
		}
		return table, nil
	}
	indexed, err := sqlcore.LookUp(ctx, conn, `SELECT l.name AS "index", l."unique", l.partial, l.origin, i.seqno, i.name, i.coll FROM pragma_index_list`+
		arguments+" l, pragma_index_xinfo(l.name, "+database+") i WHERE i.key ORDER BY l.seq, i.seqno")
	if err != nil {
		return table, err
	}
	for _, part := range indexed {
		if strings.HasPrefix(part["index"], sqlcore.UnfinishedMark) {
			table.Unfinished = true
			continue
		}
		if unique, partial := part["unique"] == "1", part["partial"] == "1"; part["seqno"] == "0" {
			table.Indexes = append(table.Indexes, sqlcore.Index{
				Name: part["index"], Primary: part["origin"] == "pk", Unique: unique && !partial, PartlyUnique: unique && partial, Partial: partial,
			})
		}
		index := &table.Indexes[len(table.Indexes)-1]
		index.Columns = append(index.Columns, part["name"])
		index.Loose = index.Loose || !strings.EqualFold(part["coll"], "BINARY")
		if strings.EqualFold(part["coll"], "NOCASE") {
			index.Caseless = append(index.Caseless, part["name"])
		}
	}
	kinds, err := sqlcore.LookUp(ctx, conn, "SELECT type FROM pragma_table_list("+textLiteral(parts[len(parts)-1])+") WHERE schema = IFNULL("+database+", schema) COLLATE NOCASE")
	if len(kinds) > 0 {
		table.View, table.IndexesHidden = kinds[0]["type"] == "view", kinds[0]["type"] == "virtual"
	}
	for _, c := range columns {
		// A primary key that has no index is the rowid.
		rowid := c["pk"] == "1" && !slices.ContainsFunc(table.Indexes, func(i sqlcore.Index) bool { return i.Primary })
		if rowid {
			table.Indexes = append(table.Indexes, sqlcore.Index{Columns: []string{c["name"]}, Primary: true, Unique: true})
		}
		table.Columns = append(table.Columns, sqlcore.Column{
			Name: c["name"], Type: c["type"], NotNull: rowid || c["notnull"] == "1", Serial: rowid,
			Hidden: c["hidden"] == "1", Generated: c["hidden"] > "1", Ordered: true,
			Store: "sqlite", Default: c["dflt_value"],
		})
	}
	return table, err
}

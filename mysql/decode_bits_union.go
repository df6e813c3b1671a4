package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/statements"
)

// MariaDB makes a VARBINARY of digits out of a UNION of a BIT and a number, where MySQL makes a DECIMAL.
// Only the types of the UNION's own queries tell that from bytes.

func mayBeDigits(c haul.Column) bool { return c.Native.Type == "varbinary" }

// castUnion returns a query in which such columns are decimals, and changes the schema to match.
func (d readDialect) castUnion(ctx context.Context, conn *sql.Conn, query string, schema haul.Schema) (string, error) {
	arms := statements.MySQL.Arms(query)
	if len(arms) == 0 || !slices.ContainsFunc(schema, mayBeDigits) {
		return query, nil
	}
	other, scales := make([]bool, len(schema)), make([]int, len(schema))
	for _, arm := range arms {
		err := withRows(ctx, conn, arm+" LIMIT 0", false, func(rows driver.Rows) error {
			decoders, err := d.decoders(rows)
			for i, c := range decoders[:min(len(decoders), len(schema))] {
				exact := slices.Contains([]haul.Kind{haul.KindLong, haul.KindDecimal, haul.KindBool}, c.Kind)
				other[i], scales[i] = other[i] || !exact && c.Native.Type != "null", max(scales[i], c.Scale)
			}
			return err
		})
		if err != nil {
			return query, unlessRefused(err)
		}
	}
	with, from, inner := asOrderedTable(query, schema.Names())
	list, found := make([]string, len(schema)), false
	for i, c := range schema {
		list[i] = quote(inner[i])
		if mayBeDigits(c) && !other[i] {
			list[i], found = fmt.Sprintf("CAST(%s AS DECIMAL(%d,%d))", list[i], maxDecimalDigits, scales[i]), true
			schema[i].Kind, schema[i].Precision, schema[i].Scale = haul.KindDecimal, maxDecimalDigits, scales[i]
			schema[i].Native.Type = columnType{name: "decimal"}.spell(schema[i])
		}
		list[i] += " AS " + quote(c.Name)
	}
	if !found {
		return query, nil
	}
	return with + "SELECT " + strings.Join(list, ", ") + " FROM " + from, nil
}

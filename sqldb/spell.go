package sqldb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// Limit is a [Dialect.Page] that uses LIMIT and OFFSET.
func Limit(query, orderBy string, offset, limit int64) string {
	return sqlcore.Limit(query, orderBy, offset, limit)
}

// Fetch is a [Dialect.Page] that uses the standard's OFFSET and FETCH, as Oracle and Db2 do.
func Fetch(query, orderBy string, offset, limit int64) string {
	return fmt.Sprintf("%s\nOFFSET %d ROWS FETCH NEXT %d ROWS ONLY", sqlcore.OrderBy(query, orderBy), offset, limit)
}

// Top is a [Dialect.Page] that uses TOP where there is no offset, as SQL Server's FETCH needs an order.
func Top(query, orderBy string, offset, limit int64) string {
	if offset > 0 {
		return Fetch(query, orderBy, offset, limit)
	}
	return sqlcore.OrderBy(fmt.Sprintf("SELECT TOP %d %s", limit, strings.TrimPrefix(query, "SELECT ")), orderBy)
}

// Row is what [Dialect.Upsert] spells a statement of. All its names are as SQL.
type Row struct {
	Mode  Mode
	Table string
	// Columns are those that are written, and Key those among them by which the old row is found.
	Columns, Key []string
	// Values has a parameter for each of Columns. Each may be used in any place, and more than once.
	Values []string
}

// Insert spells the plain INSERT of the row.
func (r Row) Insert() string { return "INSERT INTO " + r.Table + " " + r.values() }

func (r Row) values() string {
	return "(" + strings.Join(r.Columns, ", ") + ") VALUES (" + strings.Join(r.Values, ", ") + ")"
}

// equations spells "column = value" for the columns of the key, and for the others.
func (r Row) equations() (key, others []string) {
	for i, column := range r.Columns {
		if slices.Contains(r.Key, column) {
			key = append(key, column+" = "+r.Values[i])
		} else {
			others = append(others, column+" = "+r.Values[i])
		}
	}
	return key, others
}

// OnConflict is a [Dialect.Upsert] for Ignore and Update that uses INSERT ... ON CONFLICT.
func OnConflict(r Row) string {
	statement := r.Insert() + " ON CONFLICT (" + strings.Join(r.Key, ", ") + ") DO "
	switch _, others := r.equations(); {
	case r.Mode == Replace:
		return ""
	case r.Mode == Ignore || len(others) == 0:
		return statement + "NOTHING"
	default:
		return statement + "UPDATE SET " + strings.Join(others, ", ")
	}
}

// Merge returns a [Dialect.Upsert] for Ignore and Update that uses the standard's MERGE. It takes a table of one row, and what
// must end the statement: Merge("DUAL", "") is in Oracle's words, and Merge("(SELECT 1 AS n) one", ";") in SQL Server's.
func Merge(oneRow, end string) func(Row) string {
	return func(r Row) string {
		if r.Mode == Replace {
			return ""
		}
		key, others := r.equations()
		statement := "MERGE INTO " + r.Table + " USING " + oneRow + " ON (" + r.Table + "." + strings.Join(key, " AND "+r.Table+".") + ")"
		if r.Mode == Update && len(others) > 0 {
			statement += " WHEN MATCHED THEN UPDATE SET " + strings.Join(others, ", ")
		}
		return statement + " WHEN NOT MATCHED THEN INSERT " + r.values() + end
	}
}

// A parameter is written into a statement as a label between two NULs, which no SQL has. Only once the
// statement is whole can its placeholders be numbered.
func parameter(label string) string { return "\x00" + label + "\x00" }

// placeholders returns the statement as the driver takes it, and the labels of its parameters in order.
func (s *store) placeholders(statement string) (_ string, labels []string) {
	parts := strings.Split(statement, "\x00")
	for i := 1; i < len(parts); i += 2 {
		labels = append(labels, parts[i])
		parts[i] = s.dialect.Placeholder(len(labels))
	}
	return strings.Join(parts, ""), labels
}

package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/internal/store/statements"
	"github.com/rowhaul/haul/record"
)

// withDatesAsText returns a query that gives dates as they are stored, and the columns of the original.
// The driver would parse them, and lose their spelling and a closing Z. It goes by the declared type,
// which a unary plus takes away. The schema is nil if the query stays as it is.
func withDatesAsText(ctx context.Context, conn *sql.Conn, query string) (string, haul.Schema, error) {
	enclosed := "(" + statements.SQLite.Trim(query) + "\n)"
	rows, err := conn.QueryContext(ctx, "SELECT * FROM "+enclosed+" LIMIT 0")
	if resultCode(err) == sqlite3.SQLITE_ERROR { // it is no SELECT, or will fail by itself
		return query, nil, nil
	} else if err != nil {
		return "", nil, err
	}
	defer rows.Close()
	schema, err := schemaOf(rows)
	if err != nil || !slices.ContainsFunc(schema, func(c haul.Column) bool { return c.Kind.HasDay() }) {
		return query, nil, errors.Join(err, rows.Err())
	}
	names := make([]string, len(schema))
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return fmt.Sprintf("WITH haul_rows(%s) AS %s SELECT +%s FROM haul_rows", strings.Join(names, ", "), enclosed, strings.Join(names, ", +")), schema, nil
}

// parseDate reads the text in a column of a date kind. What it cannot read is left to the job's notation.
func parseDate(text string, kind haul.Kind) haul.Value {
	iso, utc := text, strings.HasSuffix(text, "Z")
	if strings.Count(text, " ") >= 3 { // as Go's Time.String prints it, which is how the driver stores a time
		words := strings.Fields(text)
		iso, utc = strings.Join(words[:min(3, len(words))], " "), slices.Contains(words, "UTC")
	}
	stamp, err := civil.ParseDateTime(iso)
	t := time.Unix(stamp.Seconds, int64(stamp.Nanos)).UTC()
	switch {
	case err != nil:
		return haul.String(text)
	case !stamp.Zoned:
		return haul.DateTime(t)
	case kind == haul.KindDate: // it is the day on its own clock
		return parseDate(strings.TrimSpace(iso[:strings.LastIndexAny(iso, "+-ZzU")]), kind)
	case kind == haul.KindDateTime && utc: // it keeps both its reading and its moment
		return record.ZonedDateTime(t)
	}
	return haul.Instant(t)
}

// Plain implements [connector.VerbatimGiver].
func (readDialect) Plain(_ int, kind haul.Kind, v haul.Value) haul.Value {
	plain := plainDate(v, kind)
	if plain.Kind() == haul.KindDateTime && len(v.Raw()) == len(time.DateOnly) { // it may be a DATE shard's
		plain, _ = plain.Convert(haul.KindDate, nil) // every datetime has a day
	}
	return plain
}

// plainDate parses a date that was left as its text.
func plainDate(v haul.Value, kind haul.Kind) haul.Value {
	if kind.HasDay() && v.Kind() == haul.KindString {
		return parseDate(v.String(), kind)
	}
	return v
}

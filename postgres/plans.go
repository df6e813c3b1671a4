package postgres

import (
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// planningConn has the server keep its plans for our questions to the catalogue, which take far longer to plan than to
// answer, and are asked for each table. No other statement is kept, since a connection outlives changes to its tables.
type planningConn struct{ *stdlib.Conn }

func (c planningConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !asksCatalogue.MatchString(query) {
		return c.Conn.QueryContext(ctx, query, args)
	}
	if len(args) == 0 {
		query, args = withParameters(query)
	}
	return c.Conn.QueryContext(ctx, query, append([]driver.NamedValue{{Value: pgx.QueryExecModeCacheStatement}}, args...))
}

var (
	asksCatalogue = regexp.MustCompile(`::pg_catalog\.regclass|to_reg(?:class|type)\(|FROM pg_locks `)
	// quoted matches each literal and quoted name, with what tells that it is a table's.
	quoted    = regexp.MustCompile(`(?s)(to_regclass\()?\bE'((?:[^'\\]|''|\\.)*)'(::pg_catalog\.regclass)?|'[^']*'|"[^"]*"`)
	unliteral = strings.NewReplacer(`\\`, `\`, "''", "'")
)

// withParameters takes the names of tables out of a query.
func withParameters(query string) (_ string, args []driver.NamedValue) {
	query = quoted.ReplaceAllStringFunc(query, func(found string) string {
		match := quoted.FindStringSubmatch(found)
		name := unliteral.Replace(match[2])
		if match[1]+match[3] == "" || literal(name) != "E'"+match[2]+"'" {
			return found
		}
		args = append(args, driver.NamedValue{Value: name})
		return fmt.Sprintf("%s$%d%s", match[1], len(args), match[3])
	})
	return query, args
}

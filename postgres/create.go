package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/sqldb"
)

var _ sqldb.Rehearser = writeDialect{}

const maxNumericDigits = 1000

// newTypes gives times all six digits, since a scale of zero may mean that it is unknown.
var newTypes = map[haul.Kind]string{
	haul.KindLong: "bigint", haul.KindDouble: "double precision", haul.KindDecimal: "numeric", haul.KindString: "text",
	haul.KindBytes: "bytea", haul.KindBool: "boolean", haul.KindDate: "date", haul.KindTime: "time",
	haul.KindDateTime: "timestamp", haul.KindInstant: "timestamptz",
}

// QuoteTable leaves the name alone, so that it folds as it does in Describe.
func (writeDialect) QuoteTable(name string) string { return name }

func (writeDialect) NoTable(err error) bool { return errorCode(err) == errNoTable }

func (writeDialect) ColumnTypes(schema haul.Schema) (types []string, _ error) {
	for _, c := range schema {
		name, known := newTypes[c.Kind]
		switch digits := max(c.Precision, c.Scale); {
		case !known:
			return nil, fmt.Errorf("the source does not say of which kind the column %s is", c.Name)
		case len(c.Name) > maxNameBytes:
			return nil, fmt.Errorf("the name of the column %s is longer than %d bytes", c.Name, maxNameBytes)
		case c.Kind == haul.KindDecimal && c.Precision > 0 && c.Scale >= 0 && digits <= maxNumericDigits:
			name = fmt.Sprintf("numeric(%d,%d)", digits, c.Scale)
		}
		types = append(types, name)
	}
	return types, nil
}

// Rehearse creates a table and rolls back, or plans a change of rows. TRUNCATE has no plan.
func (d writeDialect) Rehearse(ctx context.Context, conn *sql.Conn, statement string) error {
	switch upper := strings.ToUpper(statement); {
	case strings.HasPrefix(upper, "CREATE"):
		return sqldb.Exec(ctx, conn, "BEGIN", statement, "ROLLBACK")
	case strings.HasPrefix(upper, "TRUNCATE"):
		return nil
	}
	err := sqldb.Exec(ctx, conn, "EXPLAIN "+statement)
	if code := errorCode(err); d.Answered(err) && code != errPrivilege && code != errSyntax {
		return nil
	}
	return err
}

// errorCode is empty for an error that is not the server's.
func errorCode(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

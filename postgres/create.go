package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.DryRunner = writeDialect{}

var bareWord = regexp.MustCompile(`^[\pL_][\pL\pN_$]*$`)

// QuoteTable quotes a bare word, which may be reserved, as the server folds it. Any other name is SQL already.
func (writeDialect) QuoteTable(name string) string {
	if bareWord.MatchString(name) {
		return quote(sqlcore.LowerASCII(name))
	}
	return name
}

func checkName(name string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("the name %q is longer than %d bytes, and PostgreSQL would cut it", name, maxNameBytes)
	}
	return nil
}

func (writeDialect) NoTable(err error) bool { return errorCode(err) == errNoTable }

// DryRun creates a table and rolls back, or plans a change of rows. TRUNCATE has no plan.
func (d writeDialect) DryRun(ctx context.Context, conn *sql.Conn, statement string) error {
	switch upper := strings.ToUpper(statement); {
	case strings.HasPrefix(upper, "CREATE"):
		return sqlcore.Exec(ctx, conn, "BEGIN", statement, "ROLLBACK")
	case strings.HasPrefix(upper, "TRUNCATE"):
		return nil
	}
	err := sqlcore.Exec(ctx, conn, "EXPLAIN "+statement)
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

package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _, _ sqlcore.Keeper = readDialect{}, writeDialect{}

func (d readDialect) SessionKind() string  { return d.sessionKind(fmt.Sprint("reading ", d.allRows)) }
func (d writeDialect) SessionKind() string { return d.sessionKind("writing") }

func (d dialect) sessionKind(use string) string {
	if !sqlcore.OnlySets(d.session) {
		return ""
	}
	return fmt.Sprintf("postgres %s %q", use, d.session)
}

// endsWithTransaction matches the changes that need no undoing.
var endsWithTransaction = regexp.MustCompile(`^(?:(?:BEGIN|(?:SET LOCAL|SET TRANSACTION|SET CONSTRAINTS|LOCK TABLE) [^;]*|CREATE TEMPORARY TABLE [^;]* ON COMMIT DROP)(?:; *|$))+$`)

// Keep leaves a pooler's sessions to the pooler.
func (dialect) Keep(_ context.Context, conn *sql.Conn) sqlcore.Reset {
	if lease, _ := sqlcore.LeaseOf(conn); lease != nil {
		return nil
	}
	return func(ctx context.Context, changes []string) bool {
		if slices.ContainsFunc(changes, func(change string) bool { return !endsWithTransaction.MatchString(change) }) {
			return false
		}
		return !inTransaction(conn) || sqlcore.Exec(ctx, conn, "ROLLBACK") == nil
	}
}

func (dialect) Reuse(ctx context.Context, conn *sql.Conn) error { return conn.PingContext(ctx) }

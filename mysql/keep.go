package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _, _ sqlcore.Keeper = readDialect{}, writeDialect{}

func (d readDialect) SessionKind() string  { return d.sessionKind("reading") }
func (d writeDialect) SessionKind() string { return d.sessionKind("writing") }

func (d dialect) sessionKind(use string) string {
	if !sqlcore.OnlySets(d.session) {
		return ""
	}
	return fmt.Sprintf("mysql %s %t %q", use, d.wallClock, d.session)
}

// restorableQuery lists the variables that we set in the course of a use. A connection with any other change is closed.
const restorableQuery = "SHOW SESSION VARIABLES WHERE Variable_name IN ('autocommit', 'completion_type', 'foreign_key_checks', 'innodb_lock_wait_timeout', " +
	"'lock_wait_timeout', 'sql_buffer_result', 'sql_mode', 'sql_notes', 'sql_quote_show_create', 'sql_safe_updates', 'sql_select_limit', 'time_zone', 'transaction_isolation', 'tx_isolation')"

var (
	assigned = regexp.MustCompile(`(?i)(?:^SET|,)\s*(?:SESSION\s+)?([@\w.]+)\s*:?=`)
	// plainValue is a variable's value that needs no escapes.
	plainValue = regexp.MustCompile(`^[\w,:+/-]*$`)
)

// Keep leaves out the servers that only speak MySQL's protocol.
func (d dialect) Keep(ctx context.Context, conn *sql.Conn) sqlcore.Reset {
	if d.kin(conn) != sqlcore.TrueMySQL {
		return nil
	}
	variables, err := sqlcore.LookUp(ctx, conn, restorableQuery)
	if err != nil {
		return nil
	}
	first := map[string]string{}
	for _, v := range variables {
		if value := v["Value"]; value != "" && strings.Trim(value, "0123456789") == "" {
			first[v["Variable_name"]] = value
		} else if plainValue.MatchString(value) {
			first[v["Variable_name"]] = "'" + value + "'"
		}
	}
	return func(ctx context.Context, changes []string) bool {
		restore, ok := restoring(first, changes)
		return ok && sqlcore.Exec(ctx, conn, "ROLLBACK AND NO CHAIN NO RELEASE", restore) == nil
	}
}

// restoring spells the statement that gives the changed variables their first values, if there are any.
func restoring(first map[string]string, changes []string) (statement string, ok bool) {
	var settings []string
	for _, change := range changes {
		if change == readCommitted {
			change = "SET tx_isolation ="
			if _, renamed := first["transaction_isolation"]; renamed {
				change = "SET transaction_isolation ="
			}
		}
		matches := assigned.FindAllStringSubmatch(change, -1)
		if len(matches) == 0 || !strings.HasPrefix(change, matches[0][0]) {
			return "", false
		}
		for _, match := range matches {
			switch value, known := first[match[1]]; {
			case known:
				settings = append(settings, match[1]+" = "+value)
			case match[1] != "max_error_count" && !strings.HasPrefix(match[1], "@haul_"): // each load sets these anew
				return "", false
			}
		}
	}
	if len(settings) == 0 {
		return "", true
	}
	return "SET " + strings.Join(settings, ", "), true
}

func (dialect) Reuse(ctx context.Context, conn *sql.Conn) error { return conn.PingContext(ctx) }

func (d readDialect) Reuse(ctx context.Context, conn *sql.Conn) error {
	if d.servers.of(conn).Before("8") {
		d.met.before8.Store(true)
	}
	return d.dialect.Reuse(ctx, conn)
}

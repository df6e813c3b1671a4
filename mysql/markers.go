package mysql

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func (d dialect) Locate(dsn string) string {
	config, err := gomysql.ParseDSN(dsn)
	if err != nil {
		return "" // Open has refused it
	}
	return fmt.Sprintf("mysql %s/%s wall clock %t", config.Addr, config.DBName, d.wallClock)
}

func (writeDialect) MarkerSQL() sqlcore.MarkerSQL {
	return sqlcore.MarkerSQL{
		Definition: "(run VARBINARY(100) NOT NULL, shard INT NOT NULL, step VARBINARY(100) NOT NULL, summary LONGBLOB NOT NULL, " +
			"PRIMARY KEY (run, shard, step)) ENGINE InnoDB",
		CurrentSchema: "DATABASE()", ShareLock: " LOCK IN SHARE MODE", Parameters: [4]string{"?", "?", "?", "?"},
	}
}

// Begin turns autocommit off, so that a transaction is open after DDL too.
func (d writeDialect) Begin(ctx context.Context, conn *sql.Conn) error {
	var level string
	if d.kin(conn) != sqlcore.TrueMySQL { // or its moment would be older than what TakeOver waits for
		level = readCommitted
	}
	return sqlcore.Exec(ctx, conn, "SET autocommit = 0, completion_type = 0", level, "START TRANSACTION")
}

func (writeDialect) Continue(context.Context, *sql.Conn) error { return nil }

// TakeOver takes a lock that lasts as long as the session. Without one, the marker's key still lets only one commit through.
func (d writeDialect) TakeOver(ctx context.Context, conn *sql.Conn, name string) error {
	if d.Limits(conn).NoNamedLocks {
		return nil
	}
	sqlcore.Spend(conn)
	lock, whose := fmt.Sprintf("'haul %.24x'", sha256.Sum256([]byte(name))), "NULL"
	if d.kin(conn) == sqlcore.TrueMySQL { // TiDB would answer 1, which is some other session's number
		whose = "IS_USED_LOCK(" + lock + ")"
	}
	for wait := 0; ; wait = 1 {
		var taken sql.NullBool
		var holder sql.NullInt64
		err := conn.QueryRowContext(ctx, fmt.Sprintf("SELECT GET_LOCK(%s, %d), %s", lock, wait, whose)).Scan(&taken, &holder)
		if err != nil || taken.Bool {
			return err
		}
		if holder.Valid {
			if err := sqlcore.Exec(ctx, conn, fmt.Sprint("KILL ", holder.Int64)); err != nil && errorNumber(err) != errNoSession {
				return err
			}
		}
	}
}

func (writeDialect) Duplicate(err error) bool { return errorNumber(err) == errDuplicate }

// RefusesTransaction is false, as the server commits by itself before such a statement.
func (writeDialect) RefusesTransaction(error) bool { return false }

func (writeDialect) Denied(err error) bool {
	number := errorNumber(err)
	return number == errDatabaseAccess || number == errTableAccess || number == errColumnAccess
}

func (d writeDialect) Undoes(ctx context.Context, conn *sql.Conn, name string) (bool, error) {
	table, err := d.Describe(ctx, conn, name)
	if d.Answered(err) {
		return true, nil // the statement is yet to make the table, or will fail
	}
	return table.Transactional || table.Engine == "", err
}

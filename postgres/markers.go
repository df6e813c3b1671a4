package postgres

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowhaul/haul/internal/store/retry"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func (dialect) Locate(dsn string) string {
	config, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return "" // Open has refused it
	}
	return fmt.Sprintf("postgres %s:%d/%s %s", config.Host, config.Port, config.Database, config.RuntimeParams["search_path"])
}

func (writeDialect) MarkerSQL() sqlcore.MarkerSQL {
	return sqlcore.MarkerSQL{
		Definition:    "(run text, shard integer, step text, summary text NOT NULL, PRIMARY KEY (run, shard, step))",
		CurrentSchema: "current_schema()", ShareLock: " FOR KEY SHARE", Parameters: [4]string{"$1", "$2", "$3", "$4"},
	}
}

func (writeDialect) Begin(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.Exec(ctx, conn, "BEGIN")
}

// Continue draws only a warning if a transaction is open.
func (d writeDialect) Continue(ctx context.Context, conn *sql.Conn) error { return d.Begin(ctx, conn) }

const endHolderQuery = `SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted AND pid <> pg_backend_pid()
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND classid = %d AND objid = %d AND objsubid = 1`

func (writeDialect) TakeOver(ctx context.Context, conn *sql.Conn, name string) error {
	sum := sha256.Sum256([]byte(name))
	lock := binary.BigEndian.Uint64(sum[:]) >> 1
	return retry.Policy{First: 50 * time.Millisecond}.Until(ctx, func() (taken bool, _ error) {
		if err := conn.QueryRowContext(ctx, fmt.Sprintf("SELECT pg_try_advisory_xact_lock(%d)", lock)).Scan(&taken); err != nil || taken {
			return taken, err
		}
		return false, sqlcore.Exec(ctx, conn, fmt.Sprintf(endHolderQuery, lock>>32, uint32(lock)))
	})
}

// Duplicate also knows the ways in which one of two creations of a table fails.
func (writeDialect) Duplicate(err error) bool {
	code := errorCode(err)
	return code == errDuplicate || code == errTableExists || code == errTypeExists
}

func (writeDialect) RefusesTransaction(err error) bool {
	code := errorCode(err)
	return code == errInTransaction || code == errCommitInProcedure
}

func (writeDialect) Denied(err error) bool { return errorCode(err) == errPrivilege }

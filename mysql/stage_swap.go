package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/retry"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.Swapper = writeDialect{}

// Swap holds up readers for a second at a time, while it waits for those that have the table open.
func (d writeDialect) Swap(ctx context.Context, conn *sql.Conn, table, stage, old string, renumbers bool) (bool, error) {
	if alike, err := d.readyStage(ctx, conn, table, stage, renumbers); !alike || err != nil {
		return false, err
	}
	if err := sqlcore.Exec(ctx, conn, "SET lock_wait_timeout = 1"); err != nil {
		return false, err
	}
	busy := func(err error) bool { return errorNumber(err) == errLockWaitTimeout || errorNumber(err) == errDeadlock }
	err := retry.Policy{First: time.Second, Within: 10 * time.Second}.Do(ctx, busy, func() error {
		return sqlcore.Exec(ctx, conn, fmt.Sprintf("RENAME TABLE %s TO %s, %s TO %[1]s", table, old, stage))
	})
	switch {
	case busy(err), d.Denied(err):
		return false, nil
	case err != nil && !d.Answered(err):
		return false, haul.OutcomeUnknown(err)
	}
	return err == nil, err
}

// readyStage reports whether the stage is the same table in all but its rows, and gives it the table's next number.
func (d writeDialect) readyStage(ctx context.Context, conn *sql.Conn, table, stage string, renumbers bool) (bool, error) {
	if d.kin(conn) != sqlcore.TrueMySQL {
		return false, nil
	}
	var definitions [2]string
	var next [2]uint64
	for i, name := range []string{table, stage} {
		created, err := showCreate(ctx, conn, name)
		_, definition, shown := strings.Cut(created, "(\n")
		if !shown {
			return false, err
		}
		if match := nextNumber.FindStringSubmatch(definition); match != nil {
			next[i], _ = strconv.ParseUint(match[2], 10, 64) // it is a number
		}
		definitions[i] = nextNumber.ReplaceAllString(definition, "$1")
	}
	if definitions[0] != definitions[1] || strings.Contains(definitions[0], "SYSTEM VERSIONING") {
		return false, nil
	}
	var changes []string
	if next[0] > next[1] && !renumbers {
		changes = append(changes, fmt.Sprint("AUTO_INCREMENT = ", next[0]))
	}
	// A transaction whose moment lies within the load would see a part of the stage. Once that is rebuilt, it is told to start again.
	if strings.Contains(definitions[0], "ENGINE=InnoDB") && !aloneNow(ctx, conn) {
		changes = append(changes, "FORCE")
	}
	if len(changes) == 0 {
		return true, nil
	}
	err := sqlcore.Exec(ctx, conn, "ALTER TABLE "+stage+" "+strings.Join(changes, ", "))
	return err == nil, unlessRefused(err)
}

// aloneNow reports whether no transaction with a moment of its own is open, here or maybe on a replica.
// The list is cached, so it counts only if it has the one that is begun for the purpose.
func aloneNow(ctx context.Context, conn *sql.Conn) bool {
	const query = "SELECT SUM(trx_mysql_thread_id = CONNECTION_ID()) = 1 AND COUNT(*) = 1 " +
		"AND NOT EXISTS (SELECT 1 FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%') " +
		"FROM information_schema.innodb_trx WHERE trx_isolation_level = 'REPEATABLE READ' LIMIT 1"
	return retry.Policy{First: 150 * time.Millisecond, Tries: 3}.Until(ctx, func() (bool, error) {
		var alone sql.NullBool
		err := sqlcore.Exec(ctx, conn, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT")
		if err == nil {
			err = conn.QueryRowContext(ctx, query).Scan(&alone)
		}
		if ended := sqlcore.Exec(ctx, conn, "ROLLBACK"); err == nil {
			err = ended
		}
		return alone.Bool, err
	}) == nil
}

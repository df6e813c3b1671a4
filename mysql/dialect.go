package mysql

import (
	"bufio"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/remote"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// dialect is what reading and writing share.
type dialect struct {
	session   []string
	wallClock bool
	servers   *servers
}

func (dialect) Open(dsn string) (*sql.DB, error) {
	config, err := gomysql.ParseDSN(dsn)
	if err != nil {
		// The driver's message may quote a part of the password.
		return nil, errors.New("the DSN is not user:password@tcp(host:port)/database, with parameters that the driver takes")
	}
	config.ParseTime, config.ClientFoundRows, config.Logger = false, false, &gomysql.NopLogger{}
	if config.Net == "tcp" || config.Net == "unix" {
		config.DialFunc = dialBuffered
	}
	if err := config.Apply(gomysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := newConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// bufferedConn saves system calls: the driver itself reads 4 KiB at a time.
type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

func dialBuffered(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn = sqlcore.Watch(ctx, conn)
	return bufferedConn{conn, bufio.NewReaderSize(conn, 128<<10)}, nil
}

// setUp runs our statements and then the user's, and sees that those leave text whole.
func (d dialect) setUp(ctx context.Context, conn *sql.Conn, ours string) error {
	s, err := d.servers.meet(ctx, conn)
	if err != nil {
		return err
	}
	names := sqlcore.MySQLSetNames
	if s.Kin == sqlcore.Doris {
		names = "" // it knows only UTF-8
	}
	if err := sqlcore.Exec(ctx, conn, names, fmt.Sprintf("SET %s, wait_timeout = 28800, sql_select_limit = %d", ours, s.noLimit), s.Settings()); err != nil {
		return err
	}
	if err := sqlcore.ExecSession(ctx, conn, d.session); err != nil || len(d.session) == 0 || names == "" {
		return err
	}
	var sets string
	err = conn.QueryRowContext(ctx, "SELECT CONCAT_WS(' ', @@character_set_client, @@character_set_connection, "+
		"IFNULL(@@character_set_results, 'NULL')) LIMIT 1").Scan(&sets)
	switch {
	case err != nil || strings.Count(sets, "utf8mb4") == 3:
		return err
	case strings.Count(sets, "utf8") == 3:
		return sqlcore.Exec(ctx, conn, sqlcore.MySQLSetNames) // the three-byte kind would turn emoji into question marks
	}
	return fmt.Errorf("the session's character sets must stay UTF-8, and are %s", sets)
}

func (dialect) SQL() sqlcore.SQL {
	own := sqlcore.CommonSQL()
	own.Count = "CAST(COALESCE(SUM(1), 0) AS SIGNED)" // for COUNT(*), MySQL 8 starts threads, which takes 10 ms
	own.Partitions, own.CheckName = "%s PARTITION (%s)", checkName
	return own
}

func (d dialect) Release(conn *sql.Conn) {
	d.servers.byConn.Delete(conn)
	sqlcore.Discard(conn)
}

func (dialect) Quote(name string) string { return quote(name) }

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// textLiteral means the same under every sql_mode, and takes the collation of what it is compared with.
func textLiteral(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }

func (dialect) Answered(err error) bool {
	switch errorNumber(err) {
	case 0, errServerShutdown, errQueryInterrupted, errConnectionKilled:
		return false
	}
	return true
}

func (dialect) Classify(err error) error {
	switch errorNumber(err) {
	case errLockWaitTimeout, errDeadlock, errAutoIncrementLock, errConcurrentDDL, errTiDBRetry, errTiDBSchemaChanged, errTiDBConflict:
		return haul.Contended(err)
	case errTooManyConnections, errServerShutdown, errNetRead, errNetReadTimeout, errNetWrite, errNetWriteTimeout, errConnectionKilled, errIdleTooLong:
		return haul.Retryable(err)
	}
	if errors.Is(err, gomysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) {
		return haul.Retryable(fmt.Errorf("the connection was lost: %w", err))
	}
	if err != nil && remote.Lost(err) {
		return haul.Retryable(err)
	}
	return err
}

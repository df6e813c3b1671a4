package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// dialect is what reading and writing share.
type dialect struct{ session []string }

func (dialect) Open(dsn string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil && strings.Contains(err.Error(), "`: failed to configure TLS (") {
		return nil, fmt.Errorf("TLS: %w", errors.Unwrap(err))
	}
	if err != nil {
		// The driver's message may quote a part of the password.
		return nil, errors.New("the DSN is not postgres://user:password@host:port/database, with parameters that pgx takes")
	}
	// Any public authority signs for anyone, so its signature says nothing without the host's name. As in libpq and pgJDBC.
	if c := config.TLSConfig; c != nil && c.VerifyPeerCertificate != nil && c.RootCAs == nil {
		return nil, errors.New("sslmode=verify-ca needs sslrootcert; verify-full can do with the system's certificates")
	}
	if err := boundWaits(&config.Config); err != nil {
		return nil, err
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return sqlcore.Watch(ctx, conn), nil
	}
	return sql.OpenDB(newConnector(*config)), nil
}

// withConn works below database/sql, which has no COPY.
func withConn(conn *sql.Conn, use func(*pgconn.PgConn) error) error {
	return withPgx(conn, func(c *pgx.Conn) error { return use(c.PgConn()) })
}

func withPgx(conn *sql.Conn, use func(*pgx.Conn) error) error {
	_, conn = sqlcore.LeaseOf(conn)
	return conn.Raw(func(raw any) error {
		if planning, ok := raw.(planningConn); ok {
			raw = planning.Conn
		}
		c, ok := raw.(*stdlib.Conn)
		if !ok {
			return errors.New("the pool is not one of github.com/jackc/pgx/v5/stdlib")
		}
		return use(c.Conn())
	})
}

func (dialect) Release(conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if lease, _ := sqlcore.LeaseOf(conn); lease != nil && !lease.GiveBack(ctx) && lease.Chain != nil {
		// Not every pooler ends the session of a client that hangs up.
		_ = lease.Chain(ctx, "ROLLBACK", "DISCARD ALL", "BEGIN")
	}
	// Discard alone would hand the connection back to a pgxpool.Pool beneath. It is closed even after an error.
	_ = withConn(conn, func(pg *pgconn.PgConn) error { return pg.Close(ctx) })
	sqlcore.Discard(conn)
}

func (dialect) SQL() sqlcore.SQL {
	own := sqlcore.CommonSQL()
	own.Only, own.BlockColumn = "ONLY ", "ctid"
	own.CheckName, own.CaseSensitive = checkName, true
	own.BlockStart = func(block int64) string { return fmt.Sprintf("(%d,0)", block) }
	return own
}

func (dialect) Quote(name string) string { return quote(name) }

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// literal means the same under every standard_conforming_strings, and takes the type of what it is compared with.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}

// describeResult returns a query's columns without running it. A domain shows as its base type.
func describeResult(ctx context.Context, conn *sql.Conn, query string) (columns []pgconn.FieldDescription, _ error) {
	err := withConn(conn, func(pg *pgconn.PgConn) error {
		statement, err := pg.Prepare(ctx, "", query, nil)
		if err == nil {
			columns = statement.Fields
		}
		return err
	})
	lease, _ := sqlcore.LeaseOf(conn)
	return columns, lease.Settle(ctx, err)
}

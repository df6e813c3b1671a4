package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/rowhaul/haul/internal/store/release"
)

// This file is here so that packages mysql and sqldb take a server for the same thing.

// Kin is a kind of server that speaks MySQL's protocol.
type Kin int

// The kinds.
const (
	TrueMySQL Kin = iota // or MariaDB
	TiDB
	OceanBase
	Doris // or StarRocks, which came of it
)

// ErrDorisTarget refuses to write to a [Doris].
var ErrDorisTarget = errors.New("the server is Doris or StarRocks, which haul only reads: " +
	"its INSERT may change or drop values without a word, and cannot be undone to a savepoint")

// MySQLServer is what a server's variables tell of it.
type MySQLServer struct {
	Kin Kin
	// Name and Instance are those of [Namer.Identify].
	Name, Instance string
	Version        string
}

// AskMySQL knows the kinds by variables of their own, since each lets its owner choose the version that it reports.
func AskMySQL(ctx context.Context, conn *sql.Conn) (MySQLServer, error) {
	found, err := LookUp(ctx, conn, "SHOW VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid', 'hostname', 'port', 'datadir', "+
		"'version', 'tidb_current_ts', 'ob_query_timeout', 'query_timeout')")
	values := map[string]string{}
	for _, row := range found {
		values[row["Variable_name"]] = row["Value"]
	}
	// The name is MySQL's UUID, a newer MariaDB's hash of its network card and port, or the host's.
	s := MySQLServer{Version: values["version"], Instance: values["hostname"] + ":" + values["port"] + values["datadir"]}
	s.Name = cmp.Or(values["server_uuid"], values["server_uid"], s.Instance)
	switch {
	case values["tidb_current_ts"] != "":
		s.Kin, s.Instance = TiDB, values["datadir"] // it names the cluster, all of whose nodes have the same tables
	case values["ob_query_timeout"] != "":
		s.Kin, s.Instance = OceanBase, "" // the UUID is the tenant's, on any node
	case values["query_timeout"] != "":
		s.Kin = Doris
	}
	return s, err
}

// Before is true of MySQL itself, if it is older than the version.
func (s MySQLServer) Before(version string) bool {
	return s.Kin == TrueMySQL && !strings.Contains(s.Version, "MariaDB") && release.Before(s.Version, version)
}

// CheckRelease refuses a server that is older than utf8mb4.
func (s MySQLServer) CheckRelease() error {
	switch {
	case s.Kin != TrueMySQL:
		return nil
	case strings.Contains(s.Version, "MariaDB"):
		return release.Check("MariaDB", s.Version, "5.5")
	}
	return release.Check("MySQL", s.Version, "5.5.3")
}

// Settings readies a session for a long copy. It may be empty.
func (s MySQLServer) Settings() string {
	const longest = 3 * 24 * 60 * 60 // the most seconds that StarRocks takes
	switch s.Kin {
	case TiDB:
		return "SET tidb_txn_mode = 'pessimistic'" // or a duplicate key shows only at the commit
	case OceanBase:
		// A statement has ten seconds by default, which is also what bounds its wait for a lock.
		return fmt.Sprintf("SET ob_query_timeout = %d, ob_trx_timeout = %[1]d, ob_trx_idle_timeout = %[1]d, ob_trx_lock_timeout = 50000000", int64(longest*1e6))
	case Doris:
		return fmt.Sprint("SET query_timeout = ", longest)
	}
	return ""
}

// Limits has what cannot be tried, as the server would take the statement.
func (s MySQLServer) Limits() Limits {
	if s.Kin == TrueMySQL {
		return Limits{MissesTruncate: s.Before("8")}
	}
	// A named lock of OceanBase may outlive its session, and a run that was killed would then keep all others out.
	limits := Limits{NoMoments: s.Kin == Doris, NoTableLocks: true, NoNamedLocks: s.Kin != TiDB, ShareLock: " FOR UPDATE"}
	if s.Kin == TiDB {
		// It takes 100 MiB by default, with the entries of all indexes.
		limits.TransactionRows, limits.TransactionBytes = 50_000, 16<<20
	}
	return limits
}

package clickhouse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	ch "github.com/ClickHouse/clickhouse-go/v2"
)

func (r Reader) identity() string {
	return fmt.Sprintf("clickhouse %s columns %q where %q binary %q",
		places(Shard{r.DSN, r.Conn, r.Table, r.Query}, r.Shards), r.Columns, trimStatement(r.Where), slices.Sorted(slices.Values(r.Binary)))
}

func (w Writer) identity() string {
	identity := fmt.Sprintf("clickhouse %s columns %q cut fractions %t empty as null %t",
		places(Shard{DSN: w.DSN, Conn: w.Conn, Table: w.Table}, w.Shards), w.Columns, w.CutFractions, w.EmptyAsNull)
	if w.Mode != Insert {
		identity += " mode " + w.Mode.String()
	}
	return identity
}

// places names each shard's server, database and table or query. A Conn does not tell its server.
func places(own Shard, shards []Shard) string {
	if len(shards) == 0 {
		shards = []Shard{own}
	}
	var all []string
	for _, shard := range shards {
		var hosts []string
		var database string
		if shard.Conn == nil {
			if options, err := ch.ParseDSN(cmp.Or(shard.DSN, own.DSN)); err == nil {
				hosts, database = slices.Sorted(slices.Values(options.Addr)), options.Auth.Database
			}
		}
		all = append(all, fmt.Sprintf("hosts %q database %q table %q query %q", hosts, database, shard.Table, trimStatement(shard.Query)))
	}
	return strings.Join(all, "; ")
}

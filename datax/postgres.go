package datax

import (
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/postgres"
)

func postgresReader(p Param) haul.Reader {
	session, snapshot := p.Get("session").Texts(), p.Get("snapshot").Bool(false)
	rowSecurity := p.Get("rowSecurity").Bool(false)
	if key := p.Get("splitPk"); !snapshot && strings.EqualFold(strings.Join(key.Texts(), ","), "ctid") {
		key.Failf(`an update changes a row's ctid, so splitting by it needs "snapshot": true`)
	}
	return sqlSource(p, postgresAddress(p), func(s sqlcore.Source) haul.Reader {
		return postgres.Reader{
			DSN: s.DSN, Shards: postgresShards(s.Shards), Columns: s.Columns, Where: s.Where, SplitKey: s.SplitKey,
			Snapshot: snapshot, RowSecurity: rowSecurity, Session: session,
		}
	})
}

func postgresShards(shards []sqlcore.Shard) (converted []postgres.Shard) {
	for _, shard := range shards {
		if _, isName := sqlcore.ParseName(shard.Table); isName && strings.HasPrefix(shard.Table, "`") {
			shard.Table = sqlcore.Requote(shard.Table, postgres.Quote) // as MySQL quotes it
		}
		converted = append(converted, postgres.Shard(shard))
	}
	return converted
}

package datax

import (
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/sqlite"
)

func sqliteReader(p Param) haul.Reader {
	p.Accept("username", "password")
	session := p.Get("session").Texts()
	return sqlSource(p, sqliteAddress, func(s sqlcore.Source) haul.Reader {
		return sqlite.Reader{Path: s.DSN, Shards: sqliteShards(s.Shards), Columns: s.Columns, Where: s.Where, SplitKey: s.SplitKey, Session: session}
	})
}

func sqliteAddress(jdbcURL Param) string {
	path, ok := strings.CutPrefix(strings.TrimSpace(jdbcURL.Text("")), "jdbc:sqlite:")
	if !ok || path == "" || path[0] == ':' || strings.Contains(path, "?") {
		jdbcURL.Failf("must be jdbc:sqlite: and the path of a file, with no parameters; session takes PRAGMA statements")
	}
	return strings.TrimPrefix(path, "file:")
}

func sqliteShards(shards []sqlcore.Shard) []sqlite.Shard {
	converted := make([]sqlite.Shard, len(shards))
	for i, shard := range shards {
		converted[i] = sqlite.Shard{Path: shard.DSN, Table: shard.Table, Query: shard.Query}
	}
	return converted
}

package datax

import (
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func clickhouseReader(p Param) haul.Reader {
	key, binary := p.Get("splitPk"), p.Get("binaryColumn")
	// An expression might not give a row the same value in every split.
	keys := strings.Join(key.Texts(), ",")
	_, isName := sqlcore.ParseName(keys)
	ownKeys := !isName && strings.ContainsAny(keys, "(,%+*/")
	if ownKeys {
		key.Warnf("is not one column, so the table is split by its own keys")
	}
	if slices.ContainsFunc(p.Get("connection").List(), func(entry Param) bool { return entry.Get("querySql").Present() }) {
		binary.Refuse("beside querySql, select hex(name)")
	}
	binaryColumns, rowSecurity := binary.Texts(), p.Get("rowSecurity").Bool(false)
	// One query sees one moment, as DataX's does.
	whole := strings.TrimSpace(strings.Join(key.Texts(), "")) == ""
	return sqlSource(p, clickhouseAddress(p), func(s sqlcore.Source) haul.Reader {
		r := clickhouse.Reader{DSN: s.DSN, Shards: clickhouseShards(s.Shards), Columns: s.Columns, Where: s.Where, Whole: whole, RowSecurity: rowSecurity}
		if !ownKeys {
			r.SplitKey = s.SplitKey
		}
		if len(s.Columns) > 0 { // a probe has none
			r.Binary = binaryColumns
		}
		return r
	})
}

func clickhouseWriter(p Param) haul.Writer {
	t, lenient := sqlTarget(p, clickhouseAddress(p)), !p.Settings().Strict
	switch t.Mode {
	case sqlcore.Insert, sqlcore.Refresh:
	case sqlcore.Mirror:
		p.Get("writeMode").Refuse("ClickHouse cannot replace rows by key at one moment; use refresh")
	default:
		p.Get("writeMode").Refuse("ClickHouse can only insert or refresh; a ReplacingMergeTree table keeps the last row of each key")
	}
	return clickhouse.Writer{
		Shards: clickhouseShards(t.Shards), Columns: t.Columns, Before: t.Before, After: t.After,
		Mode: t.Mode, CreateTable: t.CreateTable, AlterTable: t.AlterTable, InPlace: t.InPlace, EmptyAsNull: p.Get("emptyAsNull").Bool(lenient),
		CutFractions: lenient, Exact: true, // states know the job by the first; round reaches the writer through its stream
	}
}

func clickhouseShards(shards []sqlcore.Shard) []clickhouse.Shard {
	converted := make([]clickhouse.Shard, len(shards))
	for i, shard := range shards {
		converted[i] = clickhouse.Shard{DSN: shard.DSN, Table: shard.Table, Query: shard.Query}
	}
	return converted
}

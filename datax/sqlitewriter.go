package datax

import (
	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/sqlite"
)

func sqliteWriter(p Param) haul.Writer {
	p.Accept("username", "password")
	t := sqlTarget(p, sqliteAddress)
	return sqlite.Writer{
		Shards: sqliteShards(t.Shards), Columns: t.Columns, Mode: t.Mode, Before: t.Before, After: t.After,
		Session: p.Get("session").Texts(), EmptyAsNull: p.Get("emptyAsNull").Bool(!p.Settings().Strict),
		CreateTable: t.CreateTable, AlterTable: t.AlterTable, InPlace: t.InPlace,
	}
}

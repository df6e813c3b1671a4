package datax

import (
	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/mysql"
)

func mysqlWriter(p Param) haul.Writer {
	t, lenient := sqlTarget(p, mysqlAddress(p)), !p.Settings().Strict
	return mysql.Writer{
		Shards: mysqlShards(t.Shards), Columns: t.Columns, Mode: t.Mode, Before: t.Before, After: t.After,
		Session: p.Get("session").Texts(), WallClock: !p.Get("jobClock").Bool(false), Round: rounds(p), EmptyAsNull: p.Get("emptyAsNull").Bool(lenient),

		CreateTable: t.CreateTable, AlterTable: t.AlterTable, InPlace: t.InPlace,
	}
}

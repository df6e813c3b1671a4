package clickhouse_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func following(db *database) haul.Job {
	w := clickhouse.Writer{DSN: db.DSN, Table: "t", Columns: []string{"*"}, CreateTable: true, AlterTable: true, Mode: clickhouse.Refresh}
	return haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "s"}, Writer: w, Verify: true}
}

func TestANumberFollowsItsSourceToText(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE s (id Int8, code String) ENGINE = MergeTree ORDER BY id", "INSERT INTO s SELECT toInt8(1), '007'",
			"CREATE TABLE t (id Int8, code Nullable(Int32)) ENGINE = MergeTree ORDER BY id", "INSERT INTO t SELECT toInt8(1), toInt32(7)")
		run(t, following(db))
		equal(t, definitionOf(db, "t"), "id Int8, code Nullable(String)")
		equal(t, db.Value("SELECT code FROM t"), "007")

		db.Exec("DROP TABLE t", "CREATE TABLE t (id Int8, code Int32) ENGINE = MergeTree ORDER BY code")
		wantError(t, checkOnly(t, following(db)), "is in a key", "DROP TABLE `t`")
	})
}

func TestAGainedMaterializedColumnIsAdded(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE s (id Int8) ENGINE = MergeTree ORDER BY id", "INSERT INTO s SELECT toInt8(2)")
		run(t, following(db))
		db.Exec("ALTER TABLE s ADD COLUMN twice Int16 MATERIALIZED id * 2")
		for range 2 {
			run(t, following(db))
			equal(t, db.Value("SELECT id, twice FROM t"), "2|4")
		}
	})
}

func TestAColumnMadeForBytesIsReadAsBytes(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		source := reader.Memory(haul.Schema{{Name: "b", Kind: haul.KindBytes, Comment: "a hash"}}, haul.Row([]byte{0xff, 0}))
		run(t, haul.Job{Reader: source, Writer: clickhouse.Writer{DSN: db.DSN, Table: "s", CreateTable: true}, Verify: true})
		run(t, following(db))
		for _, table := range []string{"s", "t"} {
			r := clickhouse.Reader{DSN: db.DSN, Table: table}
			column := must(r.Schema(t.Context()))[0]
			equal(t, column.Kind, haul.KindBytes)
			equal(t, column.Comment, "a hash")
			equal(t, read(t, r, 1)[0], haul.Bytes([]byte{0xff, 0}).String())
		}

		db.Exec("CREATE TABLE plain (b String) ENGINE = Log", "INSERT INTO plain SELECT unhex('FF')")
		_, err := haul.Run(t.Context(), haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "plain"}, Writer: new(writer.Memory)})
		wantError(t, err, "not valid UTF-8", "binaryColumn")
	})
}

func TestAWriterSaysHowItsTableIsEmptied(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(unpartitioned)
	truncate := []string{"TRUNCATE TABLE t"}
	for name, c := range map[string]struct {
		writer              clickhouse.Writer
		deferrable, implied bool
	}{
		"insert":   {writer: clickhouse.Writer{}},
		"refresh":  {writer: clickhouse.Writer{Mode: clickhouse.Refresh}},
		"truncate": {writer: clickhouse.Writer{Before: truncate}, implied: true},
		"in place": {writer: clickhouse.Writer{Before: truncate, InPlace: true}, deferrable: true},
		"altered":  {writer: clickhouse.Writer{Before: truncate, InPlace: true, AlterTable: true}},
	} {
		t.Run(name, func(t *testing.T) {
			c.writer.DSN, c.writer.Table = db.DSN, "t"
			started := must(c.writer.StartWriter(t.Context(), haul.Env{RunID: "r", Workers: 1, Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)}))
			defer func() { _ = started.Close(context.WithoutCancel(t.Context())) }()
			load := haul.Load{Schema: haul.Schema{{Name: "n", Kind: haul.KindLong}}, Tables: 1, MayStage: true}
			target := must(started.(connector.Targeter).Targets(t.Context(), load))[0]
			equal(t, target.Deferrable, c.deferrable)
			equal(t, target.Implied, c.implied)
		})
	}
}

func TestALostColumnBecomesNull(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE s (id Int8, a2 Int32) ENGINE = MergeTree ORDER BY id", "INSERT INTO s SELECT toInt8(1), toInt32(5)",
			"CREATE TABLE t (id Int8, a Int32, d Date, own Int8 DEFAULT 9, twice Int16 MATERIALIZED id * 2) ENGINE = MergeTree ORDER BY id",
			"INSERT INTO t (id, a, d) SELECT toInt8(0), toInt32(3), toDate('2024-01-02')")
		job := following(db)
		w := job.Writer.(clickhouse.Writer)
		w.Mode = clickhouse.Insert
		run(t, haul.Job{Reader: job.Reader, Writer: w})
		equal(t, db.Value("SELECT a, toString(d) FROM t WHERE id = 0"), "3|2024-01-02")
		run(t, job)
		equal(t, db.Value("SELECT a2, isNull(a), isNull(d), own, twice FROM t"), "5|1|1|9|2")
	})
}

func TestALostColumnIsGivenNoValue(t *testing.T) {
	clickhousetest.Modern(t, func(t *testing.T, db *database) {
		const remake = "CREATE OR REPLACE TABLE t (id Int8, a LowCardinality(String), any Dynamic) ENGINE = MergeTree ORDER BY id"
		db.Exec("CREATE TABLE s (id Int8) ENGINE = MergeTree ORDER BY id", "INSERT INTO s VALUES (1)", remake)
		job := following(db)
		w := clickhouse.Writer{DSN: db.DSN, Table: "t", CreateTable: true}
		const statement = "ALTER TABLE `t` MODIFY COLUMN `a` LowCardinality(Nullable(String))"
		wantError(t, checkOnly(t, haul.Job{Reader: job.Reader, Writer: w}), "lacks its column a", "alterTable", statement)
		db.Exec(statement)
		run(t, haul.Job{Reader: job.Reader, Writer: w})
		equal(t, db.Value("SELECT id, isNull(a) FROM t"), "1|1")

		w.Before = []string{remake}
		_, err := haul.Run(t.Context(), haul.Job{Reader: job.Reader, Writer: w})
		wantError(t, err, statement)
		w.Before = []string{"DROP TABLE t"}
		run(t, haul.Job{Reader: job.Reader, Writer: w})

		db.Exec(remake)
		w.Before, w.Columns = nil, []string{"id"}
		run(t, haul.Job{Reader: job.Reader, Writer: w})
		equal(t, db.Value("SELECT id, a = '' FROM t"), "1|1")

		for definition, cause := range map[string]string{
			"a Int8) ENGINE = MergeTree ORDER BY (id, a)":            "is in a key",
			"a UInt8) ENGINE = ReplacingMergeTree(a) ORDER BY id":    "is in a key",
			"a Date) ENGINE = MergeTree PARTITION BY a ORDER BY id ": "is in a key",
			"a Array(Int8)) ENGINE = MergeTree ORDER BY id":          "Array(Int8) cannot be Nullable",
		} {
			db.Exec("CREATE OR REPLACE TABLE t (id Int8, " + definition)
			wantError(t, checkOnly(t, job), "lacks its column a", cause)
		}
	})
}

func TestADateFollowsItsSourceToATimeOfDay(t *testing.T) {
	clickhousetest.Modern(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE s (long DateTime64(3, 'UTC'), short DateTime('UTC')) ENGINE = Log",
			"INSERT INTO s VALUES ('2024-01-02 03:04:05.678', '2024-01-02 03:04:05')",
			"CREATE TABLE t (long Nullable(Date32), short Date) ENGINE = MergeTree ORDER BY tuple()", "INSERT INTO t VALUES ('1960-05-06', '1970-01-01')")
		w := clickhouse.Writer{DSN: db.DSN, Table: "t", AlterTable: true}
		run(t, haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "s"}, Writer: w, Zone: time.FixedZone("", 8*3600)})
		equal(t, definitionOf(db, "t"), "long Nullable(DateTime64(3, 'Etc/GMT-8')), short DateTime64(0, 'Etc/GMT-8')")
		equal(t, db.Value("SELECT toString(min(long)), toString(min(short)) FROM t"), "1960-05-06 00:00:00.000|1970-01-01 00:00:00")
		equal(t, db.Value("SELECT toString(max(long)), toString(max(short)) FROM t"), "2024-01-02 11:04:05.678|2024-01-02 11:04:05")
	})
}

package sqlcore_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/state"
)

// shop has two tables that refer to each other, and one of them to itself.
var shop = map[string][]string{
	"mysql": {
		"SET foreign_key_checks = 0",
		`CREATE TABLE store (id TINYINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, boss INT UNSIGNED, name VARCHAR(45) NOT NULL DEFAULT 'it''s \\ new' COMMENT 'its ''name''',
			rating ENUM('G','PG-13') DEFAULT 'G', extras SET('a','bc'), opened YEAR, spot POINT NOT NULL /*!80003 SRID 0 */, logo BLOB, open TINYINT(1) NOT NULL DEFAULT 1,
			about TEXT CHARSET latin1 COLLATE latin1_bin, doc JSON, shift TIME, rent DECIMAL(6,2) DEFAULT 4.99, twice DECIMAL(8,2) AS (rent * 2) STORED, luck DOUBLE /*!80013 DEFAULT (rand()) */ /*M! DEFAULT (rand()) */,
			changed TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
			UNIQUE KEY one_name (name), KEY by_about (about(10), rent DESC), FULLTEXT KEY words (about), SPATIAL KEY near (spot), KEY by_boss (boss),
			CONSTRAINT cheap CHECK (rent < 1000 AND name <> 'a;b'), CONSTRAINT has_boss FOREIGN KEY (boss) REFERENCES staff (id) ON DELETE SET NULL ON UPDATE CASCADE) COMMENT 'shops'`,
		`CREATE TABLE staff (id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, store TINYINT UNSIGNED NOT NULL, above INT UNSIGNED, KEY by_store (store), KEY by_above (above),
			CONSTRAINT reports FOREIGN KEY (above) REFERENCES staff (id), CONSTRAINT works FOREIGN KEY (store) REFERENCES store (id) ON DELETE CASCADE)`,
		`INSERT INTO store (id, boss, name, extras, opened, spot, logo, open, about, doc, shift) VALUES (255, 4000000000, 'x', 'a,bc', 2155, POINT(1, 2), x'00ff', 7, 'é', '{"a": 1}', '-838:00:00')`,
		"INSERT INTO staff VALUES (1, 255, 4000000000), (4000000000, 255, NULL)",
	},
	"postgres": {
		"CREATE TYPE rating AS ENUM ('G', 'PG-13')", "CREATE DOMAIN year AS integer DEFAULT 2000 CONSTRAINT year_check CHECK (VALUE >= 1901)", "CREATE DOMAIN late AS year NOT NULL",
		`CREATE TABLE store (id smallserial PRIMARY KEY, boss bigint, name varchar(45) COLLATE "C" NOT NULL DEFAULT 'it''s \ new' CONSTRAINT one_name UNIQUE, rating rating DEFAULT 'G',
			ratings rating[], opened late, tag uuid DEFAULT gen_random_uuid(), doc jsonb, open boolean NOT NULL DEFAULT true, rent numeric(6,2) DEFAULT 4.99,
			twice numeric(8,2) GENERATED ALWAYS AS (rent * 2) STORED, founded timestamptz DEFAULT now(), area box, EXCLUDE USING gist (area WITH &&), CONSTRAINT cheap CHECK (rent < 1000 AND name <> 'a;b'))`,
		`CREATE TABLE staff (id bigint GENERATED ALWAYS AS IDENTITY (START WITH 5) PRIMARY KEY, store smallint NOT NULL CONSTRAINT works REFERENCES store ON DELETE CASCADE, above bigint REFERENCES staff)`,
		"ALTER TABLE store ADD CONSTRAINT has_boss FOREIGN KEY (boss) REFERENCES staff ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED",
		"CREATE INDEX by_rent ON store (rent DESC, lower(name)) INCLUDE (boss) WHERE open", "CREATE INDEX words ON store USING gin (doc)", "CREATE INDEX by_store ON staff (store)",
		"COMMENT ON TABLE store IS 'shops'", "COMMENT ON COLUMN store.name IS 'its ''name'''",
		`BEGIN; INSERT INTO store (id, boss, name, ratings, doc, founded) VALUES (255, 4000000000, 'x', '{G}', '{"a": 1.10}', '1901-02-03 04:05:06.789Z');
			INSERT INTO staff OVERRIDING SYSTEM VALUE VALUES (1, 255, 4000000000), (4000000000, 255, NULL); COMMIT`,
	},
	"sqlite": {
		`CREATE TABLE store (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, boss INT REFERENCES Staff ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED, -- who
			name VARCHAR(45) COLLATE NOCASE NOT NULL DEFAULT 'it''s new' UNIQUE, rent DECIMAL(6,2) DEFAULT 4.99 CONSTRAINT cheap CHECK (Rent < 1000 AND name <> 'a;b'),
			twice REAL AS (rent * 2) STORED, luck INT DEFAULT (abs(-1) + 1))`,
		"CREATE TABLE staff (id INTEGER NOT NULL PRIMARY KEY, store INT NOT NULL REFERENCES store (ID) ON DELETE CASCADE, above INT, FOREIGN KEY (above) REFERENCES staff) STRICT",
		"CREATE INDEX by_rent ON store (rent DESC, lower(name)) WHERE luck > 0", "CREATE INDEX by_store ON staff (store)",
		"INSERT INTO store (id, boss, name) VALUES (255, 4000000000, 'x')", "INSERT INTO staff VALUES (1, 255, 4000000000), (4000000000, 255, NULL)",
	},
}

func (s store) kind() string { return strings.Replace(s.name, "mariadb", "mysql", 1) }

func (s store) fillShop() {
	s.pool.SetMaxOpenConns(1) // for the settings
	s.exec(shop[s.kind()]...)
}

// definition is what the server itself says of a table.
func (s store) definition(table string) string {
	s.t.Helper()
	switch s.kind() {
	case "mysql":
		var name, text string
		if err := s.pool.QueryRowContext(s.t.Context(), "SHOW CREATE TABLE "+table).Scan(&name, &text); err != nil {
			s.t.Fatal(err)
		}
		return regexp.MustCompile(` AUTO_INCREMENT=\d+`).ReplaceAllString(text, "")
	case "postgres":
		return s.column(fmt.Sprintf(`SELECT line || E'\n' FROM (SELECT concat_ws(' ', attnum, attname, format_type(atttypid, atttypmod), attcollation, attnotnull, to_jsonb(a)->>'attidentity', to_jsonb(a)->>'attgenerated',
				pg_get_expr(adbin, adrelid), col_description(attrelid, attnum)) FROM pg_attribute a LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attrelid = %s AND attnum > 0
			UNION SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = %[1]s AND contype <> 'n' OR contypid <> 0 AND connamespace = current_schema()::regnamespace
			UNION SELECT replace(pg_get_indexdef(indexrelid), current_schema(), '') FROM pg_index WHERE indrelid = %[1]s UNION SELECT COALESCE(obj_description(%[1]s), '')) found (line) ORDER BY 1`, "'"+table+"'::regclass"))
	}
	return s.column(fmt.Sprintf(`SELECT concat_ws(' ', cid, name, type, "notnull", dflt_value, pk, hidden, char(10)) FROM pragma_table_xinfo(%s)
		UNION SELECT concat_ws(' ', l.name, "unique", partial, i.name, "desc", coll, char(10)) FROM pragma_index_list(%[1]s) l, pragma_index_xinfo(l.name) i WHERE key
		UNION SELECT concat_ws(' ', "from", lower("table"), on_delete, char(10)) FROM pragma_foreign_key_list(%[1]s)
		UNION SELECT concat_ws(' ', sql LIKE '%%AUTOINCREMENT%%', sql LIKE '%%STRICT', sql LIKE '%%DEFERRED%%', sql LIKE '%%cheap%%a;b%%') FROM sqlite_schema WHERE name = %[1]s`, "'"+table+"'"))
}

func (s store) parents(table string) string {
	return s.column(fmt.Sprintf(map[string]string{
		"mysql":    "SELECT referenced_table_name FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND table_name = '%s' ORDER BY 1",
		"postgres": "SELECT confrelid::regclass::text FROM pg_constraint WHERE contype = 'f' AND conrelid = '%s'::regclass ORDER BY 1",
		"sqlite":   `SELECT "table" FROM pragma_foreign_key_list('%s') ORDER BY 1`,
	}[s.kind()], table))
}

func (s store) types(table string) string {
	return s.column(fmt.Sprintf(map[string]string{
		"mysql":    "SELECT IF(data_type LIKE '%%int' AND data_type <> 'point', CONCAT(data_type, IF(column_type LIKE '%%unsigned', ' unsigned', '')), column_type) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '%s' ORDER BY ordinal_position",
		"postgres": "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 0 ORDER BY attnum",
		"sqlite":   "SELECT type FROM pragma_table_xinfo('%s')",
	}[s.kind()], table))
}

// shaper is a writer that may create its table, and does not round.
func (s store) shaper(c sqlcore.Target) haul.Writer {
	switch s.kind() {
	case "postgres":
		return postgres.Writer{DSN: s.dsn, Table: c.Table, Columns: c.Columns, Mode: c.Mode, Before: c.Before, After: c.After, CreateTable: c.CreateTable, AlterTable: c.AlterTable}
	case "sqlite":
		return sqlite.Writer{Path: s.dsn, Table: c.Table, Columns: c.Columns, Mode: c.Mode, Before: c.Before, After: c.After, CreateTable: c.CreateTable, AlterTable: c.AlterTable}
	}
	return mysql.Writer{DSN: s.dsn, Table: c.Table, Columns: c.Columns, Mode: c.Mode, Before: c.Before, After: c.After, CreateTable: c.CreateTable, AlterTable: c.AlterTable}
}

func (s store) part(table, where string, columns ...string) haul.Reader {
	return map[string]haul.Reader{
		"mysql": mysql.Reader{DSN: s.dsn, Table: table, Where: where, Columns: columns}, "postgres": postgres.Reader{DSN: s.dsn, Table: table, Where: where, Columns: columns},
		"sqlite": sqlite.Reader{Path: s.dsn, Table: table, Where: where, Columns: columns},
	}[s.kind()]
}

func newTable(name string, mode sqlcore.Mode, columns ...string) sqlcore.Target {
	return sqlcore.Target{Shard: sqlcore.Shard{Table: name}, Mode: mode, Columns: columns, CreateTable: true}
}

func copyShop(from, to store, prefix string, mode sqlcore.Mode) (job haul.Job) {
	for _, name := range []string{"staff", "store"} {
		job.Streams = append(job.Streams, haul.Stream{Name: name, Reader: from.part(name, ""), Writer: to.shaper(newTable(prefix+name, mode))})
	}
	job.Workers, job.Verify = 2, true
	return job
}

// warnings runs a job, and returns what it has warned of.
func warnings(t *testing.T, job haul.Job) string {
	t.Helper()
	var log bytes.Buffer
	job.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	run(t, job)
	return log.String()
}

func runWhole(t *testing.T, job haul.Job) {
	t.Helper()
	if log := warnings(t, job); strings.Contains(log, "made without") {
		t.Error(log)
	}
}

func (s store) wantShopOf(from store) {
	s.t.Helper()
	for _, name := range []string{"store", "staff"} {
		if diff := cmp.Diff(from.definition(name), s.definition(name)); diff != "" {
			s.t.Error(diff)
		}
	}
}

func TestACreatedTableIsTheSameInTheSameStore(t *testing.T) {
	eachStore(t, func(t *testing.T, from store) {
		from.fillShop()
		to := newStore(t, from.name)
		for range 2 {
			runWhole(t, copyShop(from, to, "", sqlcore.Refresh))
			to.wantShopOf(from)
		}
		to.want("SELECT count(*) FROM staff JOIN store ON store.id = staff.store", "2")
	})
}

func TestARetryFinishesACreatedTable(t *testing.T) {
	eachStore(t, func(t *testing.T, from store) {
		from.fillShop()
		if from.name == "sqlite" {
			from.exec("INSERT INTO store (id, name) VALUES (100000, 'far')") // so that it seems large
		}
		for _, saved := range []haul.StateStore{nil, new(state.Memory)} {
			to := newStore(t, from.name)
			job := copyShop(from, to, "", sqlcore.Ignore)
			job.Verify, job.State, job.Streams[1].Reader = false, saved, failsOnce(job.Streams[1].Reader)
			wantFailure(t, job, "cut off")
			if !strings.Contains(to.definition("store"), sqlcore.UnfinishedMark) {
				t.Error("the table is not marked: ", to.definition("store"))
			}
			runWhole(t, job)
			to.wantShopOf(from)
		}
	})
}

func TestEachStepOfACreationMayHaveItsOwnProcess(t *testing.T) {
	eachStore(t, func(t *testing.T, from store) {
		from.fillShop()
		to := newStore(t, from.name)
		job := copyShop(from, to, "", sqlcore.Insert)
		job.RunID, job.Verify, job.Workers = "steps", false, 1
		var plan haul.Plan
		var results []haul.Result
		step := func(do func(*haul.Session) error) {
			session, err := haul.Start(t.Context(), job)
			if err == nil {
				err = errors.Join(do(session), session.Close(t.Context()))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		step(func(s *haul.Session) (err error) {
			if plan, err = s.Plan(t.Context()); err == nil {
				plan, err = s.Prepare(t.Context(), plan)
			}
			for i, stream := range plan.Streams {
				for _, split := range stream.Splits {
					result, failure := s.RunSplit(t.Context(), plan, i, split)
					results, err = append(results, result), errors.Join(err, failure)
				}
			}
			return err
		})
		step(func(s *haul.Session) error {
			_, err := s.Publish(t.Context(), plan, results)
			return err
		})
		to.wantShopOf(from)
	}, serverNames...)
}

func TestACopyBesideItsSourceSharesNothingWithIt(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.fillShop()
		runWhole(t, copyShop(s, s, "new_", sqlcore.Insert))
		if got := s.parents("new_staff") + " " + s.parents("new_store"); got != "new_staff new_store new_staff" {
			t.Error("the parents are ", got)
		}
		s.exec("INSERT INTO new_staff (store) VALUES (255)")
		s.want("SELECT max(id) FROM new_staff", "4000000001")
		if text := s.definition("new_store"); strings.Contains(text, "'store_id_seq'") || strings.Count(text, "\n") != strings.Count(s.definition("store"), "\n") {
			t.Error(text)
		}
	})
}

func TestConstraintsFollowTheirColumns(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id INT PRIMARY KEY, a INT UNIQUE, b INT DEFAULT 7, c INT, d INT UNIQUE, CHECK (a < b), CHECK (c < a))", "INSERT INTO s VALUES (1, 2, 3, 1, 1), (2, 3, 4, 1, 2)")
		runWhole(t, haul.Job{Reader: s.part("s", "", "b", "a", "id", "d * 0 AS d"), Writer: s.shaper(newTable("t", sqlcore.Insert, "a", "b", "k", "d"))})
		s.exec("INSERT INTO t (k, b, d) VALUES (3, 6, 0)")
		s.want("SELECT a FROM t ORDER BY k", "3 4 7")
		for _, refused := range []string{"(4, 1, 5)", "(4, 9, 6)", "(3, 9, 8)"} {
			if _, err := s.pool.ExecContext(t.Context(), "INSERT INTO t (k, a, b) VALUES "+refused); err == nil {
				t.Error("the table takes ", refused)
			}
		}
		runWhole(t, haul.Job{Reader: s.reader("s", "s"), Writer: s.shaper(newTable("merged", sqlcore.Insert))})
		s.want("SELECT count(*) FROM merged", "4")
	})
}

func TestNoForeignKeyIsMadeThatRowsMayBreak(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.fillShop()
		job := copyShop(s, s, "new_", sqlcore.Insert)
		job.Streams[1].Reader = s.part("store", "id < 0")
		runWhole(t, job)
		if got := s.parents("new_staff"); got != "new_staff" {
			t.Error("the parents are ", got)
		}
		if s.kind() != "mysql" {
			return
		}
		s.exec("INSERT INTO staff VALUES (2, 9, NULL)")
		for _, to := range []store{newStore(t, s.name), newStore(t, "postgres")} {
			if log := warnings(t, copyShop(s, to, "", sqlcore.Insert)); !strings.Contains(log, "without the foreign key to") || to.parents("staff") != "staff" {
				t.Error(log, to.parents("staff"))
			}
		}
	})
}

func TestAnotherStoreGetsTheClosestTypes(t *testing.T) {
	const stamp, moment = "timestamp(0) with time zone", "datetime(6)"
	want := map[string]string{
		"mysql postgres": "smallint bigint character varying(45) character varying(5) character varying(4) smallint bytea bytea smallint text json interval(0) " +
			"numeric(6,2) numeric(8,2) double precision " + stamp,
		"mysql sqlite":    "INTEGER INTEGER VARCHAR(45) VARCHAR(5) VARCHAR(4) INTEGER BLOB BLOB INTEGER TEXT TEXT TIME DECIMAL(6,2) DECIMAL(8,2) REAL TIMESTAMPTZ",
		"postgres mysql":  "smallint bigint varchar(45) enum('G','PG-13') longtext int char(36) longtext bit(1) decimal(6,2) decimal(8,2) " + moment + " longtext",
		"postgres sqlite": "INTEGER INTEGER VARCHAR(45) VARCHAR(5) TEXT INTEGER VARCHAR(36) TEXT BOOLEAN DECIMAL(6,2) DECIMAL(8,2) TIMESTAMPTZ TEXT",
		"sqlite mysql":    "bigint bigint longtext decimal(6,2) double bigint",
		"sqlite postgres": "bigint bigint text numeric(6,2) double precision bigint",
	}
	eachStore(t, func(t *testing.T, from store) {
		from.fillShop()
		for _, name := range storeNames {
			if name == from.name {
				continue
			}
			t.Run(name, func(t *testing.T) {
				to := newStore(t, name)
				runWhole(t, copyShop(from, to, "", sqlcore.Insert))
				if want, got := want[from.name+" "+to.kind()], to.types("store"); want != "" && got != want {
					t.Errorf("got  %s\nwant %s", got, want)
				}
				if got := to.parents("staff") + " " + to.parents("store"); got != "staff store staff" {
					t.Error("the parents are ", got)
				}
				to.exec("INSERT INTO staff (store) VALUES (255)")
				to.want("SELECT max(id) FROM staff", "4000000001")
				if text := to.definition("store"); !strings.Contains(text, "4.99") || strings.Contains(text, sqlcore.UnfinishedMark) {
					t.Error(text)
				}
			})
		}
	})
}

func TestMySQLMakesRoomForEveryValue(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		long, key := strings.Repeat("字", 400), func(name string, length int64, place int) haul.Column {
			return haul.Column{Name: name, Kind: haul.KindString, Length: length, Key: place, KeyOf: 2}
		}
		for i, lengths := range [][2]int64{{400, 10}, {0, 10}, {0, 0}, {1000, 10}} {
			name := fmt.Sprint("k", i)
			source := reader.Memory(haul.Schema{key("a", lengths[0], 1), key("b", lengths[1], 2)}, haul.Row(long, "x"), haul.Row(long, "X"), haul.Row(long, "x "))
			job := haul.Job{Reader: source, Writer: s.shaper(newTable(name, sqlcore.Insert))}
			runWhole(t, job)
			wantFailure(t, job, "Duplicate")
			s.want("SELECT count(*) FROM "+name, "3")
		}
		schema, row := haul.Schema{{Name: "born", Kind: haul.KindInstant}}, haul.Record{haul.Instant(time.Date(1901, 1, 1, 0, 0, 0, 0, time.UTC))}
		for i := range 120 {
			length := []int{60, 1000}[i%2]
			schema = append(schema, haul.Column{Name: fmt.Sprint("c", i), Kind: haul.KindString, Length: int64(length)})
			row = append(row, haul.String(strings.Repeat("😀", length)))
		}
		runWhole(t, haul.Job{Reader: reader.Memory(schema, row), Writer: s.shaper(newTable("wide", sqlcore.Insert)), Verify: true})
	}, "mysql", "mariadb")
}

func TestAHeaderNamesTheNewColumns(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		var schema haul.Schema
		for i, label := range []string{"id", "", "id", "name"} {
			schema = append(schema, haul.Column{Name: fmt.Sprint("column", i), Label: label, Kind: haul.KindString})
		}
		for range 2 {
			run(t, haul.Job{Reader: reader.Memory(schema, haul.Row("a", "b", "c", "d")), Writer: s.shaper(newTable("t", sqlcore.Insert))})
		}
		s.want("SELECT concat(id, column1, column2, name) FROM t", "abcd abcd")
	})
}

func TestWhatTheTargetLacksCostsOnlyItself(t *testing.T) {
	from, to := newStore(t, "postgres"), newStore(t, "postgres")
	from.exec("CREATE FUNCTION own() RETURNS int RETURN 1", "CREATE SEQUENCE bills",
		"CREATE TABLE t (a int DEFAULT own(), b int DEFAULT 2, c text DEFAULT 'B' || nextval('bills'), d xml DEFAULT query_to_xml('SELECT 1', true, true, ''))")
	log := warnings(t, haul.Job{Reader: from.reader("t"), Writer: to.shaper(newTable("t", sqlcore.Insert))})
	if strings.Count(log, "without the default") != 3 {
		t.Error(log)
	}
	to.want("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 't'::regclass", "2")
}

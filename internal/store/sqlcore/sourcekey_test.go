package sqlcore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

var userSchema = haul.Schema{{Name: "id", Kind: haul.KindLong, NotNull: true, Key: 1, KeyOf: 1}, {Name: "email", Kind: haul.KindString}}

// users is a source of rows such as "1a 2b".
func users(rows string) haul.Reader {
	var records []haul.Record
	for row := range strings.FieldsSeq(rows) {
		records = append(records, haul.Row(int(row[0]-'0'), row[1:]))
	}
	return reader.Memory(userSchema, records...)
}

func (s store) wantUsers(want string) {
	s.t.Helper()
	s.want("SELECT concat(id, email) FROM t WHERE id < 10 ORDER BY id", want)
}

func (s store) mergeUsers(source haul.Reader, mode sqlcore.Mode) haul.Job {
	return haul.Job{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: mode})}
}

// userTables are ways to make a table t in which both id and email are unique.
func (s store) userTables() [][]string {
	const plain = "CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(9) UNIQUE, note INT DEFAULT 0)"
	const bare = "CREATE TABLE t (id INTEGER PRIMARY KEY, email VARCHAR(9), note INT DEFAULT 0)"
	tables := [][]string{
		{plain},
		{"CREATE TABLE t (email VARCHAR(9) PRIMARY KEY, id INT NOT NULL UNIQUE, note INT DEFAULT 0)"},
		{"CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(9), note INT DEFAULT 0, tenant INT DEFAULT 1, UNIQUE (tenant, email))"},
	}
	switch s.name {
	case "mysql":
		return append(tables, []string{plain + " ENGINE MyISAM"})
	case "sqlite":
		return append(tables, []string{bare, "CREATE UNIQUE INDEX i ON t (email) WHERE email <> ''"},
			[]string{plain, "CREATE TRIGGER g AFTER UPDATE ON t BEGIN SELECT 1; END"})
	}
	return tables
}

func TestARowDoesNotTakeThePlaceOfOneWithAnotherKey(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for _, table := range s.userTables() {
			s.exec("DROP TABLE IF EXISTS t")
			s.exec(table...)
			for _, mode := range s.mergingModes() {
				for _, others := range []int{0, 40} { // enough to be sifted
					s.exec("DELETE FROM t", "INSERT INTO t (id, email) VALUES (1, 'a'), (2, 'b'), (3, 'c')")
					records := []haul.Record{haul.Row(4, "a"), haul.Row(2, "a"), haul.Row(3, "d"), haul.Row(5, "e"), haul.Row(6, "e")}
					for i := range others {
						records = append(records, haul.Row(10+i, fmt.Sprint(i)))
					}
					job := s.mergeUsers(reader.Memory(userSchema, records...), mode)
					report, bad := rejects(t, job, 0)
					wantBad, want := "[2 4 6]", "1a 2b 3d 5e"
					if mode == sqlcore.Ignore {
						wantBad, want = "[4 6]", "1a 2b 3c 5e"
					}
					if fmt.Sprint(bad) != wantBad || report.Written+report.Ignored != int64(len(records)-len(bad)) {
						t.Errorf("%s, mode %d: rejected %s of %+v", table, mode, bad, report.Stats)
					}
					s.wantUsers(want)
					s.want("SELECT count(*) FROM t WHERE id >= 10", fmt.Sprint(others))
					wantFailure(t, job, "column email: a row with another id")
				}
			}
		}
	})
}

func TestAnIndexOfAnExpressionTakesNoRowsPlace(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(9))", "CREATE UNIQUE INDEX i ON t ((lower(email)))")
		for _, mode := range s.mergingModes() {
			if _, bad := rejects(t, s.mergeUsers(users("1a 2A"), mode), 0); fmt.Sprint(bad) != "[2]" {
				t.Errorf("mode %d: rejected %s", mode, bad)
			}
			s.wantUsers("1a")
		}
	}, "mysql", "postgres", "sqlite")
}

func TestParallelSplitsDoNotTakeEachOthersPlace(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec(s.userTables()[0]...)
		for _, mode := range s.mergingModes() {
			s.exec("DELETE FROM t")
			job := s.mergeUsers(users("1a 2a 3a 4a"), mode)
			job.Workers, job.SplitRows = 4, 1
			report, bad := rejects(t, job, 0)
			bad = append(bad, s.value("SELECT id FROM t"))
			if report.Written != 1 || fmt.Sprint(slices.Sorted(slices.Values(bad))) != "[1 2 3 4]" {
				t.Errorf("mode %d: rejected or stored %s, with %+v", mode, bad, report.Stats)
			}
		}
	})
}

func TestAMirrorFollowsAValueThatHasMovedToAnotherRow(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for _, table := range s.userTables() {
			s.exec("DROP TABLE IF EXISTS t")
			s.exec(table...)
			for _, mode := range s.mergingModes()[1:] {
				s.exec("DELETE FROM t", "INSERT INTO t (id, email, note) VALUES (2, 'a', 7)")
				nights := []string{"2a 3b 4c 5d", "2b 3c 4d 5e", "1b 2f 3c 4d 5e 6a", "1g 2b 3f 4c 5d 6e"}
				if mode == sqlcore.Replace && !strings.Contains(table[0], "MyISAM") {
					nights = append(nights, "1b 2g 3c 4d 5f 6e")
				}
				for _, rows := range nights {
					job := s.mergeUsers(users(rows), mode)
					job.Verify, job.State = true, new(state.Memory)
					if report := run(t, job); report.Written != report.Read {
						t.Errorf("got %+v", report.Stats)
					}
					s.wantUsers(rows)
				}
				s.want("SELECT id FROM t WHERE note = 7", map[sqlcore.Mode]string{sqlcore.Update: "2"}[mode])
			}
		}
	})
}

func TestAMirrorFollowsALongChainOfMoves(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec(s.userTables()[0]...)
		for night, mode := range append([]sqlcore.Mode{sqlcore.Insert}, s.mergingModes()[1:]...) {
			run(t, s.mergeUsers(reader.Generate(userSchema, 60, func(n int64, r haul.Record) { copy(r, haul.Row(n, fmt.Sprint(n+int64(night)))) }), mode))
			s.want(fmt.Sprint("SELECT count(*) FROM t WHERE email = concat(id + ", night, ", '')"), "60")
		}
	})
}

func TestOtherKeysStillMerge(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		serial := "INTEGER PRIMARY KEY" + map[bool]string{true: " AUTO_INCREMENT"}[s.name != "sqlite"]
		for _, mode := range s.mergingModes()[1:] {
			// The source's key is not the table's, so the job asks for one row for each email.
			s.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (number "+serial+", id INT, email VARCHAR(9) UNIQUE)")
			run(t, s.mergeUsers(users("1a 2a"), mode))
			s.wantUsers("2a")

			s.exec("DROP TABLE t", "CREATE TABLE t (number "+serial+", id INT UNIQUE, email VARCHAR(9))")
			run(t, s.mergeUsers(users("1a 2a"), mode))
			run(t, s.mergeUsers(users("1b"), mode))
			s.wantUsers("1b 2a")

			s.exec("DROP TABLE t", s.userTables()[0][0])
			run(t, s.mergeUsers(reader.Memory(haul.Schema{{Name: "id"}, {Name: "email"}}, haul.Row(1, "a"), haul.Row(2, "a")), mode))
			s.wantUsers("2a")
		}
	}, withReplace...)
}

func TestKeysOfOtherTypesKeepRowsApart(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for keyType, keys := range map[string][2]any{
			"DECIMAL(30,2)": {"1234567890123456789012.5", "1234567890123456789012.51"},
			"DATETIME(3)":   {"2024-01-02 03:04:05", "2024-01-02 03:04:05.1"},
			"BINARY(4)":     {[]byte{0xff}, []byte{0xfe}},
			"VARCHAR(4)":    {"x", "y"},
		} {
			for _, mode := range s.mergingModes()[1:] {
				s.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (tenant INT, id "+keyType+", email VARCHAR(9) UNIQUE, PRIMARY KEY (tenant, id))")
				job := func(key any, email string) haul.Job {
					schema := haul.Schema{looseSchema[0], {Name: "id", Kind: haul.Row(key)[0].Kind(), Key: 2, KeyOf: 2}, {Name: "email"}}
					return s.mergeUsers(reader.Memory(schema, haul.Row(1, key, email)), mode)
				}
				run(t, job(keys[0], "a"))
				run(t, job(keys[0], "b"))
				wantFailure(t, job(keys[1], "b"), "column email: a row with another tenant and id")
				s.want("SELECT email FROM t", "b")
			}
		}
	}, "mysql", "mariadb")
}

func TestAMirrorFollowsAValueFromOneSplitToAnother(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		const table = " (id INT NOT NULL PRIMARY KEY, email VARCHAR(9) UNIQUE)"
		s.exec("CREATE TABLE t"+table, "CREATE TABLE source"+table)
		if s.name == "sqlite" {
			s.exec("PRAGMA journal_mode = WAL")
		}
		run(t, haul.Job{
			Reader: reader.Generate(userSchema, 21_000, func(n int64, r haul.Record) { copy(r, haul.Row(n, fmt.Sprint(n))) }),
			Writer: s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: "source"}}),
		})
		for i, mode := range s.mergingModes()[1:] {
			s.exec("DELETE FROM t", "INSERT INTO t VALUES (1, '20999'), (20998, '2')")
			job := s.mergeUsers(s.reader("source"), mode)
			job.Workers, job.SplitRows, job.Verify = 1+2*i, 7000, true
			if i == 0 {
				job.State = new(state.Memory)
			}
			if report := run(t, job); report.Written != 21_000 || report.Streams[0].Splits < 2 {
				t.Errorf("got %+v", report)
			}
			s.want("SELECT count(*) FROM t WHERE email = concat(id, '')", "21000")
		}
	})
}

func TestReplaceDeletesARowThatTheSourceCannotStillHave(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		const table = " (id INT NOT NULL PRIMARY KEY, tenant INT NOT NULL, email VARCHAR(9), "
		s.exec("CREATE TABLE t"+table+"UNIQUE (tenant, email))", "INSERT INTO t VALUES (1, 0, 'a')")
		doubtful := []string{table + "UNIQUE (email, tenant, id))"}
		if s.name != "sqlite" {
			doubtful = append(doubtful, strings.Replace(table, "(9)", "(9) CHARSET utf8mb4 COLLATE utf8mb4_bin", 1)+"UNIQUE (tenant, email))")
		}
		job := s.mergeUsers(s.reader("source"), sqlcore.Replace)
		for _, source := range doubtful {
			s.exec("CREATE TABLE source"+source, "INSERT INTO source VALUES (2, 0, 'a')")
			wantFailure(t, job, "a row with another id")
			s.exec("DROP TABLE source")
		}
		s.exec("CREATE TABLE source"+table+"UNIQUE (email, tenant))", "INSERT INTO source VALUES (2, 0, 'a')")
		changed := job
		changed.Transforms = []haul.Transform{meddler(func(haul.Record) error { return nil })}
		wantFailure(t, changed, "a row with another id")
		run(t, job)
		s.wantUsers("2a")
	}, "mysql", "mariadb", "sqlite")
}

func TestAnUpsertDoesNotAddARowThatItCouldNotFindAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INT NOT NULL, email VARCHAR(9), UNIQUE (id, email))")
		source := reader.Memory(haul.Schema{{Name: "id"}, {Name: "email"}}, haul.Row(1, "a"), haul.Row(2, nil))
		for _, mode := range s.mergingModes()[1:] {
			if _, bad := rejects(t, s.mergeUsers(source, mode), 0); fmt.Sprint(bad) != "[2]" {
				t.Errorf("mode %d rejects %s", mode, bad)
			}
			s.want("SELECT id FROM t", "1")
		}
		job := haul.Job{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, Before: []string{"DELETE FROM t"}})}
		if s.name == "postgres" {
			run(t, job)
			s.exec("DROP TABLE t", "CREATE TABLE t (id INT, email TEXT, UNIQUE NULLS NOT DISTINCT (id, email))")
			job = s.mergeUsers(source, sqlcore.Update)
		}
		run(t, job)
		run(t, job)
		s.want("SELECT id FROM t ORDER BY id", "1 2")
	})
}

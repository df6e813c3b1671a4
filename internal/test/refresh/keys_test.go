package refresh

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// circle makes two tables that cannot have a row without each other, and a child of theirs that refers to itself too.
func (s store) circle(action string) {
	manager := "FOREIGN KEY (manager) REFERENCES staff (id)" + action
	if s.kind == "sqlite" {
		s.exec("CREATE TABLE shop (id int PRIMARY KEY, manager int NOT NULL, " + manager + ")")
	} else {
		s.exec("CREATE TABLE shop (id int PRIMARY KEY, manager int NOT NULL)")
	}
	s.exec("CREATE TABLE staff (id int PRIMARY KEY, shop int NOT NULL, mail varchar(9) NOT NULL UNIQUE, FOREIGN KEY (shop) REFERENCES shop (id)"+action+")",
		"CREATE TABLE sale (id int PRIMARY KEY, staff int NOT NULL, refund int, FOREIGN KEY (staff) REFERENCES staff (id)"+action+
			", FOREIGN KEY (refund) REFERENCES sale (id)"+action+")")
	if s.kind != "sqlite" {
		s.exec("ALTER TABLE shop ADD " + manager)
	}
}

// night has the children first.
func (s store) night(o options, sales, staff, shops []haul.Record) haul.Job {
	return haul.Job{Workers: 2, Verify: true, Streams: []haul.Stream{
		{Reader: source("id staff refund", sales...), Writer: s.writer("sale", o)},
		{Reader: source("id shop mail", staff...), Writer: s.writer("staff", o)},
		{Reader: source("id manager", shops...), Writer: s.writer("shop", o)},
	}}
}

type records = []haul.Record

func (s store) firstNight(o options) haul.Job {
	return s.night(o, records{row(1, 1, 2), row(2, 2, nil)}, records{row(1, 1, "a"), row(2, 2, "b")}, records{row(1, 1), row(2, 2)})
}

func (s store) wantFirstNight() {
	s.Helper()
	s.want("SELECT * FROM sale", "1|1|2", "2|2|")
	s.want("SELECT * FROM staff", "1|1|a", "2|2|b")
	s.want("SELECT * FROM shop", "1|1", "2|2")
}

func TestCirclesAreLoadedInEachMode(t *testing.T) {
	for name, action := range map[string]string{"plain": "", "restrict": " ON DELETE RESTRICT", "cascade": " ON DELETE CASCADE"} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(s store) {
				s.circle(action)
				job := s.firstNight(options{})
				job.State = new(state.Memory)
				s.run(job)
				s.wantFirstNight()
				for _, o := range []options{refresh, mirror, empties} {
					// Member 2 leaves, and member 3 takes that address.
					s.run(s.night(o, records{row(1, 3, 3), row(3, 1, nil)}, records{row(1, 3, "a"), row(3, 1, "b")}, records{row(1, 3), row(3, 1)}))
					s.want("SELECT * FROM sale", "1|3|3", "3|1|")
					s.want("SELECT * FROM staff", "1|3|a", "3|1|b")
					s.want("SELECT * FROM shop", "1|3", "3|1")
					s.run(s.firstNight(o))
					s.wantFirstNight()

					s.fail(s.night(o, records{row(2, 2, nil)}, records{row(1, 1, "a")}, records{row(1, 1)}), "the old rows stay")
					s.wantFirstNight()
				}
				s.run(s.night(options{mode: table.Update}, records{row(1, 4, nil)}, records{row(4, 4, "d")}, records{row(4, 4)}))
				s.want("SELECT * FROM sale", "1|4|", "2|2|")
			})
		})
	}
}

func TestRowsMayTradeUniqueValues(t *testing.T) {
	eachStore(t, func(s store) {
		s.circle("")
		s.run(s.firstNight(options{}))
		for _, o := range []options{refresh, mirror} {
			s.run(s.night(o, records{row(1, 1, 2), row(2, 2, nil)}, records{row(1, 1, "b"), row(2, 2, "a")}, records{row(1, 1), row(2, 2)}))
			s.want("SELECT * FROM staff", "1|1|b", "2|2|a")
			s.run(s.firstNight(o))
			s.wantFirstNight()
		}
	})
}

func TestChildrenOutsideTheJobKeepTheirRows(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TABLE note (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
			"INSERT INTO t VALUES (1, 0), (2, 0), (9, 0)", "INSERT INTO note VALUES (2)")
		for _, o := range []options{refresh, mirror} {
			s.run(haul.Job{Reader: generation(2, 1), Writer: s.writer("t", o)})
			s.fail(haul.Job{Reader: generation(1, 2), Writer: s.writer("t", o)}, "with id = 2 would refer to no row")
			s.want("SELECT * FROM t", "1|1", "2|1")
			s.want("SELECT * FROM note", "2")
		}
		// The job's own DELETE is meant to cascade.
		s.run(haul.Job{Reader: generation(2, 3), Writer: s.writer("t", empties)})
		s.want("SELECT * FROM note")
	})
}

func TestRowsThatWereRefusedAtTheSwitchAreReadAgain(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TABLE note (id int, FOREIGN KEY (id) REFERENCES t (id))",
			"INSERT INTO t VALUES (2, 0)", "INSERT INTO note VALUES (2)")
		job := haul.Job{Reader: source("id v", row(1, 1)), Writer: s.writer("t", refresh), State: new(state.Memory)}
		s.fail(job, "the old rows stay")
		job.Reader = source("id v", row(2, 2))
		s.run(job)
		s.want("SELECT * FROM t", "2|2")
	})
}

func TestARefreshResetsTheUnwrittenColumnsOfAParent(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int, done int DEFAULT 0, FOREIGN KEY (v) REFERENCES t (id))", "INSERT INTO t VALUES (1, 1, 1)")
		for _, o := range []options{refresh, empties} {
			s.exec("UPDATE t SET done = 1")
			s.run(haul.Job{Reader: generation(1, 1), Writer: s.writer("t", o)})
			s.want("SELECT * FROM t", "1|1|0")
		}
	})
}

func TestRowsMayMergeByAKeyThatTakesNULLInAnEmptiedTable(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (k int UNIQUE, v int)")
		schema := haul.Schema{{Name: "k", Kind: haul.KindLong}, {Name: "v", Kind: haul.KindLong}}
		for _, inPlace := range []bool{false, true} {
			w := s.writer("t", options{mode: table.Update, before: empties.before, inPlace: inPlace})
			s.run(haul.Job{Reader: reader.Memory(schema, row(1, 1), row(2, 2), row(1, 3)), Writer: w})
			s.want("SELECT * FROM t", "1|3", "2|2")
		}
	})
}

func TestAChildIsAddedToWhileItsParentIsRefreshed(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TABLE note (id int PRIMARY KEY, v int, FOREIGN KEY (v) REFERENCES t (id))",
			"INSERT INTO t VALUES (1, 0)", "INSERT INTO note VALUES (9, 1)")
		s.run(haul.Job{Streams: []haul.Stream{
			{Reader: generation(1, 2), Writer: s.writer("note", options{})},
			{Reader: generation(2, 1), Writer: s.writer("t", refresh)},
		}})
		s.want("SELECT * FROM note", "1|2", "9|1")
	})
}

func TestParentsAreLoadedBeforeChildren(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TABLE note (id int PRIMARY KEY, v int, FOREIGN KEY (v) REFERENCES t (id))")
		for _, o := range []options{{}, {before: empties.before, inPlace: true}} {
			s.run(haul.Job{Workers: 2, Streams: []haul.Stream{
				{Reader: generation(2, 50), Writer: s.writer("note", o)},
				{Reader: generation(50, 1), Writer: s.writer("t", o)},
			}})
			s.want("SELECT * FROM note", "1|50", "2|50")
		}
	})
}

func TestRowsWaitForLaterOnesAndOrphansAreBadRows(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t (id))")
		bosses := source("id boss", row(1, 2), row(2, 3), row(3, 4), row(4, nil), row(5, 99))
		report := s.run(haul.Job{Reader: bosses, Writer: s.writer("t", options{}), ErrorLimit: haul.ErrorLimit{Rows: 1}})
		if s.want("SELECT * FROM t", "1|2", "2|3", "3|4", "4|"); report.Rejected != 1 {
			s.Errorf("rejected %d", report.Rejected)
		}
	})
}

package refresh

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/state"
)

// tableReader reads the store itself, so that the job's snapshot is open while its targets are emptied.
func (s store) tableReader(table string) haul.Reader {
	switch w := s.writer(table, options{}).(type) {
	case mysql.Writer:
		return mysql.Reader{DSN: w.DSN, Table: table}
	case postgres.Writer:
		return postgres.Reader{DSN: w.DSN, Table: table}
	}
	return sqlite.Reader{DB: s.db, Table: table}
}

func TestTablesThatAreEmptiedInPlaceAreCompleteUntouchedOrNamed(t *testing.T) {
	eachStore(t, func(s store) {
		const tables, workers, failing = 8, 3, 2
		emptying := options{before: []string{"TRUNCATE TABLE @table"}, inPlace: true}
		if s.kind == "sqlite" {
			emptying.before = empties.before
		}
		s.exec("CREATE TABLE origin (id int PRIMARY KEY)", "INSERT INTO origin VALUES (1), (2)")
		job := haul.Job{Workers: workers, State: new(state.Memory), Verify: true}
		for i := range tables {
			name := fmt.Sprint("t", i)
			s.exec("CREATE TABLE "+name+" (id int)", "INSERT INTO "+name+" VALUES (7)")
			job.Streams = append(job.Streams, haul.Stream{Reader: s.tableReader("origin"), Writer: s.writer(name, emptying)})
		}
		sound := job.Streams[failing].Writer
		job.Streams[failing].Writer = failingAt(0, sound)
		report, err := haul.Run(s.Context(), job)
		if !errors.Is(err, errFull) || len(report.Streams[failing].Incomplete) != 1 {
			s.Fatal(err, report)
		}
		named := 0
		for i, stream := range report.Streams {
			named += len(stream.Incomplete)
			if got := strings.Join(s.rows(fmt.Sprint("SELECT id FROM t", i)), " "); stream.Incomplete == nil && !slices.Contains([]string{"7", "1 2"}, got) {
				s.Errorf("t%d has %q, and is not named in %v", i, got, err)
			}
		}
		if named > workers {
			s.Errorf("%d tables are incomplete: %v", named, err)
		}

		job.Streams[failing].Writer = sound
		for range 2 { // resumed, and then anew with no state
			s.run(job)
			for i := range tables {
				s.want(fmt.Sprint("SELECT id FROM t", i), "1", "2")
			}
			job.State = nil
		}
	})
}

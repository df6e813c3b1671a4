package temporal

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func TestRunThatAnotherOvertakesFails(t *testing.T) {
	db := mysqltest.MySQL(t)
	db.Exec("CREATE TABLE people (id BIGINT, name TEXT, age BIGINT)")
	plain := mysql.Writer{DSN: db.DSN, Table: "people", Before: []string{"TRUNCATE people"}}
	var (
		once  sync.Once
		local error
	)
	overtaken := writer.Wrap(plain, func(task haul.Task, sink haul.Sink) haul.Sink {
		if task.Split.Index == 1 {
			once.Do(func() { _, local = haul.Run(t.Context(), haul.Job{Reader: source(300, 0), Writer: plain}) })
		}
		return sink
	})
	_, _, err := newCluster(t).run(haul.Job{Reader: source(300, 0), Writer: overtaken, SplitRows: 100})
	if got := db.Value("SELECT CONCAT(COUNT(*), ' ', COUNT(DISTINCT id)) FROM people"); local != nil || !errors.Is(err, haul.ErrSuperseded) || got != "300 300" {
		t.Errorf("the table has %s rows and ids, after the errors %v and %v", got, local, err)
	}
}

// shards has three tables. The second is small, and all its rows are bad.
type shards struct{ haul.Reader }

func (shards) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func (shards) Split(context.Context, haul.SplitRequest) ([]haul.Split, error) {
	return []haul.Split{{Table: 0}, {Table: 1}, {Table: 1}, {Table: 2}}, nil
}

func (s shards) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	if split.Table == 1 {
		return reader.Memory(people, haul.Row("x", "x", "x")).Read(ctx, haul.Split{}, out)
	}
	return s.Reader.Read(ctx, haul.Split{}, out)
}

func TestErrorLimitHoldsForEachTable(t *testing.T) {
	out := new(target)
	_, _, err := newCluster(t).run(haul.Job{Reader: shards{source(500, 0)}, Writer: out, ErrorLimit: haul.ErrorLimit{Fraction: 0.02}})
	out.wantRolledBack(t)
	if !errors.Is(err, haul.ErrErrorLimit) || !strings.Contains(err.Error(), "table 2 of 3: too many bad rows: 2 of 2") {
		t.Errorf("got error %v", err)
	}
}

package sqlcore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

// pooled returns the ends of a copy from table t, both on the store's own pool.
func (s store) pooled(target string, snapshot bool) (haul.Reader, haul.Writer) {
	if s.name == "postgres" {
		return postgres.Reader{DB: s.pool, Table: "t", Snapshot: snapshot}, postgres.Writer{DB: s.pool, Table: target, CreateTable: true}
	}
	return mysql.Reader{DB: s.pool, Table: "t", Snapshot: snapshot}, mysql.Writer{DB: s.pool, Table: target, CreateTable: true}
}

// fillWide makes t so large that a reader cannot finish a split before its writer has connected.
func (s store) fillWide() {
	schema := haul.Schema{{Name: "id", Kind: haul.KindLong, NotNull: true, Key: 1, KeyOf: 1}, {Name: "pad", Kind: haul.KindString}}
	pad := haul.String(strings.Repeat("x", 400))
	_, w := s.pooled("t", false)
	run(s.t, haul.Job{Writer: w, Reader: reader.Generate(schema, 24_000, func(row int64, r haul.Record) { r[0], r[1] = haul.Long(row), pad })})
	s.exec(map[string]string{"mysql": "ANALYZE TABLE t", "postgres": "ANALYZE t"}[s.name])
}

func TestJobsTakeTurnsOnASmallPool(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.fillWide()
		for i, c := range []struct {
			pool, workers int
			snapshot      bool
		}{{2, 1, false}, {4, 4, false}, {3, 2, true}} {
			s.pool.SetMaxOpenConns(c.pool)
			var jobs sync.WaitGroup
			for j := range 3 {
				r, w := s.pooled(fmt.Sprintf("copy_%d_%d", i, j), c.snapshot)
				jobs.Go(func() {
					report, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w, Workers: c.workers, SplitRows: 12_000, Verify: j == 0})
					if err != nil || report.Written != 24_000 {
						t.Errorf("%+v: wrote %d rows, with error %v", c, report.Written, err)
					}
				})
			}
			jobs.Wait()
			if held := s.pool.Stats().InUse; held != 0 {
				t.Errorf("%+v: %d connections are still held", c, held)
			}
		}
	}, "mysql", "postgres")
}

func TestAFailedJobGivesUpItsTurn(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.fillWide()
		s.pool.SetMaxOpenConns(2)
		r, _ := s.pooled("", false)
		// An open session keeps the pool's count alive between the runs.
		other, err := haul.Start(t.Context(), haul.Job{Reader: r, Writer: writer.Discard{}})
		if err != nil {
			t.Fatal(err)
		}
		full := writer.Func(func(context.Context, haul.Record) error { return errors.New("disk full") })
		for _, workers := range []int{1, 2} {
			for _, snapshot := range []bool{false, true} {
				r, _ := s.pooled("", snapshot)
				wantFailure(t, haul.Job{Reader: r, Writer: full, Workers: workers, SplitRows: 12_000}, "disk full")
			}
		}
		run(t, haul.Job{Reader: r, Writer: writer.Discard{}})
		if err := other.Close(t.Context()); err != nil {
			t.Error(err)
		}
	}, "mysql", "postgres")
}

func TestAJobWaitsLongerThanItWouldToConnect(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n int)")
		s.pool.SetMaxOpenConns(1)
		slow := make(chan error, 1)
		go func() {
			_, err := haul.Run(t.Context(), haul.Job{Reader: numbers(1), Writer: mysql.Writer{DB: s.pool, Table: "t", After: []string{"DO SLEEP(11)"}}})
			slow <- err
		}()
		for len(slow) == 0 {
			run(t, haul.Job{Reader: numbers(2), Writer: mysql.Writer{DB: s.pool, Table: "t"}})
		}
		if err := <-slow; err != nil {
			t.Error(err)
		}
	}, "mysql")
}

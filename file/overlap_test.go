package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// freezing is the local disk for a process that stands still from one of its calls on. It holds a lease.
type freezing struct {
	file.Conn
	left         atomic.Int64
	frozen, wake chan struct{}
	// dead fails the calls after the freeze.
	dead bool
}

func freezeAt(call int) *freezing {
	f := &freezing{frozen: make(chan struct{}), wake: make(chan struct{})}
	f.left.Store(int64(call))
	return f
}

func (f *freezing) Connect(ctx context.Context, env haul.Env) (_ file.Conn, err error) {
	f.Conn, err = file.Local{}.Connect(ctx, env)
	return f, err
}

func (f *freezing) pass(name string) error {
	// A lease's calls hold a mutex, on which the test's clock would stop.
	if !strings.Contains(name, ".haul-lock-") && f.left.Add(-1) == -1 {
		close(f.frozen)
	}
	if f.left.Load() < 0 {
		<-f.wake
		if f.dead {
			return errFault
		}
	}
	return nil
}

func (f *freezing) Stat(ctx context.Context, name string) (fs.FileInfo, error) {
	if err := f.pass(name); err != nil {
		return nil, err
	}
	return f.Conn.Stat(ctx, name)
}

func (f *freezing) List(ctx context.Context, name string) ([]fs.FileInfo, error) {
	if err := f.pass(name); err != nil {
		return nil, err
	}
	return f.Conn.List(ctx, name)
}

func (f *freezing) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	if err := f.pass(name); err != nil {
		return nil, err
	}
	return f.Conn.Create(ctx, name)
}

func (f *freezing) Rename(ctx context.Context, from, to string) error {
	if err := f.pass(from); err != nil {
		return err
	}
	return f.Conn.Rename(ctx, from, to)
}

func (f *freezing) Remove(ctx context.Context, name string) error {
	if err := f.pass(name); err != nil {
		return err
	}
	return f.Conn.Remove(ctx, name)
}

// dayJob writes a file for each name to the day 1 of a table, as a partition or into its folder.
func dayJob(table, kind string, system file.System, names ...string) haul.Job {
	w := file.Writer{FS: system, Dir: table + "/dt=1", Format: text.Format{}}
	schema, key := oneName, []any{}
	if strings.Contains(kind, "partitioned") {
		w.Dir, w.Partitions = table, []file.Partition{{Name: "dt"}}
		schema, key = haul.Schema{oneName[0], {Name: "dt", Kind: haul.KindLong}}, []any{1}
	}
	if strings.Contains(kind, "truncate") {
		w.Mode = file.Overwrite
	} else if strings.Contains(kind, "append") {
		w.Mode = file.Append
	}
	var records []haul.Record
	for _, name := range names {
		records = append(records, haul.Row(append([]any{name}, key...)...))
	}
	job := haul.Job{Reader: reader.Memory(schema, records...), Writer: w, SplitRows: 1}
	if strings.Contains(kind, "resumable") {
		job.State = new(state.Memory)
	}
	return job
}

func hidden(t *testing.T, dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(harvest(t, dir))), func(name string) bool { return !strings.Contains(name, ".haul-") })
}

// The first run freezes before each of its calls in turn. The second runs meanwhile, and the first wakes.
func TestOverlappingRunsLeaveWholeLoads(t *testing.T) {
	onEverySite(t, overlappingRunsLeaveWholeLoads)
}

func overlappingRunsLeaveWholeLoads(t *testing.T, newSite newSite) {
	const a, b, both = "a1 a2", "b1 b2", "a1 a2 b1 b2"
	for _, c := range []struct {
		first, second string
		whole         []string
	}{
		{"truncate", "truncate", []string{a, b}},
		{"resumable truncate", "truncate", []string{a, b}},
		{"nonConflict", "nonConflict", []string{a, b}},
		{"append", "truncate", []string{b, both}},
		{"truncate", "append", []string{a, both}},
		{"append", "append", []string{both}},
		{"partitioned truncate", "truncate", []string{a, b}},
		{"truncate", "partitioned truncate", []string{a, b}},
		{"partitioned append", "truncate", []string{b, both}},
		{"nonConflict", "partitioned nonConflict", []string{a, b}},
	} {
		t.Run(c.first+" and "+c.second, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				seen := map[string]bool{}
				for call, froze := 0, true; froze; call++ {
					table := newSite(t, nil)
					if strings.Contains(c.first+c.second, "truncate") {
						_, err := haul.Run(t.Context(), dayJob(table.dir, "append", table.system, "old"))
						must(t, err)
					}
					system, ended := freezeAt(call), make(chan struct{})
					var first error
					go func() {
						defer close(ended)
						_, first = haul.Run(t.Context(), dayJob(table.dir, c.first, table.freezing(system), "a1", "a2"))
					}()
					select {
					case <-system.frozen:
					case <-ended:
						froze = false
					}
					_, second := haul.Run(t.Context(), dayJob(table.dir, c.second, table.system, "b1", "b2"))
					close(system.wake)
					<-ended
					got := table.visible()
					seen[got] = true
					refused := strings.Contains(c.second, "nonConflict") && errors.Is(second, fs.ErrExist)
					if !slices.Contains(c.whole, got) || second != nil && !refused || got == a && strings.Contains(c.first, "nonConflict") && second == nil {
						t.Fatalf("frozen at call %d: got %q after %v and %v", call, got, first, second)
					}
					if left := table.hidden(); len(left) > 0 && !strings.Contains(c.first, "resumable") {
						t.Fatalf("frozen at call %d: %v is left after %v and %v", call, left, first, second)
					}
				}
				if len(seen) != len(c.whole) {
					t.Errorf("saw only %v", seen)
				}
			})
		})
	}
}

// killAt runs a job that dies before a call, and reports whether it came so far.
func killAt(t *testing.T, s site, call int, job func(file.System) haul.Job) bool {
	system := freezeAt(call)
	system.dead = true
	close(system.wake)
	_, err := haul.Run(t.Context(), job(s.freezing(system)))
	return err != nil
}

func TestRetriesOfAKilledRunAddItsRowsOnce(t *testing.T) {
	onEverySite(t, retriesOfAKilledRunAddItsRowsOnce)
}

func retriesOfAKilledRunAddItsRowsOnce(t *testing.T, newSite newSite) {
	for _, kind := range []string{"append", "nonConflict", "partitioned append", "partitioned nonConflict", "truncate"} {
		synctest.Test(t, func(t *testing.T) {
			for first, died := 0, true; died; first++ {
				table := newSite(t, nil)
				job := func(system file.System) haul.Job { return dayJob(table.dir, kind, system, "a", "b") }
				died = killAt(t, table, first, job)
				if !died {
					break
				}
				// The first retry dies too, at a call that moves on with the first's.
				if killAt(t, table, first*7%97, job) {
					report, err := haul.Run(t.Context(), job(table.system))
					// A run that dies as it gives up its lock has left no trace, and is a conflict like any other.
					if (err != nil || report.Written != 2) && (!errors.Is(err, fs.ErrExist) || len(table.staged()) > 0) {
						t.Fatalf("%s, killed at call %d: wrote %d, %v", kind, first, report.Written, err)
					}
				}
				if got := table.visible(); got != "a b" {
					t.Fatalf("%s, killed at call %d: got %q", kind, first, got)
				}
			}
		})
	}
}

// cutOffAppend leaves the first file of an append in place, and the others in its staging folder.
func cutOffAppend(t *testing.T, s site, job haul.Job) {
	t.Helper()
	w := job.Writer.(file.Writer)
	w.FS = s.faulty(faulty{before: func(op, name string) error {
		if op == "rename" && strings.HasSuffix(name, "_00001") {
			return errFault
		}
		return nil
	}})
	job.Writer = w
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "not yet published")
}

func TestARetryWithOtherRowsDropsAndDoublesNone(t *testing.T) {
	onEverySite(t, aRetryWithOtherRowsDropsAndDoublesNone)
}

func aRetryWithOtherRowsDropsAndDoublesNone(t *testing.T, newSite newSite) {
	for retry, want := range map[string]string{
		"d c b a":   "a b c d",
		"a b c d e": "a b c d e",
		"a b c x":   "a b c x",
		"x y":       "a b c d x y",
		"a x y z":   "but not most",
	} {
		synctest.Test(t, func(t *testing.T) {
			table := newSite(t, nil)
			cutOffAppend(t, table, dayJob(table.dir, "append", table.system, "a", "b", "c", "d"))
			job := dayJob(table.dir, "append", table.system, strings.Fields(retry)...)
			_, err := haul.Run(t.Context(), job)
			if err != nil {
				_, err = haul.Run(t.Context(), job)
				wantError(t, err, want)
			} else if got := table.visible(); got != want || len(table.hidden()) > 0 {
				t.Errorf("%s: got %q and %v, want %q", retry, got, table.hidden(), want)
			}
		})
	}
}

func TestAnotherJobFinishesACutOffAppendAndLeavesItToBeRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := plant(t, tree{"x/1": "a\n", "x/2": "b\n", "y/1": "a\n", "y/2": "b\n"}), t.TempDir()
		job := func(source string) haul.Job {
			return haul.Job{
				Reader: file.Reader{Paths: []string{from + source}, Format: text.Format{}}, SplitRows: 1,
				Writer: file.Writer{FS: named{}, Dir: to, Mode: file.Append, Format: text.Format{}},
			}
		}
		first := job("/x")
		w := first.Writer.(file.Writer)
		w.FS = named{failing("rename", "part__", errFault)}
		first.Writer = w
		_, err := haul.Run(t.Context(), first)
		wantError(t, err, "not yet published")
		for _, source := range []string{"/y", "/x"} {
			_, err := haul.Run(t.Context(), job(source))
			if got := visible(t, to); err != nil || got != "a a b b" {
				t.Errorf("after %s: got %q, %v", source, got, err)
			}
		}
		if left := hidden(t, to); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

// named is the local disk, with or without faults, under one identity.
type named struct{ faulty }

func (n named) Connect(ctx context.Context, env haul.Env) (file.Conn, error) {
	if n.before == nil {
		return file.Local{}.Connect(ctx, env)
	}
	return n.faulty.Connect(ctx, env)
}

func TestAKilledRunDelaysNoneOnALocalDiskAndItsFilesGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for cut, steps := 0, 1; steps > cut; cut++ {
			dir := plant(t, tree{"part__before_00000": "old"})
			steps = 0
			crash := faulty{before: func(string, string) error {
				steps++
				if steps > cut {
					return errFault
				}
				return nil
			}}
			_ = threeFiles(t.Context(), file.Writer{FS: crash, Dir: dir, Mode: file.Overwrite})
			began := time.Now() // of the test's clock, which moves only in a wait
			must(t, write(t.Context(), file.Writer{Dir: dir, Mode: file.Overwrite}, "new"))
			if got := harvest(t, dir); len(got) != 1 || visible(t, dir) != "new" || time.Since(began) > 0 {
				t.Fatalf("cut after step %d: got %v after %v", cut, got, time.Since(began))
			}
		}
	})
}

func TestAnOlderRunDoesNotReplaceALaterOnesFiles(t *testing.T) {
	onEverySite(t, anOlderRunDoesNotReplaceALaterOnesFiles)
}

func anOlderRunDoesNotReplaceALaterOnesFiles(t *testing.T, newSite newSite) {
	table := newSite(t, nil)
	older := dayJob(table.dir, "truncate", table.system, "older")
	older.Resumable, older.RunID = true, "older"
	session, err := haul.Start(t.Context(), older)
	must(t, err)
	plan, err := session.Plan(t.Context())
	must(t, err)
	plan, err = session.Prepare(t.Context(), plan)
	must(t, err)
	result, err := session.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0])
	must(t, errors.Join(err, session.Close(t.Context())))

	_, err = haul.Run(t.Context(), dayJob(table.dir, "truncate", table.system, "later"))
	must(t, err)
	session, err = haul.Start(t.Context(), older)
	must(t, err)
	_, err = session.Publish(t.Context(), plan, []haul.Result{result})
	must(t, session.Close(t.Context()))
	if got := table.visible(); got != "later" || !errors.Is(err, haul.ErrSuperseded) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTruncateDeletesOnlyWhatWasWrittenUnderItsName(t *testing.T) {
	const uuid = "3f2a9c1e_7b4d_4e8a_9c3f_1a2b3c4d5e6f"
	files := tree{}
	for _, name := range []string{
		uuid, uuid + ".gz", uuid + ".snappy.parquet", uuid + "_daily.csv",
		"20250115_020000_2d4oh3umjxmhi_abc234_00000.gz", "20250115_020000_2d4oh3umjxmhi_3_abc234_00001_00002",
		"nightly_abc234_00000", "abc234_00000", "ends__abc234_00000", "scheduled__2025_01_14_abc234_00000", "x_abcd2345_00000.txt",
	} {
		files["orders__"+name] = "own\n"
	}
	own := len(files)
	for _, name := range []string{
		"history__" + uuid, "history__20250115_020000_2d4oh3umjxmhi_abc234_00000", "history__x_abcd2345_00000",
		"history.csv", "backup_20250101.csv", "backup_20250101__" + uuid, "history/a",
	} {
		files["orders__"+name] = "other\n"
	}
	dir := plant(t, files)
	job := haul.Job{Reader: reader.Memory(oneName, haul.Row("new")), Writer: file.Writer{Dir: dir, Name: "orders", Mode: file.Overwrite, Format: text.Format{}}}
	for _, job.RunID = range []string{"scheduled__2025_01_15", "manual__2025__"} {
		_, err := haul.Run(t.Context(), job)
		if got, want := visible(t, dir), "new"+strings.Repeat(" other", len(files)-own); err != nil || got != want {
			t.Errorf("got %v, %v", harvest(t, dir), err)
		}
	}
	must(t, os.WriteFile(dir+"/orders__history__nightly_abc234_00000", nil, 0o666))
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "one with a longer name")
}

func TestPlansThatFeedOnOrDeleteTheirOwnFilesAreRefused(t *testing.T) {
	dir := plant(t, tree{"data/in": "a\n"})
	must(t, os.Symlink("data", dir+"/link"))
	job := haul.Job{
		Reader: file.Reader{Paths: []string{dir + "/link"}, Format: text.Format{}},
		Writer: file.Writer{Dir: dir + "/data/out", Mode: file.Append, Format: text.Format{}},
	}
	_, err := haul.Run(t.Context(), job)
	must(t, err)
	_, err = haul.Run(t.Context(), job)
	wantError(t, err, "this writer's own files")

	for name, jobs := range map[string][2]haul.Job{
		"both go to":       {dayJob(dir+"/data", "truncate", nil, "a"), dayJob(dir+"/link", "append", nil, "b")},
		"would delete the": {dayJob(dir+"/data", "partitioned append", nil, "a"), dayJob(dir+"/link", "truncate", nil, "b")},
	} {
		_, err := haul.Run(t.Context(), haul.Job{Streams: []haul.Stream{{Reader: jobs[0].Reader, Writer: jobs[0].Writer}, {Reader: jobs[1].Reader, Writer: jobs[1].Writer}}})
		wantError(t, err, name)
	}
	if got := visible(t, dir+"/data"); got != "a a" {
		t.Errorf("got %q", got)
	}
}

func TestNonConflictStopsAtAPartitionsFirstRow(t *testing.T) {
	job := dayJob(plant(t, tree{"dt=1/part__before_00000": "old"}), "partitioned nonConflict", nil, strings.Fields(strings.Repeat("a ", 100))...)
	if report, err := haul.Run(t.Context(), job); !errors.Is(err, fs.ErrExist) || report.Written > 0 {
		t.Errorf("wrote %d rows, %v", report.Written, err)
	}
}

func TestAHalfPublishedFolderIsNotRead(t *testing.T) {
	onEverySite(t, aHalfPublishedFolderIsNotRead)
}

func aHalfPublishedFolderIsNotRead(t *testing.T, newSite newSite) {
	synctest.Test(t, func(t *testing.T) {
		table := newSite(t, nil)
		cutOffAppend(t, table, dayJob(table.dir, "append", nil, "a", "b"))
		_, _, err := read(t, file.Reader{FS: table.system, Paths: []string{table.dir}})
		wantError(t, err, "half published")
	})
}

func TestUnfinishedCopiesAreReadOnlyIfThePathSaysSo(t *testing.T) {
	dir := plant(t, tree{"a": "a\n", "b._COPYING_": "b\n", "c.tmp": "c\n", "dt=1__3f2a9c1e_7b4d_4e8a_9c3f_1a2b3c4d5e6f/d": "d\n"})
	for pattern, want := range map[string]string{"": "a", "*": "a", "**/*": "a", "*.tmp": "c", "b._COPYING_": "b"} {
		if got, _, err := read(t, file.Reader{Paths: []string{filepath.Join(dir, pattern)}}); got != want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", pattern, got, err, want)
		}
	}
}

func TestFilesWithOtherHeadersAreNotTakenByPosition(t *testing.T) {
	dir := plant(t, tree{"1": "id\temail\n1\ta\n", "2": "id\tphone\n2\t5\n"})
	_, _, err := read(t, file.Reader{Paths: []string{dir}, Format: text.Format{Header: true}})
	wantError(t, err, fmt.Sprintf("%q", []string{"id", "phone"}), "by index")
}

func TestAManifestThatNamesNoJobIsFinishedByTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stem = "part__20250115_020000_2d4oh3umjxmhi_abc234"
		dir := plant(t, tree{
			stem + "_00000":                         "a\n",
			".haul-staging-" + stem + "/1_0_def567": "b\n",
			".haul-staging-" + stem + "/manifest.json": `{"version":1,"runId":"20250115_020000_2d4oh3umjxmhi","renames":[` +
				`{"from":"0_0_abcdef","to":"` + stem + `_00000","size":2},{"from":"1_0_def567","to":"` + stem + `_00001","size":2}]}`,
		})
		must(t, write(t.Context(), file.Writer{Dir: dir, Mode: file.Append}, "a", "b"))
		if got := harvest(t, dir); !maps.Equal(got, tree{stem + "_00000": "a\n", stem + "_00001": "b\n"}) {
			t.Errorf("got %v", got)
		}
	})
}

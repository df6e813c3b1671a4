package systemtest_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/ftp"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/reader"
)

var schema = haul.Schema{{Name: "name", Kind: haul.KindString}, {Name: "k", Kind: haul.KindLong}}

// contents lists the words in all files below dir, and the hidden names.
func contents(f systemtest.Folder, dir string) (words []string) {
	for name, size := range f.Sizes(dir) {
		switch {
		case name[0] == '.' || name[0] == '_':
			words = append(words, name)
		case size < 0:
			words = append(words, contents(f, path.Join(dir, name))...)
		default:
			words = append(words, strings.Fields(string(f.Read(path.Join(dir, name))))...)
		}
	}
	slices.Sort(words)
	return words
}

type load struct {
	writer file.Writer
	rows   []haul.Record
	// old is a file that the folder has before, if any.
	old, want string
}

var (
	threeRows = []haul.Record{haul.Row("a", 1), haul.Row("b", 2), haul.Row("c", 1)}
	byK       = []file.Partition{{Name: "k"}}
	loads     = map[string]load{
		"truncate":           {file.Writer{Mode: file.Overwrite, Success: true}, threeRows, "part__before_00001", "_SUCCESS a,1 b,2 c,1"},
		"append":             {file.Writer{Mode: file.Append, RollBytes: 1}, threeRows, "part__before_00001", "a,1 b,2 c,1 old"},
		"new folders":        {file.Writer{}, threeRows, "", "a,1 b,2 c,1"},
		"partitions":         {file.Writer{Mode: file.Overwrite, Partitions: byK, MaxOpenFiles: 1}, threeRows, "k=1/part__before_00001", "a b c"},
		"empty":              {file.Writer{Names: []string{"x", "y"}}, nil, "", "x,y"},
		"empty truncate":     {file.Writer{Mode: file.Overwrite}, nil, "part__before_00001", "name,k"},
		"empty append":       {file.Writer{Mode: file.Append, Success: true}, nil, "part__before_00001", "_SUCCESS old"},
		"empty in partition": {file.Writer{Mode: file.Overwrite, Partitions: byK}, nil, "k=1/part__before_00001", "old"},
	}
)

// start sets the load up below dir, for a process that dies after so many changes.
func (l load) start(f systemtest.Folder, dir string, changes int) (haul.Job, *life) {
	process := new(life)
	process.left.Store(int64(changes))
	if l.old != "" {
		f.Write(dir+"/db/table/"+l.old, []byte("old\n"))
	}
	l.writer.FS, l.writer.Dir = mortalSystem{f.Conn, process}, f.Join(dir+"/db/table")
	l.writer.Format = text.Format{Delimiter: ",", Header: len(l.rows) == 0}
	return haul.Job{Reader: reader.Memory(schema, l.rows...), Writer: l.writer, SplitRows: 2, State: &mortalStore{life: process}}, process
}

func TestARunThatDiesAtAnyStepResumesExactly(t *testing.T) {
	onEverySystem(t, func(t *testing.T, system file.System, f systemtest.Folder) {
		for name, l := range loads {
			if _, local := system.(file.Local); !local && name != "truncate" {
				continue
			}
			for cut, died := 0, true; died; cut++ {
				dir := fmt.Sprint(name, cut)
				job, process := l.start(f, dir, cut)
				_, err := haul.Run(t.Context(), job)
				died = process.dead()
				if died {
					process.left.Store(math.MaxInt64)
					_, err = haul.Run(t.Context(), job)
				}
				if got := strings.Join(contents(f, dir), " "); err != nil || got != l.want {
					t.Fatalf("%s, cut after %d changes: got %q, %v, want %q", name, cut, got, err, l.want)
				}
			}
		}
		for name := range f.Sizes(".") {
			if name[0] == '.' {
				t.Errorf("%s is left", name)
			}
		}
	})
}

func TestAnAbandonedRunLeavesNothingOrMustBeFinished(t *testing.T) {
	for cut, died := 0, true; died; cut++ {
		f := systemtest.NewFolder(t, file.Local{}, t.TempDir())
		job, process := loads["new folders"].start(f, "new", cut)
		_, _ = haul.Run(t.Context(), job)
		died = process.dead()
		process.left.Store(math.MaxInt64)
		_, err := haul.Abandon(t.Context(), job)
		if err != nil && strings.Contains(err.Error(), "can only be finished") {
			_, err = haul.Run(t.Context(), job)
		}
		if got := strings.Join(contents(f, "."), " "); err != nil || len(f.Sizes(".")) > 0 && got != loads["new folders"].want {
			t.Fatalf("cut after %d changes: got %v, %q in %v", cut, err, got, f.Sizes("."))
		}
	}
}

// Whichever run comes last wins, and no row of the other stays.
func TestAnotherRunBetweenACrashAndItsResumeDoublesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcomes := map[string]int{}
		for cut, died := 0, true; died; cut++ {
			for _, preparedBefore := range []bool{false, true} {
				f := systemtest.NewFolder(t, file.Local{}, t.TempDir())
				job, process := loads["truncate"].start(f, ".", cut)
				crash := func() { _, _ = haul.Run(t.Context(), job) }
				// With a lease, it has no lock in common with the other.
				other := haul.Job{Writer: file.Writer{FS: file.Local{Shared: true}, Dir: f.Join("db/table"), Mode: file.Overwrite, Format: text.Format{Delimiter: ","}}}
				other.Reader = reader.Func(schema, func(_ context.Context, out haul.Emitter) error {
					if preparedBefore {
						crash()
					}
					return out.Emit(haul.Row("other", 0))
				})
				if !preparedBefore {
					crash()
				}
				_, err := haul.Run(t.Context(), other)
				died = process.dead()
				if died {
					process.left.Store(math.MaxInt64)
					_, again := haul.Run(t.Context(), job)
					err = errors.Join(err, again)
				}
				systemtest.Must(t, err)
				outcomes[strings.Join(contents(f, "."), " ")]++
			}
		}
		if len(outcomes) != 2 || outcomes["_SUCCESS other,0"] == 0 || outcomes[loads["truncate"].want] == 0 {
			t.Errorf("got the outcomes %v", outcomes)
		}
	})
}

// A worker that stood still, before or after making its file, wakes at each call of the run's end in turn.
func TestAFrozenWorkerChangesNothingWhenItWakes(t *testing.T) {
	onEverySystem(t, func(t *testing.T, system file.System, f systemtest.Folder) {
		ctx := t.Context()
		for at, early := 0, true; early; at++ {
			dir := fmt.Sprint(at)
			job, process := loads["truncate"].start(f, dir, math.MaxInt32)
			job.State, job.Resumable, job.Verify, job.SplitRows = nil, true, true, 0
			session, err := haul.Start(ctx, job)
			systemtest.Must(t, err)
			plan, err := session.Plan(ctx)
			systemtest.Must(t, err)
			plan, err = session.Prepare(ctx, plan)
			systemtest.Must(t, err)
			result, err := session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0])
			systemtest.Must(t, err)

			w, _ := job.Writer.(file.Writer)
			w.FS = system
			frozen, err := w.StartWriter(ctx, systemtest.Env())
			systemtest.Must(t, err)
			var sinks [2]haul.Sink
			for i := range sinks {
				sinks[i], err = frozen.Open(ctx, haul.Task{Env: systemtest.Env(), Load: plan.Streams[0].Load})
				systemtest.Must(t, err)
			}
			systemtest.Must(t, sinks[0].Write(ctx, threeRows))
			commits := 0
			wake := sync.OnceFunc(func() {
				for _, sink := range sinks {
					err := sink.Write(ctx, threeRows)
					if err == nil {
						_, err = sink.Commit(ctx)
					}
					if err == nil {
						commits++
					} else {
						_ = sink.Abort(ctx)
					}
				}
			})
			calls := 0
			process.before = func() {
				calls++
				if calls > at {
					wake()
				}
			}
			_, err = session.Publish(ctx, plan, []haul.Result{result})
			err = errors.Join(err, session.Forget(ctx, plan))
			early = calls > at
			wake()
			err = errors.Join(err, session.Close(ctx), frozen.Close(ctx))
			if got := strings.Join(contents(f, dir), " "); err != nil || got != loads["truncate"].want || !early && commits > 0 {
				t.Fatalf("woken at call %d: got %q after %d late commits, %v", at, got, commits, err)
			}
		}
	})
}

func TestEverySystemHasAURLWithoutSecrets(t *testing.T) {
	for want, system := range map[string]file.Namer{
		"ftp://ann@files:21/~/out":          ftp.Server{Address: "files", User: "ann", Password: "secret", Timeout: time.Second},
		"sftp://ann@files:22/~/out":         ftp.SFTPServer{Address: "files:22", User: "ann", Password: "secret"},
		"hdfs://a:8020,b:8020/user/ann/out": hdfs.Cluster{NameNodes: []string{"b", "a:8020"}, User: "ann", Replication: 2},
	} {
		if got := system.URL("out"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

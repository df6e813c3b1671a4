package hdfs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
)

// lines returns distinct rows that fill three blocks.
func lines() []byte {
	var data []byte
	for n := 0; len(data) < 3*blockSize; n++ {
		data = fmt.Appendf(data, "%d%s\n", n, strings.Repeat(" text", 40))
	}
	return data
}

func copyJob(from hdfs.Cluster, source string, to hdfs.Cluster, dir string) haul.Job {
	to.BlockBytes = blockSize
	return haul.Job{
		Reader: file.Reader{FS: from, Paths: []string{source}, Format: text.Format{}},
		Writer: file.Writer{FS: to, Dir: dir, Format: text.Format{}, Mode: file.Overwrite},
	}
}

func names(f systemtest.Folder, dir string) []string { return slices.Sorted(maps.Keys(f.Sizes(dir))) }

// tripwire calls trip once, when its connections have sent a block and a half.
type tripwire struct {
	net.Conn
	sent *atomic.Int64
	trip func()
}

func (w tripwire) Write(p []byte) (int, error) {
	if w.sent.Add(int64(len(p))) > blockSize*3/2 {
		w.trip()
	}
	return w.Conn.Write(p)
}

func TestAJobOutlivesAFaultInTheMiddleOfABlock(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		commands []string
		redone   bool
	}{
		"NameNodeDies": {commands: []string{"stop-namenode", "fail-over"}},
		"DataNodeDies": {commands: []string{"stop-datanode"}, redone: true},
	} {
		t.Run(name, func(t *testing.T) {
			c, data := hdfstest.HA(t), lines()
			f := folderOn(t, c.System)
			f.Write("in", data)
			var sent atomic.Int64
			trip := sync.OnceFunc(func() {
				for _, command := range fault.commands {
					c.Do(command)
				}
			})
			target := c.System
			target.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				return tripwire{conn, &sent, trip}, err
			}
			report, err := haul.Run(t.Context(), copyJob(c.System, f.Join("in"), target, f.Join("out")))
			must(t, err)
			published := names(f, "out")
			if rows := int64(strings.Count(string(data), "\n")); len(published) != 1 || report.Written != rows || fault.redone && report.Retries == 0 {
				t.Fatalf("published %v with %d of %d rows, after %d retries", published, report.Written, rows, report.Retries)
			}
			wantStored(t, c, f.Join("out/"+published[0]), data)
		})
	}
}

func TestAJobTouchesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	f := folderOn(t, plain(t))
	for _, name := range []string{"in", "db/other/part__before_00001", "db/table/part__before_00000", "db/table/partner"} {
		f.Write(name, []byte(name+"\n"))
	}
	job := copyJob(plain(t), f.Join("in"), plain(t), f.Join("db/table"))
	failing, died := job, errors.New("the source died")
	failing.Reader = reader.Func(haul.Schema{{Name: "a"}}, func(_ context.Context, out haul.Emitter) error {
		for range 50_000 {
			if err := out.Emit(haul.Row("row")); err != nil {
				return err
			}
		}
		return died
	})
	if _, err := haul.Run(t.Context(), failing); !errors.Is(err, died) {
		t.Errorf("got %v, want %v", err, died)
	}
	if diff := cmp.Diff([]string{"part__before_00000", "partner"}, names(f, "db/table")); diff != "" {
		t.Errorf("after a failure: %s", diff)
	}

	_, err := haul.Run(t.Context(), job)
	must(t, err)
	if got := names(f, "db/table"); len(got) != 2 || string(f.Read("db/table/"+got[0])) != "in\n" || got[1] != "partner" {
		t.Errorf("the table holds %v", got)
	}
	if diff := cmp.Diff([]string{"other", "table", "part__before_00001"}, append(names(f, "db"), names(f, "db/other")...)); diff != "" {
		t.Error(diff)
	}
}

func TestARefusedRenameFailsTheJobAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := hdfstest.HA(t)
	f := folderOn(t, c.System)
	f.Write("in", []byte("new\n"))
	f.Write("out/part__before_00000", []byte("old\n"))
	target := c.System
	target.Dial = systemtest.Through(t, func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if toServer && strings.Contains(string(data), "rename2") && strings.Contains(string(data), "out/part__") {
				c.Do("safe-mode", "true")
			}
			return testenv.Pass
		}
	})
	job := copyJob(c.System, f.Join("in"), target, f.Join("out"))
	_, err := haul.Run(t.Context(), job)
	c.Do("safe-mode", "false")
	systemtest.WantError(t, err, "safe mode", "is kept in "+f.Join("out/.haul-staging-"))
	if got := names(f, "out"); len(got) != 3 || got[2] != "part__before_00000" { // the lease could not be given up either
		t.Fatalf("the folder holds %v", got)
	}

	// The next run waits for the lease, publishes the kept file, and so finds its name in use.
	job.Writer = file.Writer{FS: c.System, Dir: f.Join("out"), Format: text.Format{}}
	_, err = haul.Run(t.Context(), job)
	if got := names(f, "out"); !errors.Is(err, fs.ErrExist) || len(got) != 1 || string(f.Read("out/"+got[0])) != "new\n" {
		t.Errorf("got %v, and the folder holds %v", err, got)
	}
}

func TestAStalledJobNamesTheSideAndTheSplit(t *testing.T) {
	t.Parallel()
	f := folderOn(t, plain(t))
	f.Write("in", lines())
	stalling := func() hdfs.Cluster {
		cluster := plain(t)
		var passed atomic.Int64
		cluster.Timeout, cluster.Dial = 3*time.Second, systemtest.Through(t, func() testenv.Filter {
			return func(_ bool, data []byte) testenv.Action {
				if passed.Add(int64(len(data))) > 2*blockSize && len(data) > 2000 {
					return testenv.Freeze
				}
				return testenv.Pass
			}
		})
		return cluster
	}
	for side, job := range map[string]haul.Job{
		"reader": copyJob(stalling(), f.Join("in"), plain(t), f.Join("a")),
		"writer": copyJob(plain(t), f.Join("in"), stalling(), f.Join("b")),
	} {
		t.Run(side, func(t *testing.T) {
			t.Parallel()
			job.Retry.Attempts = 1
			_, err := haul.Run(t.Context(), job)
			systemtest.WantError(t, err, "split 0: "+side+": ", "timeout")
		})
	}
}

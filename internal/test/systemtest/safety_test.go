package systemtest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func threeRowsTo(system file.System, dir string, mode file.Mode) haul.Job {
	return haul.Job{Reader: reader.Memory(schema, threeRows...), Writer: file.Writer{FS: system, Dir: dir, Mode: mode, Format: text.Format{Delimiter: ","}}, SplitRows: 1}
}

func TestALiveRunKeepsOthersOutAndAFailedOneLeavesNothing(t *testing.T) {
	onEverySystem(t, func(t *testing.T, system file.System, f systemtest.Folder) {
		job := threeRowsTo(system, f.Join("db/table"), file.Overwrite)
		outer := job
		outer.Reader = reader.Func(schema, func(ctx context.Context, _ haul.Emitter) error {
			_, err := haul.Run(ctx, job)
			return err
		})
		if _, err := haul.Run(t.Context(), outer); !errors.Is(err, haul.ErrBusy) || len(f.Sizes(".")) > 0 {
			t.Errorf("got %v, and %v is left", err, f.Sizes("."))
		}
	})
}

func TestRunsThatStartTogetherLeaveWholeLoads(t *testing.T) {
	onEverySystem(t, func(t *testing.T, system file.System, f systemtest.Folder) {
		for round := range 3 {
			var runs errgroup.Group
			for _, mode := range []file.Mode{file.Overwrite, file.Overwrite, file.Append} {
				runs.Go(func() error {
					_, err := haul.Run(t.Context(), threeRowsTo(system, f.Join(fmt.Sprint(round)), mode))
					if errors.Is(err, haul.ErrBusy) {
						return nil
					}
					return err
				})
			}
			err := runs.Wait()
			if got := strings.Join(contents(f, fmt.Sprint(round)), " "); got != "a,1 b,2 c,1" && got != "a,1 a,1 b,2 b,2 c,1 c,1" {
				t.Errorf("got %q, %v", got, err)
			}
		}
	})
}

// The time is set back on the local disk. Over FTP and SFTP, the rewrite mostly falls into the file's own second.
func TestTheSplitsOfARewrittenFileAreNotMixed(t *testing.T) {
	onEverySystem(t, func(t *testing.T, system file.System, f systemtest.Folder) {
		_, local := system.(file.Local)
		if local && runtime.GOOS != "linux" {
			t.Skip("only Linux tells")
		}
		f.Write("a", []byte("1\n2\n3\n4\n"))
		before, err := f.Conn.Stat(t.Context(), f.Join("a"))
		systemtest.Must(t, err)
		session, err := haul.Start(t.Context(), haul.Job{Reader: file.Reader{FS: system, Paths: []string{f.Path}, Format: text.Format{}}, Writer: writer.Discard{}, SplitRows: 1})
		systemtest.Must(t, err)
		plan, err := session.Plan(t.Context())
		systemtest.Must(t, err)
		systemtest.Must(t, f.Conn.Remove(t.Context(), f.Join("a")))
		f.Write("a", []byte("5\n6\n7\n8\n"))
		if local {
			systemtest.Must(t, os.Chtimes(f.Join("a"), before.ModTime(), before.ModTime()))
		}
		_, err = session.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0])
		systemtest.WantError(t, errors.Join(err, session.Close(t.Context())), "has changed under the run")
	})
}

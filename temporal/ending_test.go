package temporal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/writer"
)

// fullFolder is a folder in which the second file cannot be moved to its place while broken is set.
type fullFolder struct {
	file.Local
	broken *atomic.Bool
}

type fullFolderConn struct {
	file.Conn
	broken *atomic.Bool
}

func (s fullFolder) Connect(ctx context.Context, env haul.Env) (file.Conn, error) {
	conn, err := s.Local.Connect(ctx, env)
	return fullFolderConn{conn, s.broken}, err
}

func (c fullFolderConn) Rename(ctx context.Context, from, to string) error {
	if c.broken.Load() && strings.Contains(to, "_00001") {
		return errors.New("over the quota")
	}
	return c.Conn.Rename(ctx, from, to)
}

func TestAPublishThatFailsHalfwayKeepsItsRowsForTheNextRun(t *testing.T) {
	t.Parallel()
	dir, first, last, broken := t.TempDir(), new(target), new(target), new(atomic.Bool)
	folder := file.Writer{FS: fullFolder{file.Local{Shared: true}, broken}, Dir: filepath.ToSlash(dir), Name: "people", Mode: file.Append, Format: csv.Format{}}
	broken.Store(true)
	_, report, err := newCluster(t).run(haul.Job{SplitRows: 1000, Verify: true, Streams: []haul.Stream{
		{Reader: source(10, 0), Writer: first}, {Reader: source(3000, 0), Writer: folder}, {Reader: source(10, 0), Writer: last},
	}})
	if s := report.Streams; err == nil || !s[0].Published || !s[0].Verified || s[1].Published || s[1].Verified || s[2].Published {
		t.Errorf("%+v, %v", s, err)
	}
	first.wantPublished(t, 10)
	last.wantRolledBack(t)

	broken.Store(false)
	if _, err := haul.Run(t.Context(), haul.Job{Reader: source(3000, 0), Writer: folder}); err != nil {
		t.Errorf("the next run gave %v", err)
	}
	paths, err := filepath.Glob(filepath.Join(dir, "people*"))
	must(t, err)
	rows := 0
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		rows += strings.Count(string(text), private)
	}
	if rows != 3000 {
		t.Errorf("the next run published %d rows", rows)
	}
}

// growing stands for one more stream each time that it is asked.
type growing struct {
	haul.Reader
	asked *atomic.Int32
}

func (r growing) Expand(_ context.Context, _ haul.Env, like haul.Stream) (streams []haul.Stream, _ error) {
	for i := range r.asked.Add(1) {
		like.Name, like.Reader = string('a'+i), r.Reader
		streams = append(streams, like)
	}
	return streams, nil
}

func TestAJobIsFinishedThoughANewTableMatches(t *testing.T) {
	t.Parallel()
	to := new(target)
	_, _, err := newCluster(t).run(haul.Job{Reader: growing{source(2000, 0), new(atomic.Int32)}, Writer: to, SplitRows: 1000})
	must(t, err)
	to.wantPublished(t, 2000)
}

func TestAWorkerInAnotherLocalZoneIsRefused(t *testing.T) {
	t.Parallel()
	var builds atomic.Int32
	c := newCluster(t)
	c.worker(1, func() haul.Job {
		return haul.Job{Reader: source(10, 0), Writer: new(target), Zone: time.FixedZone("Local", 3600*int(builds.Add(1)))}
	})
	if _, err := c.start().Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "same environment") {
		t.Error(err)
	}
}

func TestTooManyStreamsAreRefused(t *testing.T) {
	t.Parallel()
	streams := slices.Repeat([]haul.Stream{{Reader: source(0, 0), Writer: writer.Discard{}}}, maxStreams+1)
	if _, _, err := newCluster(t).run(haul.Job{Streams: streams}); err == nil || !strings.Contains(err.Error(), "limit of 3000 streams") {
		t.Error(err)
	}
}

// counted is a writer that counts its starts.
type counted struct {
	target
	starts atomic.Int32
}

func (w *counted) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	w.starts.Add(1)
	return w.target.StartWriter(ctx, env)
}

func TestASplitConnectsToItsOwnStreamOnly(t *testing.T) {
	t.Parallel()
	small := new(counted)
	_, _, err := newCluster(t).run(haul.Job{SplitRows: 10, Streams: []haul.Stream{{Reader: source(200, 0), Writer: new(target)}, {Reader: source(10, 0), Writer: small}}})
	must(t, err)
	small.wantPublished(t, 10)
	if small.starts.Load() >= 20 {
		t.Errorf("it was started %d times", small.starts.Load())
	}
}

func TestAWorkerWithAnotherTargetIsRefused(t *testing.T) {
	t.Parallel()
	var builds atomic.Int32
	c, planned, other := newCluster(t), t.TempDir(), t.TempDir()
	c.worker(1, func() haul.Job {
		to := file.Writer{FS: file.Local{Shared: true}, Dir: filepath.ToSlash(planned), Format: csv.Format{}}
		if builds.Add(1) == 3 { // the split, after planning and preparing
			to.Dir = filepath.ToSlash(other)
		}
		return haul.Job{Reader: source(10, 0), Writer: to}
	})
	if _, err := c.start().Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "same environment") {
		t.Error(err)
	}
}

package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/reader"
)

var errFault = errors.New("the disk fails on purpose")

// faulty is the local disk, with a hook before each change. An error from it takes the change's place.
type faulty struct {
	file.Conn
	before func(op, name string) error
}

// errPretend makes a change report success without happening.
var errPretend = errors.New("pretend")

func (f faulty) Connect(ctx context.Context, env haul.Env) (_ file.Conn, err error) {
	f.Conn, err = file.Local{}.Connect(ctx, env)
	return f, err
}

// Lock lets a run that fails leave no lease behind, as one that is killed leaves no lock.
func (f faulty) Lock(ctx context.Context, name string) (connector.Lock, error) {
	return f.Conn.(file.Locker).Lock(ctx, name)
}

func (f faulty) change(op, name string, do func() error) error {
	err := f.before(op, path.Base(name))
	if err == nil {
		return do()
	} else if errors.Is(err, errPretend) {
		return nil
	}
	return err
}

func (f faulty) Rename(ctx context.Context, from, to string) error {
	return f.change("rename", to, func() error { return f.Conn.Rename(ctx, from, to) })
}

func (f faulty) Remove(ctx context.Context, name string) error {
	return f.change("remove", name, func() error { return f.Conn.Remove(ctx, name) })
}

func (f faulty) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	if err := f.before("create", path.Base(name)); err != nil {
		return nil, err
	}
	w, err := f.Conn.Create(ctx, name)
	return faultyFile{w, f, name}, err
}

type faultyFile struct {
	io.WriteCloser
	system faulty
	name   string
}

func (f faultyFile) Write(p []byte) (int, error) {
	return len(p), f.system.change("write", f.name, func() error {
		_, err := f.WriteCloser.Write(p)
		return err
	})
}

func (f faultyFile) Close() error {
	return errors.Join(f.WriteCloser.Close(), f.system.before("close", path.Base(f.name)))
}

// failing gives err for each such change to a name that has the prefix.
func failing(op, prefix string, err error) faulty {
	return faulty{before: func(got, name string) error {
		if got == op && strings.HasPrefix(name, prefix) {
			return err
		}
		return nil
	}}
}

// threeFiles writes a, b and c to a file each.
func threeFiles(ctx context.Context, w file.Writer) error {
	w.Format = text.Format{}
	_, err := haul.Run(ctx, haul.Job{Reader: letters{}, Writer: w})
	return err
}

// letters has a split for each of its rows, and one with none.
type letters struct{}

func (letters) Schema(context.Context) (haul.Schema, error) { return oneName, nil }

func (letters) Split(context.Context, haul.SplitRequest) ([]haul.Split, error) {
	return []haul.Split{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "no rows"}}, nil
}

func (letters) Read(_ context.Context, s haul.Split, out haul.Emitter) error {
	if len(s.ID) > 1 {
		return nil
	}
	return out.Emit(haul.Row(s.ID))
}

func TestModesTouchOnlyTheWritersOwnFiles(t *testing.T) {
	const others = "other other other other"
	for mode, want := range map[file.Mode]string{file.NonConflict: "old " + others, file.Append: "new old " + others, file.Overwrite: "new " + others} {
		dir := plant(t, tree{"order__before_00001": "old", "order_items__1": "other", "order___1": "other", "orders/order__before_00001": "other", "order.txt": "other"})
		err := write(t.Context(), file.Writer{Dir: dir, Name: "order", Mode: mode}, "new")
		if got := visible(t, dir); got != want || errors.Is(err, fs.ErrExist) != (mode == file.NonConflict) {
			t.Errorf("mode %d: got %q, %v, want %q", mode, got, err, want)
		}
	}
}

func TestAFailedRunLeavesEverythingAsItWas(t *testing.T) {
	before := tree{"db/": "", "db/table/": "", "db/table/part__before_00001": "old", "db/sibling/": "", "db/sibling/part__before_00001": "sibling", "db/empty/": ""}
	dies := reader.Func(oneName, func(_ context.Context, out haul.Emitter) error {
		for range 50_000 {
			if err := out.Emit(haul.Row("new")); err != nil {
				return err
			}
		}
		return errFault
	})
	for _, target := range []string{"db/table", "db/empty", "db/new/dt=1"} {
		for name, job := range map[string]struct {
			system file.System
			reader haul.Reader
		}{
			"the source dies":         {nil, dies},
			"a write fails":           {failing("write", "", errFault), letters{}},
			"a close fails":           {failing("close", "", errFault), letters{}},
			"a write is lost":         {failing("write", "1_", errPretend), letters{}},
			"the manifest is refused": {failing("rename", "manifest", errFault), letters{}},
		} {
			dir := plant(t, tree{"db/table/part__before_00001": "old", "db/sibling/part__before_00001": "sibling"})
			must(t, os.Mkdir(dir+"/db/empty", 0o777))
			w := file.Writer{FS: job.system, Dir: dir + "/" + target, Mode: file.Overwrite, Format: text.Format{Compression: compress.Gzip}, Success: true}
			_, err := haul.Run(t.Context(), haul.Job{Reader: job.reader, Writer: w})
			if diff := cmp.Diff(before, harvest(t, dir)); err == nil || diff != "" {
				t.Errorf("%s in %s: got %v and\n%s", name, target, err, diff)
			}
		}
	}
}

func TestARenameThatDoesNotHappenFailsTheRunAndLosesNothing(t *testing.T) {
	for _, fault := range []error{errFault, errPretend} {
		dir := plant(t, tree{"part__before_00001": "old"})
		err := write(t.Context(), file.Writer{FS: failing("rename", "part__", fault), Dir: dir, Mode: file.Overwrite}, "new")
		wantError(t, err, ".haul-staging-part__")
		if got := harvest(t, dir); visible(t, dir) != "old" || !slices.Contains(slices.Collect(maps.Values(got)), "new\n") {
			t.Errorf("got %v, want the old file and the staged one", got)
		}
	}
}

func TestANameInUseIsNotOverwritten(t *testing.T) {
	dir := t.TempDir()
	squatter := faulty{before: func(op, name string) error {
		if next, ok := strings.CutSuffix(name, "00000"); ok && op == "rename" {
			return os.WriteFile(dir+"/"+next+"00001", []byte("x\n"), 0o666)
		}
		return nil
	}}
	if err := threeFiles(t.Context(), file.Writer{FS: squatter, Dir: dir}); !errors.Is(err, fs.ErrExist) || visible(t, dir) != "a x" {
		t.Errorf("got %v and %q", err, visible(t, dir))
	}
}

func TestTheNextRunFinishesAPublishThatWasCutOffAtAnyStep(t *testing.T) {
	onEverySite(t, theNextRunFinishesAPublishThatWasCutOffAtAnyStep)
}

func theNextRunFinishesAPublishThatWasCutOffAtAnyStep(t *testing.T, newSite newSite) {
	synctest.Test(t, func(t *testing.T) {
		outcomes := map[string]int{}
		for cut, steps := 0, 1; steps > cut; cut++ {
			s := newSite(t, tree{"part__before_00001": "old1", "part__before_00002": "old2"})
			steps = 0
			crash := faulty{before: func(string, string) error {
				steps++
				if steps > cut+1 {
					return errFault
				}
				return nil
			}}
			err := threeFiles(t.Context(), file.Writer{FS: s.faulty(crash), Dir: s.dir, Mode: file.Overwrite, Success: true})
			if got := s.visible(); err == nil && got != "a b c" || !strings.HasSuffix(got, "old1 old2") && !strings.HasPrefix(got, "a b c") {
				t.Fatalf("cut after step %d: got %v with %q", cut, err, got)
			}
			// The next run dies as soon as it writes, so all that changes is what it finishes.
			wantError(t, write(t.Context(), file.Writer{FS: s.faulty(failing("create", "0_", errFault)), Dir: s.dir, Mode: file.Overwrite}, "next"), errFault.Error())
			_, success := s.contents()["_SUCCESS"]
			outcomes[fmt.Sprint(s.visible(), " ", success)]++
		}
		if len(outcomes) != 2 || outcomes["old1 old2 false"] < 5 || outcomes["a b c true"] < 5 {
			t.Errorf("got the outcomes %v, want only all old or all new", outcomes)
		}
	})
}

func TestARerunDoesNotAppendTheRowsOfAFinishedPublishAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := file.Writer{FS: failing("rename", "part__", errFault), Dir: t.TempDir(), Mode: file.Append}
		wantError(t, threeFiles(t.Context(), w), errFault.Error())
		w.FS = nil
		must(t, threeFiles(t.Context(), w))
		if got := visible(t, w.Dir); got != "a b c" {
			t.Errorf("got %q", got)
		}
		must(t, write(t.Context(), w, "d"))
	})
}

func TestAppendingWaitsForAPublishThatIsUnderWay(t *testing.T) {
	onEverySite(t, appendingWaitsForAPublishThatIsUnderWay)
}

func appendingWaitsForAPublishThatIsUnderWay(t *testing.T, newSite newSite) {
	synctest.Test(t, func(t *testing.T) {
		s, publishing, done := newSite(t, nil), make(chan struct{}, 3), make(chan error)
		slow := faulty{before: func(op, name string) error {
			if op == "rename" && strings.HasPrefix(name, "part__") {
				publishing <- struct{}{}
				time.Sleep(2 * time.Second)
			}
			return nil
		}}
		go func() {
			done <- threeFiles(t.Context(), file.Writer{FS: s.faulty(slow), Dir: s.dir, Mode: file.Append})
		}()
		<-publishing
		must(t, errors.Join(write(t.Context(), file.Writer{FS: s.system, Dir: s.dir, Mode: file.Append}, "d"), <-done))
		if got := s.visible(); got != "a b c d" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAManifestIsCheckedBeforeItIsObeyed(t *testing.T) {
	for manifest, want := range map[string]string{
		`{"version": 2}`:                                 "version 2",
		`{"version": 1, "deletes": ["other"]}`:           "not this writer's",
		`{"version": 1, "deletes": ["part__/../other"]}`: "not this writer's",
		`{"version": 1, "renames": [{"from": "../other", "to": "part__before_00001"}]}`: "not this writer's",
		`{"version": 1, "deletes": ["../part__before_00001"]}`:                          "not this writer's",
		`{"version": 1, "del`: "manifest.json",
	} {
		dir := plant(t, tree{".haul-staging-part__x/manifest.json": manifest, "other": "kept"})
		wantError(t, write(t.Context(), file.Writer{Dir: dir}, "new"), want)
		if got := harvest(t, dir); got["other"] != "kept" {
			t.Errorf("%s: got %v", manifest, got)
		}
	}
}

func TestRollsBySizeAndMarksSuccess(t *testing.T) {
	dir := t.TempDir() + "/new/dt=1"
	names := slices.Repeat([]string{strings.Repeat("x", 999)}, 3000)
	must(t, write(t.Context(), file.Writer{Dir: dir, RollBytes: 1e6, Success: true, Extension: ".txt"}, names...))
	files, total := harvest(t, dir), 0
	for name, content := range files {
		total += len(content)
		if name != "_SUCCESS" && (!strings.HasSuffix(name, ".txt") || len(content) > 1.3e6) {
			t.Errorf("%s has %d bytes", name, len(content))
		}
	}
	if _, ok := files["_SUCCESS"]; !ok || len(files) != 4 || total != 3e6 {
		t.Errorf("got %d bytes in %v", total, slices.Collect(maps.Keys(files)))
	}
}

func TestOnlyAFolderWithNoRowsGetsAFileWithNone(t *testing.T) {
	w := file.Writer{Dir: t.TempDir(), Mode: file.Append, Format: text.Format{Header: true}}
	must(t, errors.Join(write(t.Context(), w), write(t.Context(), w)))
	if got := visible(t, w.Dir); got != "name" {
		t.Errorf("got %q, want one header", got)
	}
	w.Mode = file.Overwrite
	must(t, threeFiles(t.Context(), w))
	if got := harvest(t, w.Dir); len(got) != 3 {
		t.Errorf("got %v, want a file for each split with rows", got)
	}
}

func TestWrongSettingsAreRefusedBeforeAnyChange(t *testing.T) {
	dir := plant(t, tree{"plain": "", "part__before_00001/inside": ""})
	before := harvest(t, dir)
	for want, w := range map[string]file.Writer{
		"needs a Dir":         {},
		"holds a slash":       {Dir: dir, Name: "../up"},
		"not a folder":        {Dir: dir + "/plain"},
		"deletes only files":  {Dir: dir, Mode: file.Overwrite},
		"the writer lists 2":  {Dir: dir + "/new", Format: text.Format{Types: []string{"int", "int"}}},
		"unknown compression": {Dir: dir + "/new", Format: text.Format{Compression: "rar"}},
	} {
		wantError(t, write(t.Context(), w, "a"), want)
	}
	if diff := cmp.Diff(before, harvest(t, dir)); diff != "" {
		t.Error(diff)
	}
}

package file_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// refreshJob writes rows such as "a:1" to the partition day=a.
func refreshJob(system file.System, dir string, rows ...string) haul.Job {
	var records []haul.Record
	for _, row := range rows {
		day, value, _ := strings.Cut(row, ":")
		records = append(records, haul.Row(day, value))
	}
	return haul.Job{
		Reader: reader.Memory(haul.Schema{{Name: "day", Kind: haul.KindString}, {Name: "value", Kind: haul.KindString}}, records...),
		Writer: file.Writer{FS: system, Dir: dir, Mode: file.Refresh, Format: text.Format{}, Partitions: []file.Partition{{Name: "day"}}, Success: true},
		Verify: true,
	}
}

func mustRun(t *testing.T, job haul.Job) {
	t.Helper()
	_, err := haul.Run(t.Context(), job)
	must(t, err)
}

func TestRefreshRemovesThePartitionsThatGetNoRows(t *testing.T) {
	check := func(t *testing.T, s site, system file.System, others string) {
		for _, step := range []struct{ rows, want string }{{"a:1 b:2", "1 2"}, {"b:1 b:2", "1 2"}, {"", ""}} {
			mustRun(t, refreshJob(system, s.dir, strings.Fields(step.rows)...))
			if got, want := s.visible(), strings.TrimSpace(step.want+" "+others); got != want || len(s.hidden()) > 0 {
				t.Errorf("after %q: got %q and %v, want %q", step.rows, got, s.hidden(), want)
			}
			contents := s.contents()
			if _, stays := contents["day=a/"]; stays && !strings.Contains(step.rows, "a:") {
				t.Errorf("after %q: the empty partition stays", step.rows)
			}
			if _, ok := contents["_SUCCESS"]; !ok {
				t.Errorf("after %q: no _SUCCESS", step.rows)
			}
		}
	}
	onEverySite(t, func(t *testing.T, newSite newSite) {
		s := newSite(t, tree{"day=c/theirs": "x", "part__r_abcdefgh_00000": "unpartitioned", "k=1/j=2/part__r_abcdefgh_00000": "deep"})
		check(t, s, s.system, "x")
	})
	for others, files := range map[string]tree{"": {}, "x": {"day=c/theirs": "x"}} {
		check(t, onDisk(t, files), nil, others)
	}
}

// poll runs look again and again while work runs.
func poll(work, look func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			look()
			select {
			case <-stop:
				return
			default:
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	work()
}

func TestAReaderSeesOneLoadWhileAFolderIsSwapped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux exchanges folders")
	}
	parent := t.TempDir()
	dir := filepath.Join(parent, "table")
	load := func(n int) {
		mustRun(t, refreshJob(nil, dir, fmt.Sprintf("a:%d", n), fmt.Sprintf("b%d:%[1]d", n), fmt.Sprintf("c:%d", n)))
	}
	load(0)
	must(t, os.Chmod(dir, 0o750))
	poll(func() {
		for n := range 10 {
			load(n + 1)
		}
	}, func() {
		folder, err := os.Open(dir) // held open, its inode cannot be used again
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = folder.Close() }()
		names, _ := filepath.Glob(dir + "/day=*/part*")
		var rows []string
		for _, name := range names {
			content, _ := os.ReadFile(name)
			rows = append(rows, string(content))
		}
		_, unmarked := os.Stat(dir + "/_SUCCESS")
		before, _ := folder.Stat()
		if after, _ := os.Stat(dir); os.SameFile(before, after) && (len(rows) != 3 || len(slices.Compact(rows)) != 1 || unmarked != nil) {
			t.Errorf("saw %q in %v (%v)", rows, names, unmarked)
		}
	})
	info, err := os.Stat(dir)
	must(t, err)
	if entries, _ := os.ReadDir(parent); len(entries) != 1 || info.Mode().Perm() != 0o750 || visible(t, dir) != "10 10 10" {
		t.Errorf("got %v with the mode %v: %v", entries, info.Mode(), harvest(t, parent))
	}
}

func TestARefreshThatIsCutOffAnywhereShowsAllOfOneLoad(t *testing.T) {
	onEverySite(t, func(t *testing.T, newSite newSite) {
		for _, single := range []bool{false, true} {
			for steps, cut := 0, true; cut; steps++ {
				s := newSite(t, tree{"day=a/part__r_abcdefgh_00000": "1", "day=b/part__r_abcdefgh_00000": "2"})
				job := func(system file.System) haul.Job { return refreshJob(system, s.dir, "b:3", "c:4") }
				old, fresh := "1 2", "3 4"
				if single {
					s, fresh = newSite(t, tree{"one": old}), "3 4 b c"
					job = func(system file.System) haul.Job {
						job := refreshJob(nil, "", "b:3", "c:4")
						job.Writer = file.Writer{FS: system, Dir: s.dir, Name: "one", Single: true, Mode: file.Refresh, Format: text.Format{}}
						return job
					}
				}
				left := steps
				_, err := haul.Run(t.Context(), job(s.faulty(faulty{before: func(_, name string) error {
					if !strings.Contains(name, "part__") && name != "one" && !strings.Contains(name, ".json") {
						return nil
					}
					if left--; left < 0 {
						return errors.New("cut off")
					}
					return nil
				}})))
				cut = err != nil
				if got := s.visible(); !single && !strings.Contains(got, old) && !strings.Contains(got, fresh) {
					t.Errorf("after %d steps: got %q", steps, got)
				}
				mustRun(t, job(s.system))
				if got := s.visible(); got != fresh {
					t.Errorf("the run after one of %d steps: got %q", steps, got)
				}
			}
		}
	})
}

func TestASingleFileIsReplacedOnlyByARefreshAndIsNeverMissing(t *testing.T) {
	dir := plant(t, tree{"one.txt__r_abcdefgh_00000": "other"})
	name := filepath.Join(dir, "one.txt")
	w := file.Writer{Dir: dir, Name: "one.txt", Single: true}
	must(t, write(t.Context(), w, "a"))
	if err := write(t.Context(), w, "b"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	must(t, os.Chmod(name, 0o600))
	w.Mode = file.Refresh
	poll(func() {
		for range 10 {
			must(t, write(t.Context(), w, "b", "c"))
		}
	}, func() {
		if got, err := os.ReadFile(name); string(got) != "a\n" && string(got) != "b\nc\n" {
			t.Errorf("saw %q, %v", got, err)
		}
	})
	must(t, write(t.Context(), w))
	info, err := os.Stat(name)
	must(t, err)
	if got := harvest(t, dir); !maps.Equal(got, tree{"one.txt": "", "one.txt__r_abcdefgh_00000": "other"}) || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, with the mode %v", got, info.Mode())
	}
	must(t, os.Mkdir(filepath.Join(dir, "folder"), 0o777))
	w.Name = "folder"
	wantError(t, write(t.Context(), w, "a"), "not a plain file")
}

func TestAnIncrementDoesNotRefreshAwayTheEarlierOnes(t *testing.T) {
	for _, w := range []file.Writer{{Partitions: []file.Partition{{Name: "id"}}}, {Name: "one", Single: true}} {
		w.Dir, w.Mode, w.Format = t.TempDir(), file.Refresh, text.Format{}
		source := plant(t, tree{"in": "1\ta\n"})
		job := haul.Job{
			Reader: file.Reader{Paths: []string{source}, Format: text.Format{Names: []string{"id", "v"}}, Columns: []file.Column{{Name: "id", Kind: haul.KindLong}, {Name: "v"}}},
			Writer: w, State: new(state.Memory), Incremental: haul.Incremental{Column: "id"},
		}
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "earlier increments")
	}
}

func TestASingleFileTakesASourceThatCouldBeSplit(t *testing.T) {
	rows := strings.Repeat("0123456789\n", 100_000)
	source, dir := plant(t, tree{"a": rows, "b": rows}), t.TempDir()
	mustRun(t, haul.Job{
		Reader: file.Reader{Paths: []string{source}, Format: text.Format{}}, Writer: file.Writer{Dir: dir, Name: "one", Single: true, Format: text.Format{}},
		Workers: 4, SplitRows: 1000, State: new(state.Memory), Verify: true,
	})
	if got := harvest(t, dir); !maps.Equal(got, tree{"one": rows + rows}) {
		t.Errorf("got %d files, and %d bytes", len(got), len(got["one"]))
	}
}

package file

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/reader"
)

func TestTheNextRunEndsASwapThatWasKilled(t *testing.T) {
	const old, fresh, stage = "k=a/part__r_aaaaaaaa_00000", "k=b/part__r_bbbbbbbb_00000", stagePrefix + "part__r_bbbbbbbb"
	for name, progress := range map[string]func(swap) error{
		"while filling": func(s swap) error {
			return errors.Join(os.MkdirAll(s.twin+"/k=b", 0o777), os.Link(path.Join(s.dir, stage, "0"), path.Join(s.twin, fresh)),
				os.WriteFile(s.dir+"/late", nil, 0o666))
		},
		"after the exchange": func(s swap) error { return errors.Join(s.exchange(), os.WriteFile(s.twin+"/late", nil, 0o666)) },
	} {
		parent := t.TempDir()
		dir := parent + "/table"
		m := manifest{Version: manifestVersion, Renames: []staged{{From: "0", To: fresh, Size: 2}}, Deletes: []string{old}, Replaces: true, Refreshes: true}
		s := swap{m, dir, path.Join(parent, twinPrefix+lockID("table", stage)), stage, lockPrefix + lockID("system", "part")}
		data, err := json.Marshal(m)
		for name, content := range map[string]string{old: "1\n", s.lock: "", stage + "/0": "2\n", stage + "/" + swapLockName: "", stage + "/" + manifestName: string(data)} {
			err = errors.Join(err, os.MkdirAll(path.Dir(path.Join(dir, name)), 0o777), os.WriteFile(path.Join(dir, name), []byte(content), 0o666))
		}
		if err = errors.Join(err, progress(s)); err != nil {
			t.Fatal(err)
		}

		_, err = haul.Run(t.Context(), haul.Job{
			Reader: reader.Memory(haul.Schema{{Name: "k"}, {Name: "n"}}),
			Writer: Writer{Dir: dir, Mode: Overwrite, Format: text.Format{}, Partitions: []Partition{{Name: "k"}}},
		})
		var got []string
		err = errors.Join(err, fs.WalkDir(os.DirFS(parent), ".", func(name string, _ fs.DirEntry, err error) error {
			got = append(got, name)
			return err
		}))
		got = slices.DeleteFunc(got, func(name string) bool { return name == "table/"+s.lock }) // the next refresh takes it over
		if want := []string{".", "table", "table/k=b", "table/" + fresh, "table/late"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

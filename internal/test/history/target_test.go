package history

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/sqlite"
)

// shape is a kind of job.
type shape struct {
	name        string
	incremental bool
	// files is the mode of a job that writes files. Otherwise it writes to a table, with these statements.
	files         *file.Mode
	keyed         bool
	before, after string
	mode          sqlite.Mode
	inPlace       bool
	// whole says that the source deletes rows too, which the target must then lose. atOnce says that a run shows all its rows or none.
	whole, atOnce bool
	// daily says that each day has a folder or a part of the table.
	daily bool
	// versions says that the target keeps earlier versions of a row.
	versions bool
	// hopeless jobs cannot keep their target whole, and are never expected to succeed.
	hopeless bool
}

const (
	empty    = "DELETE FROM @table"
	emptyDay = "DELETE FROM @table WHERE dt = '$dt'"
)

var shapes = []shape{
	{name: "files, truncate", files: new(file.Overwrite)},
	{name: "files by day, truncate", files: new(file.Overwrite), daily: true},
	{name: "files by day, nonConflict", files: new(file.NonConflict), daily: true},
	{name: "table, emptied in place", before: empty, inPlace: true},
	{name: "table, a day deleted", before: emptyDay, daily: true},
	{name: "table, upsert", keyed: true},
	{name: "increments to files, append", incremental: true, files: new(file.Append), versions: true},
	{name: "increments to files by day, append", incremental: true, files: new(file.Append), daily: true, versions: true},
	{name: "increments to files by day, truncate", incremental: true, files: new(file.Overwrite), daily: true, versions: true},
	{name: "increments to files, truncate", incremental: true, files: new(file.Overwrite), versions: true, hopeless: true},
	{name: "increments to a table, insert", incremental: true, versions: true},
	{name: "increments to a table, upsert", incremental: true, keyed: true},
	{name: "increments to a table, a day deleted", incremental: true, before: emptyDay, daily: true, versions: true},
	{name: "increments to a table, emptied", incremental: true, before: empty, versions: true, hopeless: true},
	{name: "increments through a staging table", incremental: true, keyed: true, before: empty, after: "INSERT OR REPLACE INTO $target SELECT * FROM @table"},
	{
		name: "increments through a staging table, a day deleted", incremental: true, before: empty, daily: true, versions: true,
		after: "DELETE FROM $target WHERE dt = '$dt'; INSERT INTO $target SELECT * FROM @table",
	},
	{name: "table, emptied", before: empty, whole: true, atOnce: true},
	{name: "files by version, refresh", files: new(file.Refresh), whole: true, atOnce: true},
	{name: "table, refresh", mode: sqlite.Refresh, keyed: true, whole: true, atOnce: true},
	{name: "table, mirror", mode: sqlite.Mirror, keyed: true, whole: true, atOnce: true},
}

// store holds a history's targets: the right one, and one that a wrong variable leads to.
type store struct {
	shape
	dir string
	db  *sql.DB
	// byPath has each run open the database itself, which is slower than sharing db.
	byPath bool
}

const right, wrong = "orders", "other"

func (s *store) path() string { return filepath.Join(s.dir, "warehouse.db") }

func (s *store) create() (err error) {
	if s.files != nil {
		return nil
	}
	if s.db, err = sql.Open("sqlite", s.path()+"?_pragma=synchronous(off)&_pragma=journal_mode(memory)"); err != nil {
		return err
	}
	create := func(name string, keyed bool) {
		key := map[bool]string{true: ", PRIMARY KEY (id)"}[keyed]
		_, failed := s.db.Exec("CREATE TABLE " + name + " (id BIGINT NOT NULL, version BIGINT, at DATETIME, dt TEXT, quality BIGINT CHECK (quality > 0)" + key + ")")
		err = errors.Join(err, failed)
	}
	for _, name := range []string{right, wrong} {
		create(name, s.keyed)
		if s.after != "" {
			create(name+"_stage", false)
		}
	}
	return err
}

func (s *store) close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func (s *store) writer(target, dt string, system file.System) haul.Writer {
	if s.files != nil {
		w := file.Writer{FS: system, Dir: filepath.Join(s.dir, target), Name: "part", Mode: *s.files, Format: text.Format{Delimiter: "\t"}}
		if s.daily {
			w.Dir += "/dt=" + dt
		}
		if w.Mode == file.Refresh { // each update moves a row, and leaves some partitions empty
			w.Partitions = []file.Partition{{Name: "v", From: "version"}}
		}
		return w
	}
	fill := func(statement string) []string {
		if statement == "" {
			return nil
		}
		return strings.Split(strings.NewReplacer("$dt", dt, "$target", target).Replace(statement), "; ")
	}
	w := sqlite.Writer{DB: s.db, Table: target, Before: fill(s.before), After: fill(s.after), Mode: s.mode, InPlace: s.inPlace}
	if s.byPath {
		w.DB, w.Path = nil, s.path()
	}
	if s.after != "" {
		w.Table += "_stage"
	} else if s.keyed && s.mode == sqlite.Insert {
		w.Mode = sqlite.Update
	}
	return w
}

// stored is a row of a target.
type stored struct {
	id, version int64
	dt          string
}

// read does without haul, and sees the files that Hive would.
func (s *store) read(target string) (rows []stored, _ error) {
	if s.files == nil {
		return s.readTable(target)
	}
	err := filepath.WalkDir(filepath.Join(s.dir, target), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case strings.ContainsAny(entry.Name()[:1], "._") && entry.IsDir():
			return fs.SkipDir
		case strings.ContainsAny(entry.Name()[:1], "._") || entry.IsDir():
			return nil
		}
		data, err := os.ReadFile(path)
		for line := range strings.Lines(string(data)) {
			var r stored
			if _, err := fmt.Sscanf(line, "%d\t%d", &r.id, &r.version); err != nil {
				return fmt.Errorf("%s: %q: %w", path, line, err)
			}
			r.dt = strings.Split(line, "\t")[3]
			rows = append(rows, r)
		}
		return err
	})
	return rows, err
}

func (s *store) readTable(target string) (rows []stored, _ error) {
	result, err := s.db.Query("SELECT id, version, dt FROM " + target + " ORDER BY 1, 2, 3")
	if err != nil {
		return nil, err
	}
	defer result.Close()
	for result.Next() {
		var r stored
		if err := result.Scan(&r.id, &r.version, &r.dt); err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	return rows, result.Err()
}

func (s *store) wipe(target string) error {
	if s.files != nil {
		return os.RemoveAll(filepath.Join(s.dir, target))
	}
	_, err := s.db.Exec("DELETE FROM " + target)
	return err
}

func isLease(path string) bool { return strings.Contains(path, ".haul-lock") }

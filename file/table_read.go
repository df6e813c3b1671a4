package file

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/rawrow"
)

var errNoContent = errors.New("it is empty, with not even the header or footer of a table that has no rows: see to what made it")

// taskFile matches the files of Hive and Spark, which leave one empty for a task that has no rows.
var taskFile = regexp.MustCompile(`^(\d{6}_\d+|part-([mr]-)?\d{5})`)

// checkContent refuses files that a failed program may have left. Only text with no header may have some that are empty.
func (r *reading) checkContent(found *inventory, empty []string) error {
	if len(found.schema) == 0 && (len(empty) > 0 || len(found.files) > 0) {
		return fmt.Errorf("%s: %w", urlOf(r.config.FS, slices.Concat(empty, []string{found.first})[0]), errNoContent)
	}
	for _, name := range empty {
		if !r.mayBeEmpty(name, found.schema.Names()) {
			return fmt.Errorf("%s: %w", name, errNoContent)
		}
	}
	return nil
}

func (r *reading) mayBeEmpty(name string, columns []string) bool {
	return !r.config.AsTable || taskFile.MatchString(path.Base(name)) || r.delimited() && isNumbered(columns)
}

// partitionKeys returns the keys of the folders between the paths and the files, but for those that the files have as columns.
func (r *reading) partitionKeys(found *inventory) (keys []string, _ error) {
	for i, p := range found.files {
		own := slices.DeleteFunc(keysBelow(r.config.Paths, p.Path), func(key string) bool { return found.schema.Index(key) >= 0 })
		if i > 0 && !slices.EqualFunc(own, keys, strings.EqualFold) {
			return nil, fmt.Errorf("%s is partitioned by %q, and %s by %q: read them apart", found.files[0].Path, keys, p.Path, own)
		} else if i == 0 {
			keys = own
		}
	}
	return keys, nil
}

func keysBelow(patterns []string, file string) (keys []string) {
	folders, named := strings.Split(file, "/"), 0
	for _, pattern := range patterns {
		segments, n := strings.Split(path.Clean(pattern), "/"), 0
		for n < min(len(segments), len(folders)) && segments[n] == folders[n] {
			n++
		}
		named = max(named, n)
	}
	for _, folder := range folders[min(named, len(folders)-1) : len(folders)-1] {
		if key, _, ok := strings.Cut(folder, "="); ok && key != "" && !slices.Contains(keys, unescape(key)) {
			keys = append(keys, unescape(key))
		}
	}
	return keys
}

// withPartitions adds a column for each key. No columns mean all of a file's, which has width.
func withPartitions(columns []column, width int, keys []string) []column {
	for i, all := 0, len(columns) == 0 && len(keys) > 0; all && i < width; i++ {
		columns = append(columns, column{Column: Column{Index: i}})
	}
	for _, key := range keys {
		columns = append(columns, column{Column: Column{Name: key, Partition: true}})
	}
	return columns
}

// rawRows names the fields of the lines that a format rejects, since files differ in their order and change later.
type rawRows struct {
	haul.Emitter
	names      []string
	partitions haul.Record
}

func (r rawRows) Reject(fields haul.Record, reason error) error {
	return r.Emitter.Reject(slices.Concat(fields, r.partitions), &rawrow.Error{Err: reason, Columns: r.names})
}

func (r rawRows) Locate(place func() string) {
	if locator, ok := r.Emitter.(format.Locator); ok {
		locator.Locate(place)
	}
}

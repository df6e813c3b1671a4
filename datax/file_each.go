package datax

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/store/tables"
)

// withEachFile gives a reader of files the key eachFile: each file or subfolder of its path that this chooses is a table.
func withEachFile(plugin ReaderPlugin) ReaderPlugin {
	return func(p Param) haul.Reader {
		reader, wanted := plugin(p), p.Get("eachFile")
		if !wanted.Present() {
			if excluded := p.Get("excludeTable"); excluded.Present() {
				excluded.Failf("needs eachFile")
			}
			return reader
		}
		files, ok := reader.(file.Reader)
		if !ok || len(files.Paths) != 1 || strings.ContainsAny(files.Paths[0], "*?") {
			wanted.Failf("needs one folder as path")
		}
		choice := tableChoice{wanted: wanted.Texts(), excluded: p.Get("excludeTable").Texts()}
		return eachTableReader{tableChoice: choice, parameter: p, lister: func(_ context.Context, env haul.Env) (tableLister, error) {
			return folderTables{files, env}, nil
		}}
	}
}

// folderTables is a folder whose entries are tables, named without their extensions.
type folderTables struct {
	files file.Reader
	env   haul.Env
}

var (
	globSpecial     = regexp.MustCompile(`[*?\[\]{}\\]`)
	partitionFolder = regexp.MustCompile(`^\w+=`)
)

// Streams matches the names of the entries, and those of their tables.
func (f folderTables) Streams(ctx context.Context, wanted []string, writer func(table string) haul.Writer) ([]haul.Stream, error) {
	entries, folders, err := f.list(ctx)
	if err != nil {
		return nil, err
	}
	names, chosen := slices.Sorted(maps.Keys(entries)), map[string]bool{}
	stems := slices.Sorted(maps.Values(entries))
	for _, excluding := range []bool{false, true} {
		for _, item := range wanted {
			item, excludes := strings.CutPrefix(item, tables.Not)
			if excludes != excluding {
				continue
			}
			found := map[string]bool{}
			for _, name := range slices.Concat(tables.Find(names, item), tables.Find(stems, item)) {
				found[name] = true
			}
			if len(found) == 0 && (!excludes || !tables.IsPattern(item)) {
				return nil, fmt.Errorf("nothing in %s matches %.100q", f.files.Paths[0], item)
			}
			for name, stem := range entries {
				switch {
				case !found[name] && (!found[stem] || !tables.IsPattern(item) && entries[item] != ""):
				case excludes || !strings.HasSuffix(item, "*"):
					chosen[name] = !excludes
				case !folders[name] && !tables.IsDataFile(name):
					f.env.Logger.Warn("skipped a file whose extension is not that of a format; a pattern that ends in it reads it", "path", path.Join(f.files.Paths[0], name))
				default:
					chosen[name] = true
				}
			}
		}
	}

	var streams []haul.Stream
	taken := map[string]string{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !chosen[name] }) {
		table, reader := entries[name], f.files
		if folders[name] && partitionFolder.MatchString(name) && !slices.Contains(wanted, name) {
			return nil, fmt.Errorf("%s is a partition, so %s is one table: read that folder whole, and choose no tables in it", name, f.files.Paths[0])
		}
		if other, found := taken[table]; found {
			return nil, fmt.Errorf("%s and %s would both be the table %s", other, name, table)
		}
		taken[table], reader.Paths = name, []string{path.Join(f.files.Paths[0], name)}
		if strings.ContainsAny(name, "*?") {
			reader.Paths[0] = path.Join(f.files.Paths[0], globSpecial.ReplaceAllString(name, `\$0`))
		}
		streams = append(streams, haul.Stream{Name: table, Reader: reader, Writer: writer(table)})
	}
	if len(streams) == 0 {
		return nil, tables.ErrNoneLeft
	}
	return streams, nil
}

// list returns the table of each entry, but for hidden ones and markers such as _SUCCESS.
func (f folderTables) list(ctx context.Context) (entries map[string]string, folders map[string]bool, _ error) {
	conn, err := f.files.FS.Connect(ctx, f.env)
	if err != nil {
		return nil, nil, err
	}
	listed, err := conn.List(ctx, f.files.Paths[0])
	entries, folders = map[string]string{}, map[string]bool{}
	for _, entry := range listed {
		if name := entry.Name(); name[0] == '.' || name[0] == '_' && !entry.IsDir() && !tables.IsUnderscored(name) {
			f.env.Logger.Info("skipped a name that starts with . or _", "path", path.Join(f.files.Paths[0], name))
		} else if entries[name], folders[name] = name, entry.IsDir(); !entry.IsDir() {
			entries[name] = tables.OfFile(name)
		}
	}
	return entries, folders, errors.Join(err, conn.Close(ctx))
}

package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/store/tables"
)

const (
	maxDepth        = 100
	maxAlternatives = 10_000
)

// finder lists the files that paths and globs name, each once.
type finder struct {
	conn   Conn
	logger *slog.Logger
	files  map[string]fs.FileInfo
	// matches counts what was named, even if it was named before or is an empty folder.
	matches int
	skipped map[string]bool
	listed  map[string][]fs.FileInfo
	// stages are the staging folders that were passed by.
	stages []string
	// asTable is that of the [Reader].
	asTable bool
}

// findFiles waits for a publish that is under way, in which a folder has old and new files, or some of the new.
func findFiles(ctx context.Context, conn Conn, logger *slog.Logger, patterns []string, asTable bool) (map[string]fs.FileInfo, error) {
	skipped := map[string]bool{}
	for since := time.Now(); ; {
		f := finder{conn: conn, logger: logger, files: map[string]fs.FileInfo{}, skipped: skipped, asTable: asTable, listed: map[string][]fs.FileInfo{}}
		for _, pattern := range patterns {
			if err := f.find(ctx, path.Clean(pattern)); err != nil {
				return nil, err
			}
		}
		stage, err := f.halfPublished(ctx)
		switch {
		case err != nil:
			return nil, err
		case stage == "":
			if err := f.completeTimes(ctx); err != nil {
				return nil, err
			}
			return f.files, f.dropAliases(ctx)
		case time.Since(since) > publishPause:
			return nil, fmt.Errorf("the files in %s are half published, as %s shows: wait for the job that writes them, or run it again", path.Dir(stage), path.Base(stage))
		}
		if err := step.Sleep(ctx, publishPause/10); err != nil {
			return nil, err
		}
	}
}

// halfPublished returns a staging folder whose manifest names a file that was found, if there is one.
func (f *finder) halfPublished(ctx context.Context) (string, error) {
	for _, stage := range f.stages {
		m, err := loadManifest(ctx, f.conn, path.Join(stage, manifestName))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return "", err
		}
		for _, name := range append(targetsOf(m.Renames), m.Deletes...) {
			if f.files[path.Join(path.Dir(stage), name)] != nil {
				return stage, nil
			}
		}
	}
	return "", nil
}

// completeTimes asks for the times that a listing does not tell.
func (f *finder) completeTimes(ctx context.Context) (err error) {
	for name, info := range f.files {
		if info.ModTime().IsZero() {
			if f.files[name], err = f.conn.Stat(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropAliases keeps one name of a file that links give several. Only files of one size and time can be the same.
func (f *finder) dropAliases(ctx context.Context) error {
	resolver, ok := f.conn.(Resolver)
	if !ok {
		return nil
	}
	names := slices.Sorted(maps.Keys(f.files))
	alike := map[[2]int64]int{}
	looks := func(name string) [2]int64 { return [2]int64{f.files[name].Size(), f.files[name].ModTime().UnixNano()} }
	for _, name := range names {
		alike[looks(name)]++
	}
	kept := map[string]string{}
	for _, name := range names {
		if alike[looks(name)] == 1 {
			continue
		}
		_, resolved, err := resolver.Resolve(ctx, name)
		if err != nil {
			return err
		}
		alias, seen := kept[resolved]
		// The truer name wins, since its folders may give the values of partitions.
		if !seen || sharedEnd(name, resolved) > sharedEnd(alias, resolved) {
			kept[resolved] = name
		} else {
			alias = name
		}
		if seen {
			delete(f.files, alias)
			f.logger.Info("skipped a second name of a file", "path", alias, "file", kept[resolved])
		}
	}
	return nil
}

// sharedEnd counts the bytes in which two paths end alike.
func sharedEnd(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// These match the ends that programs give a name until its content is complete: Hadoop's shell, Flume,
// Spark, WinSCP, rclone and browsers. DataX's hdfswriter does so with a folder.
var (
	unfinishedFile   = regexp.MustCompile(`(\._COPYING_|\.tmp|\.inprogress|\.filepart|\.partial|\.crdownload)$`)
	unfinishedFolder = regexp.MustCompile(`(__)` + uuidPattern + `$`)
)

// passesOver reports whether an entry of dir is no data, unless the segment of the path that matched it says so.
func (f *finder) passesOver(dir string, entry fs.FileInfo, segment string) bool {
	unfinished := unfinishedFile
	if entry.IsDir() {
		unfinished = unfinishedFolder
	}
	level, why := slog.LevelInfo, "skipped a name that starts with . or _"
	switch end := unfinished.FindStringSubmatch(entry.Name()); {
	case isHidden(entry.Name()) && !isHidden(segment) && (!f.asTable || segment == "" || entry.IsDir() || !tables.IsUnderscored(entry.Name())):
	case end != nil && !strings.Contains(segment, end[1]):
		level, why = slog.LevelWarn, "skipped a name that marks an unfinished copy"
	case f.asTable && !entry.IsDir() && (segment == "" || segment == "*") && !tables.IsDataFile(entry.Name()):
		level, why = slog.LevelWarn, "skipped a file whose extension is not that of a format; a pattern that ends in it reads it"
	default:
		return false
	}
	if name := path.Join(dir, entry.Name()); !f.skipped[name] {
		f.skipped[name] = true
		f.logger.Log(context.Background(), level, why, "path", name)
	}
	return true
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[{") }
func isHidden(name string) bool  { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

func (f *finder) find(ctx context.Context, pattern string) error {
	if !strings.ContainsAny(pattern, "*?") { // brackets and braces also occur in real names
		info, err := f.conn.Stat(ctx, pattern)
		if err == nil {
			return f.take(ctx, pattern, info, 0)
		}
		if !isGlob(pattern) || !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	alternatives, err := expandBraces(pattern)
	if err != nil {
		return fmt.Errorf("path %s: %w", pattern, err)
	}
	before := f.matches
	for _, alternative := range alternatives {
		root := "."
		if strings.HasPrefix(alternative, "/") {
			root = "/"
		}
		segments := strings.FieldsFunc(strings.ReplaceAll(alternative, "[!", "[^"), func(c rune) bool { return c == '/' })
		if err := f.match(ctx, root, segments, 0); err != nil {
			return fmt.Errorf("path %s: %w", pattern, err)
		}
	}
	if f.matches == before {
		f.logger.Warn("a path matches nothing", "path", pattern)
	}
	return nil
}

// match takes what the segments name below dir.
func (f *finder) match(ctx context.Context, dir string, segments []string, depth int) error {
	for len(segments) > 0 && !isGlob(segments[0]) {
		dir, segments = path.Join(dir, segments[0]), segments[1:]
	}
	info, err := f.conn.Stat(ctx, dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := f.conn.List(ctx, dir); errors.Is(err, fs.ErrPermission) { // FTP calls what is locked missing
			return err
		}
		return nil
	case err != nil:
		return err
	case len(segments) == 0:
		return f.take(ctx, dir, info, depth)
	case !info.IsDir():
		return nil
	}

	segment, rest := segments[0], segments[1:]
	if segment == "**" {
		for len(rest) > 0 && rest[0] == "**" {
			rest = rest[1:]
		}
		if err := f.match(ctx, dir, rest, depth); err != nil || len(rest) == 0 {
			return err
		}
		segment, rest = "*", segments
	}
	entries, err := f.list(ctx, dir, depth)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		matched, err := path.Match(segment, entry.Name())
		switch {
		case !matched, len(rest) > 0 && entry.Mode().IsRegular(), f.passesOver(dir, entry, segment):
		case len(rest) == 0:
			err = f.take(ctx, name, entry, depth+1)
		default:
			err = f.match(ctx, name, rest, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take adds a file, or every visible file below a folder.
func (f *finder) take(ctx context.Context, name string, info fs.FileInfo, depth int) error {
	f.matches++
	switch {
	case info.Mode().IsRegular():
		f.files[name] = info
		return nil
	case !info.IsDir():
		return fmt.Errorf("%s is not a regular file or a folder, but a pipe, a device or a link that cannot be followed", name)
	}
	entries, err := f.list(ctx, name, depth)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if f.passesOver(name, entry, "") {
			continue
		}
		if err := f.take(ctx, path.Join(name, entry.Name()), entry, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) list(ctx context.Context, dir string, depth int) (entries []fs.FileInfo, err error) {
	if depth >= maxDepth {
		return nil, fmt.Errorf("%s is more than %d folders deep", dir, maxDepth)
	}
	if entries, ok := f.listed[dir]; ok {
		return entries, nil
	}
	entries, err = f.conn.List(ctx, dir)
	f.listed[dir] = entries
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), stagePrefix) {
			f.stages = append(f.stages, path.Join(dir, entry.Name()))
		}
	}
	return entries, err
}

// expandBraces turns a{b,c} into ab and ac.
func expandBraces(pattern string) ([]string, error) {
	var done []string
	for todo, steps := []string{pattern}, 0; len(todo) > 0; steps++ {
		if steps+len(todo) > maxAlternatives {
			return nil, fmt.Errorf("its braces give more than %d paths", maxAlternatives)
		}
		next := todo[0]
		todo = todo[1:]
		open := strings.LastIndexByte(next, '{')
		if open < 0 {
			done = append(done, next)
			continue
		}
		choices, after, closed := strings.Cut(next[open+1:], "}")
		if !closed {
			return nil, errors.New("a brace is not closed")
		}
		for choice := range strings.SplitSeq(choices, ",") {
			todo = append(todo, next[:open]+choice+after)
		}
	}
	slices.Sort(done)
	return slices.Compact(done), nil
}

package cli

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/rowhaul/haul/internal/store/tables"
)

var (
	formatExtensions = map[string]string{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".txt": "tsv", ".orc": "orc", ".parquet": "parquet"}
	codecExtensions  = map[string]string{".gz": "gzip", ".zst": "zstd", ".bz2": "bzip2", ".zip": "zip", ".deflate": "deflate", ".snappy": "hadoop-snappy", ".sz": "framing-snappy"}
	anyExtension     = regexp.MustCompile(`[^/.]\.[a-zA-Z]\w{0,9}$`)
)

// fileName is what the end of a path tells.
type fileName struct{ stem, format, codec string }

func parseFileName(whole string) (name fileName) {
	name.stem = path.Base(whole)
	cut := func(known map[string]string) string {
		extension := path.Ext(name.stem)
		meaning := known[strings.ToLower(extension)]
		if meaning != "" {
			name.stem = strings.TrimSuffix(name.stem, extension)
		}
		return meaning
	}
	name.codec = cut(codecExtensions)
	name.format = cut(formatExtensions)
	if name.stem == "." || name.stem == ".." || name.stem == "/" {
		name.stem = ""
	}
	return name
}

// isGlob takes brackets and braces for part of a name if there is such a local file.
func (p place) isGlob() bool {
	if _, err := os.Stat(p.path); err == nil && p.store == storeLocal {
		return tables.IsPattern(p.path)
	}
	return strings.ContainsAny(p.path, "*?[{")
}

// isFolder reports whether the path is known to be one without asking a server.
func (p place) isFolder() bool {
	if p.store == storeLocal {
		if info, err := os.Stat(p.path); err == nil {
			return info.IsDir()
		}
	}
	return p.store != storePipe && !anyExtension.MatchString(p.path)
}

func (l *copyLine) readFiles() error {
	if err := l.refuse("is not for a source of files", "query", "where", "where-for", "cursor-for", "snapshot", "split-by"); err != nil {
		return err
	}
	keys := &l.source.Parameter
	keys.Path, l.job.Job.Content[0].Incremental.Column = l.source.path, l.cursor.text
	keys.AsTable, keys.Complete = true, !l.partial && !l.target.store.holdsFiles()
	folder, last := path.Split(l.source.path)
	switch inFolder := tables.IsPattern(last) && !tables.IsPattern(folder) && !strings.ContainsAny(last, "[{"); {
	case inFolder && (l.namesTargets() || l.target.store.holdsFiles() && l.target.isFolder() && !l.into.given):
		if l.firstGiven("tables") != "" {
			return errors.New("--tables does not go with a pattern in SOURCE: give its folder")
		}
		l.each, keys.Path, keys.EachFile = true, cmp.Or(folder, "."), []string{last}
	case len(l.tables) > 0 && (l.source.isGlob() || !l.source.isFolder()):
		return l.refuse("is for a database or a folder; --into names the target's table", "tables", "exclude")
	case len(l.tables) > 0:
		l.each, keys.EachFile = true, l.tables
	case l.source.isGlob() && l.source.store == storeLocal:
		l.source.Name, keys.DefaultFS = "hdfsreader", "file:///" // whose * does not look into subfolders
	}
	keys.ExcludeTable = l.exclude
	return nil
}

func (l *copyLine) writeFiles() error {
	keys, to := &l.target.Parameter, l.target.place
	keys.Path = to.path
	switch isFile := !to.isFolder(); {
	case l.alter:
		return errors.New("--alter is not for files")
	case l.each && (to.store == storePipe || isFile && parseFileName(to.path).format != ""):
		return errors.New("TARGET takes one table; for many, name a folder and give --format")
	case l.each && l.targetHasMark():
		return errMarkInTarget
	case l.each && l.into.given && !strings.Contains(l.into.text, "*"):
		return errors.New("for many tables, --into needs a * for the name of each, as in --into 'ods_*'")
	case l.each:
		keys.AsTable, keys.FileName, keys.Path = true, partName, path.Join(to.path, strings.ReplaceAll(cmp.Or(l.into.text, "*"), "*", tableMark))
	case isFile && l.into.given:
		return errors.New("--into is for a database or a folder")
	case isFile && to.store != storePipe:
		keys.SingleFile, keys.Path, keys.FileName = true, path.Dir(to.path), path.Base(to.path)
	case !isFile && strings.Contains(l.into.text, "*") && !folderName.MatchString(l.sourceName()):
		return errors.New("the source has no name that a folder can have: give --into one with no *")
	case !isFile:
		keys.AsTable, keys.FileName = true, partName
		if l.into.given {
			keys.Path = path.Join(to.path, strings.ReplaceAll(l.into.text, "*", l.sourceName()))
		}
	}
	return nil
}

// partName begins the names of all files in a folder, so that a refresh finds the earlier ones whatever their source was.
const partName = "part"

var folderName = regexp.MustCompile(`^[^./\\][^/\\]*$`)

func (l *copyLine) checkFileFlags() error {
	switch {
	case l.skipLines < 0:
		return errors.New("--skip-lines must not be negative")
	case l.skipLines != l.source.Parameter.SkipLines:
		return errors.New("--skip-lines is for a source of text")
	case l.partial && (!l.source.store.holdsFiles() || l.target.store.holdsFiles()):
		return errors.New("--partial is for a copy from files to a database")
	}
	return nil
}

// chooseFormats takes each side's format from its name. --format is for a side whose name tells none, or for the only one.
func (l *copyLine) chooseFormats() error {
	var source, target string
	fromFiles, toFiles := l.source.store.holdsFiles(), l.target.store.holdsFiles()
	if l.sourceFormat.given {
		if source = formatExtensions["."+strings.ToLower(l.sourceFormat.text)]; source == "" || !fromFiles {
			return errors.New("--source-format is for a source of files, and must be csv, tsv, orc or parquet")
		}
	} else if fromFiles {
		inside := l.formatsInside()
		if len(inside) > 1 {
			return fmt.Errorf("SOURCE holds files of %s: choose those of one format by a pattern, or with --tables", strings.Join(inside, " and "))
		}
		source = cmp.Or(parseFileName(l.source.path).format, strings.Join(inside, ""))
	}
	if toFiles {
		target = parseFileName(l.target.path).format
	}
	given := formatExtensions["."+strings.ToLower(l.format.text)]
	switch {
	case !fromFiles && !toFiles:
		return l.refuse("is for files", "format", "compress", "delimiter", "null", "charset", "header")
	case !l.format.given:
	case given == "":
		return errors.New("--format must be csv, tsv, orc or parquet")
	case !fromFiles:
		target = given
	case !toFiles && l.sourceFormat.given:
		return errors.New("--format has nothing to decide: --source-format tells the format")
	case !toFiles:
		source = given
	case source+target == "" && l.target.store == storePipe && l.source.store != storePipe: // - has a default, and the other side needs the flag
		source = given
	case source+target == "" && l.source.store == storePipe && l.target.store != storePipe:
		target = given
	case source != "" && target != "" && given != target:
		return errors.New("--format has nothing to decide: SOURCE and TARGET tell their formats")
	default:
		source, target = cmp.Or(source, given), cmp.Or(target, given)
	}

	texts := 0
	for _, s := range []*side{&l.source, &l.target} {
		format, other := source, target
		if s == &l.target {
			format, other = target, source
		}
		switch {
		case !s.store.holdsFiles():
			continue
		case format == "" && s.store == storePipe:
			format = "csv"
		case format == "" && s.store != storeLocal:
			return fmt.Errorf("%s does not end in .csv, .tsv, .orc or .parquet: say what its files are with --format", s.label)
		case format == "":
			return fmt.Errorf("%s is no URL of a database and does not end in .csv, .tsv, .orc, .parquet or .db; for a folder or another file, give --format", s.label)
		}
		if format == "csv" || format == "tsv" {
			texts++
			l.describeText(s, format, other)
			format = "csv"
		}
		if s.Parameter.DefaultFS != "" {
			s.Parameter.FileType = format
		} else {
			s.Parameter.FileFormat = format
		}
	}
	if texts == 0 && l.firstGiven("delimiter", "null", "charset", "header") != "" {
		return l.refuse("is for text", "delimiter", "null", "charset", "header")
	}
	return l.chooseCodec(target)
}

func (l *copyLine) describeText(s *side, format, otherFormat string) {
	keys := &s.Parameter
	keys.Header, keys.Encoding = l.header, l.charset.text
	if s == &l.source {
		keys.SkipLines = l.skipLines
		if !l.target.store.holdsFiles() {
			l.job.Common.Column.BytesFormat = "base64"
		}
	}
	if l.null.given {
		keys.Null = &l.null.text
	}
	if format == "tsv" {
		keys.Delimiter = "\t"
	}
	if l.delimiter.given && (format == "csv" || otherFormat != "csv") {
		keys.Delimiter = l.delimiter.text
		if meant, err := strconv.Unquote(`"` + keys.Delimiter + `"`); err == nil {
			keys.Delimiter = meant
		}
	}
}

func (l *copyLine) chooseCodec(format string) error {
	keys := &l.target.Parameter
	if !l.target.store.holdsFiles() {
		if l.source.store != storePipe {
			return l.refuse("is for a target of files, or for standard input", "compress")
		}
		l.source.Parameter.Compress = l.compress.text
		return nil
	}
	keys.Compress = cmp.Or(codecExtensions["."+l.compress.text], l.compress.text)
	isText, named := format == "csv" || format == "tsv", parseFileName(l.target.path).codec
	switch {
	case keys.SingleFile && !isText && named != "":
		return fmt.Errorf("TARGET: %s compresses itself; end the name in .%[1]s and give --compress", format)
	case keys.SingleFile && isText && l.compress.given && keys.Compress != cmp.Or(named, "none"):
		return errors.New("--compress differs from what the extension of TARGET says")
	case keys.SingleFile && isText:
		keys.Compress = named
	case isText && keys.FileName != "" && (format == "tsv" || spelling(keys.fileKeys, format) != ""):
		keys.Suffix = spelling(keys.fileKeys, format) + "." + format
		codec := strings.ToLower(keys.Compress)
		for extension, meaning := range codecExtensions {
			if meaning == codec || extension == "."+codec {
				keys.Suffix += extension
			}
		}
	}
	return nil
}

// spelling names the settings of text that are not the defaults. Text does not hold them, so
// its files' names do, and a later copy with other settings is refused.
func spelling(keys fileKeys, format string) (marks string) {
	short := func(text string) string {
		if len(text) > 8 {
			return fmt.Sprintf("%x", crc32.ChecksumIEEE([]byte(text)))
		}
		return hex.EncodeToString([]byte(text))
	}
	if charset, err := htmlindex.Get(keys.Encoding); err == nil && charset != unicode.UTF8 {
		name, _ := htmlindex.Name(charset) // it has one, as it was found by one
		marks += "." + name
	}
	if keys.Delimiter != "" && keys.Delimiter != map[string]string{"csv": ",", "tsv": "\t"}[format] {
		marks += ".sep-" + short(keys.Delimiter)
	}
	if keys.Null != nil && *keys.Null != "" {
		marks += ".null-" + short(*keys.Null)
	}
	if !keys.Header {
		marks += ".noheader"
	}
	return marks
}

// formatsInside returns those that the names in a local source folder tell, in the tables that are copied.
func (l *copyLine) formatsInside() (formats []string) {
	if l.source.store != storeLocal {
		return nil
	}
	among := func(wanted names, entry string) bool {
		return slices.ContainsFunc(wanted, func(item string) bool { return len(tables.Find([]string{entry, parseFileName(entry).stem}, item)) > 0 })
	}
	_ = fs.WalkDir(os.DirFS(l.source.path), ".", func(name string, entry fs.DirEntry, err error) error { // the reader reports what is wrong
		if err != nil || name == "." {
			return err
		}
		isTable := len(l.tables) > 0 && name == entry.Name()
		hidden := entry.Name()[0] == '.' || entry.Name()[0] == '_' && (!isTable || !entry.IsDir() && !tables.IsUnderscored(name))
		switch skipped := hidden || isTable && (!among(l.tables, name) || among(l.exclude, name)); {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case !skipped && !entry.IsDir():
			if format := parseFileName(name).format; format != "" && !slices.Contains(formats, format) {
				formats = append(formats, format)
			}
		}
		return nil
	})
	return formats
}

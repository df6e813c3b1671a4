package datax

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
)

func hdfsReader(p Param) haul.Reader {
	r := fileReader(p, hadoopSystem(p))
	r.Paths = hadoopPaths(p, r.Paths)
	switch fileType := p.Get("fileType").Required(); strings.ToLower(strings.TrimSpace(fileType.Text(""))) {
	case "text":
		r.Format = delimitedReadFormat(p, false)
	case "csv":
		r.Format = delimitedReadFormat(p, true)
	case "orc":
		r.Format = orcReadFormat(p)
		columnarSettings(p, r.Columns)
	case "parquet":
		r.Format = parquetReadFormat(p)
		columnarSettings(p, r.Columns)
	case "seq":
		r.Format = sequenceFileFormat(p)
	case "rc":
		r.Format = rcFileFormat(p)
	default:
		fileType.Failf("unknown file type %.40q", fileType.Text(""))
	}
	// These say nothing about a format that describes itself.
	p.Accept("fieldDelimiter", "encoding", "compress", "nullFormat", "hiveVersion")
	return r
}

func hdfsWriter(p Param) haul.Writer {
	w := fileWriter(p, hadoopSystem(p))
	w.Dir = hadoopPaths(p, []string{w.Dir})[0]
	columns := partitionHiveColumns(&w, hiveColumns(p.Get("column")), p.Get("partitionBy"))
	switch fileType := p.Get("fileType").Required(); strings.ToLower(strings.TrimSpace(fileType.Text(""))) {
	case "text":
		w.Format = hiveTextFormat(p, columns)
	case "csv":
		if len(columns) > 0 {
			p.Get("column").Failf(`must be ["*"] for CSV, which has no types`)
		}
		w.Format = delimitedWriteFormat(p, true)
	case "orc":
		w.Format = orcWriteFormat(p, columns)
	case "parquet":
		w.Format = parquetWriteFormat(p, columns)
		if p.Get("parquetSchema").Present() && len(w.Partitions) == 0 {
			w.Names = nil // "column" then need not fit the source
		}
	default:
		fileType.Failf("unknown file type %.40q", fileType.Text(""))
	}
	if _, names := fileHeader(p); len(names) > 0 {
		p.Get("header").Failf(`must be true or false: the names are those of "column"`)
	}
	if allColumns(p.Get("column")) && !p.Get("parquetSchema").Present() {
		w.Format, w.Extension = fromSource(w.Format, true), p.Get("suffix").Text("")
	}
	// DataX asks for these whatever the format.
	p.Accept("fieldDelimiter", "encoding")
	return w
}

// hadoopSystem returns the file system that defaultFS names.
func hadoopSystem(p Param) file.System {
	defaultFS := p.Get("defaultFS").Required()
	address, err := url.Parse(strings.TrimSpace(defaultFS.Text("")))
	if err != nil {
		address = &url.URL{}
	}
	switch address.Scheme {
	case "file":
		p.Accept("hadoopConfig", "haveKerberos", "kerberosKeytabFilePath", "kerberosPrincipal")
		return localSystem(p)
	case "hdfs":
		return hadoopCluster(p)
	}
	defaultFS.Failf("must be hdfs://HOST:PORT, hdfs://NAMESERVICE or file:///")
	return nil
}

func localSystem(p Param) file.System { return file.Local{Shared: p.Get("shared").Bool(false)} }

// hadoopPaths drops defaultFS from the paths that repeat it.
func hadoopPaths(p Param, paths []string) []string {
	defaultFS := strings.TrimSuffix(strings.TrimSpace(p.Get("defaultFS").Text("")), "/")
	for i, name := range paths {
		if rest, ok := strings.CutPrefix(name, defaultFS+"/"); ok {
			paths[i] = "/" + rest
		} else if strings.Contains(name, "://") {
			p.Get("path").Failf("names another file system than defaultFS")
		}
	}
	return paths
}

func txtFileReader(p Param) haul.Reader {
	r := textFileReader(p, localSystem(p))
	if slices.Contains(r.Paths, standardStream) {
		if len(r.Paths) > 1 {
			p.Get("path").Failf("standard input stands alone")
		}
		r.FS = file.Input(p.Settings().Stdin)
	}
	for i, name := range r.Paths {
		// Here DataX's * also matches slashes, so that /data/*.csv looks into subfolders.
		segments := strings.Split(filepath.ToSlash(name), "/")
		for j, segment := range segments {
			if strings.HasPrefix(segment, "*") && segment != "**" {
				segments[j] = "**/" + segment
			}
		}
		r.Paths[i] = strings.Join(segments, "/")
	}
	return r
}

func txtFileWriter(p Param) haul.Writer {
	if p.Get("path").Text("") == standardStream {
		return standardOutput(p)
	}
	w := textFileWriter(p, localSystem(p))
	w.Dir = filepath.ToSlash(w.Dir)
	return w
}

// standardStream is the path of standard input or output.
const standardStream = "-"

func standardOutput(p Param) haul.Writer {
	p.Accept("fileName", "writeMode", "suffix", "singleFile")
	for _, key := range []string{"partitionBy", "maxFileSize", "successFile"} {
		p.Get(key).Refuse("standard output is one stream")
	}
	var w file.Writer
	plainWriteFormat(p, &w)
	return file.Output{To: p.Settings().Stdout, Format: w.Format, Names: w.Names}
}

// textFileReader maps the parameters that txtfilereader and ftpreader share.
func textFileReader(p Param, system file.System) file.Reader {
	r := fileReader(p, system)
	switch name := p.Get("fileFormat").Choice("csv", "csv", "text", "orc", "parquet"); name {
	case "orc":
		r.Format = orcReadFormat(p)
	case "parquet":
		r.Format = parquetReadFormat(p)
	default:
		r.Format = delimitedReadFormat(p, name == "csv")
		return r
	}
	columnarSettings(p, r.Columns)
	return r
}

// textFileWriter maps the parameters that txtfilewriter and ftpwriter share.
func textFileWriter(p Param, system file.System) file.Writer {
	w := fileWriter(p, system)
	w.Extension = p.Get("suffix").Text("")
	plainWriteFormat(p, &w)
	return w
}

// plainWriteFormat gives a writer the format and the names that fileFormat and its keys ask for.
func plainWriteFormat(p Param, w *file.Writer) {
	fileFormat, column := p.Get("fileFormat"), p.Get("column")
	name, all := fileFormat.Choice("text", "text", "csv", "orc", "parquet", "sql"), allColumns(column)
	var columns []hiveColumn
	if (name == "orc" || name == "parquet") && column.Present() {
		columns = partitionHiveColumns(w, hiveColumns(column), p.Get("partitionBy"))
	}
	switch name {
	case "orc":
		w.Format, all = orcWriteFormat(p, columns), all || !column.Present()
	case "parquet":
		f := parquetWriteFormat(p, columns)
		if !p.Get("parquetUtcTimestamp").Present() && f.Calendar != format.Hybrid {
			f.Timestamps = "" // INT96 is for Hive
		}
		w.Format, all = f, len(f.Columns) == 0
	case "sql":
		fileFormat.Refuse("write to the database itself, or choose csv")
	default:
		if column.Present() && !all {
			column.Warnf(`has no effect on text, unless it is ["*"]: "header" names the columns`)
		}
		var header bool
		header, w.Names = fileHeader(p)
		w.Format, all = delimitedWriteFormat(p, name == "csv"), header && w.Names == nil
	}
	if all {
		w.Format = fromSource(w.Format, false)
	}
}

// fileReader maps all that does not depend on the format.
func fileReader(p Param, system file.System) file.Reader {
	p.Accept("bufferSize")
	return file.Reader{
		AsTable:    p.Get("asTable").Bool(false),
		Complete:   p.Get("complete").Bool(false),
		FS:         system,
		Paths:      p.Get("path").Required().Texts(),
		Columns:    fileColumns(p),
		AllowEmpty: p.Get("successOnNoFile").Bool(false),
	}
}

// fileWriter maps all that does not depend on the format.
func fileWriter(p Param, system file.System) file.Writer {
	modes := map[string]file.Mode{"append": file.Append, "nonConflict": file.NonConflict, "truncate": file.Overwrite, "refresh": file.Refresh}
	if mode := p.Get("writeMode"); strings.EqualFold(strings.TrimSpace(mode.Text("")), "mirror") {
		mode.Refuse("rows in files cannot be changed one by one; choose refresh")
	}
	w := file.Writer{
		FS:      system,
		Dir:     p.Get("path").Required().Text(""),
		Name:    p.Get("fileName").Required().Text(""),
		Mode:    modes[p.Get("writeMode").Required().Choice("", "append", "nonConflict", "truncate", "refresh")],
		Single:  p.Get("singleFile").Bool(false),
		AsTable: p.Get("asTable").Bool(false),
		Success: p.Get("successFile").Bool(false),

		Partitions:   filePartitions(p.Get("partitionBy")),
		MaxOpenFiles: int(p.Get("maxOpenFiles").Int(0)),
	}
	if w.Dir == standardStream {
		p.Get("path").Failf("only txtfilewriter writes to standard output")
	}
	if w.Single && (w.Mode == file.Append || len(w.Partitions) > 0 || p.Get("maxFileSize").Present()) {
		p.Get("singleFile").Failf("excludes partitionBy, maxFileSize and the writeMode append")
	}
	if w.MaxOpenFiles < 0 {
		p.Get("maxOpenFiles").Failf("must not be negative")
	}
	if strings.ContainsAny(w.Dir, "*?") {
		p.Get("path").Failf("must not hold the wildcards * and ?")
	}
	if strings.ContainsAny(w.Name, `*?/\`) {
		p.Get("fileName").Failf("must not hold a wildcard or a slash")
	}
	if size := p.Get("maxFileSize"); size.Present() {
		n, err := humanize.ParseBytes(size.Text(""))
		w.RollBytes = int64(n)
		if err != nil || w.RollBytes < 1024 {
			size.Failf(`must be a size of at least 1 KiB, such as "256MiB"`)
		}
	}
	return w
}

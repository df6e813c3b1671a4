package datax

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
)

// delimitedReadFormat maps the text settings of every file reader. A csvReaderConfig asks for quotes too.
func delimitedReadFormat(p Param, quoted bool) format.Reader {
	null, config := p.Get("nullFormat"), p.Get("csvReaderConfig")
	f := text.Format{
		Delimiter: separator(p.Get("fieldDelimiter")), LineEnd: separator(p.Get("lineDelimiter")),
		Encoding: p.Get("encoding").Text(""), Compression: textCodec(p.Get("compress")),
		Null: new(null.Text("")), NoNulls: !null.Exists(), Ragged: p.Get("ragged").Bool(false),
		MaxRowBytes: int(p.Get("maxRowBytes").Int(0)),
	}
	if p.Settings().Strict && !null.Exists() && !quoted {
		f.Null, f.NoNulls = nil, false
	}
	f.SkipLines = int(p.Get("skipLines").Int(0))
	if skip := p.Get("skipHeader").Bool(false); p.Get("header").Bool(false) || skip && slices.ContainsFunc(p.Get("column").List(), selectsByName) {
		f.Header = true
	} else {
		f.SkipHeader = skip
	}
	unseen := f.SkipLines
	if f.SkipHeader {
		unseen++
	}
	if !quoted && !config.Present() {
		if onDelimiter(p, "") == "escape" {
			f.Collision = text.Escape
		}
		f.Delimiter = cmp.Or(f.Delimiter, ",")
		lenient := f
		lenient.Ragged, lenient.SkipHeader, lenient.SkipLines = lenientRagged(p), false, unseen
		if onDelimiter(p, "") == "keep" { // no part of the identity, so that a failed job can add it
			f.Collision = text.Keep
		}
		return storedReader(p, validated(p, f), lenient)
	}

	c := csv.Format{
		Delimiter: cmp.Or(separator(config.Get("delimiter")), f.Delimiter), LineEnd: cmp.Or(separator(config.Get("recordDelimiter")), f.LineEnd),
		Encoding: f.Encoding, Compression: f.Compression, Header: f.Header, SkipLines: f.SkipLines, SkipHeader: f.SkipHeader, Ragged: f.Ragged, MaxRowBytes: f.MaxRowBytes,
		Null: null.Text(""), NoNulls: !null.Exists() && !p.Settings().Strict, QuotedNull: !p.Settings().Strict,
		Trim:           config.Get("trimWhitespace").Bool(false),
		TrimSpaced:     config.Get("trimWhitespace").Bool(!p.Settings().Strict),
		SkipEmptyLines: config.Get("skipEmptyRecords").Bool(!p.Settings().Strict && !emptyLineIsValue(p)),
	}
	if comment := config.Get("comment").Text("#"); config.Get("useComments").Bool(false) {
		c.Comment = comment
	}
	config.Accept("safetySwitch", "captureRawRecord")
	quoting(config, &c)
	lenient := c
	lenient.Ragged, lenient.SkipHeader, lenient.SkipLines = lenientRagged(p), false, unseen
	lenient.Trim = config.Get("trimWhitespace").Bool(!p.Settings().Strict)
	lenient.SkipEmptyLines = config.Get("skipEmptyRecords").Bool(!p.Settings().Strict)
	if !config.Get("textQualifier").Present() && !config.Get("useTextQualifier").Present() {
		c.Quote = 0 // the same, but not vouched for
	}
	stored := storedReader(p, validated(p, c), lenient)
	if reader, ok := stored.(textReader); ok && c.Header && c.Delimiter == "" && p.Get("asTable").Bool(false) {
		return commaReader{reader}
	}
	return stored
}

// commaReader refuses a header that another delimiter would cut too, since no one has said that commas are meant.
type commaReader struct{ textReader }

func (r commaReader) Schema(ctx context.Context, f format.File) (haul.Schema, error) {
	schema, err := r.textReader.Schema(ctx, f)
	for _, column := range schema {
		if at := strings.IndexAny(column.Name, ";\t|"); at >= 0 && len(schema) > 1 {
			return nil, fmt.Errorf(`its header holds both %q and commas: name the one between its fields with "fieldDelimiter"`, column.Name[at:at+1])
		}
	}
	return schema, err
}

func (r textReader) TakesRagged() bool {
	delimited, ok := r.dividingReader.(format.Delimited)
	return !ok || delimited.TakesRagged()
}

// emptyLineIsValue reports whether an empty line can be a row of a file with one column: a NULL or an empty string.
func emptyLineIsValue(p Param) bool {
	if null := p.Get("nullFormat"); null.Exists() && !null.Present() {
		return true
	}
	return !slices.ContainsFunc(p.Get("column").List(), func(column Param) bool {
		return column.IsObject() && !column.Get("value").Exists() && fileColumnKind(column.Get("type")) != haul.KindString
	})
}

func selectsByName(column Param) bool {
	return column.IsObject() && !column.Get("index").Present() && !column.Get("value").Exists() && !column.Get("partition").Bool(false)
}

// hiveTextFormat maps hdfswriter's text settings.
func hiveTextFormat(p Param, columns []hiveColumn) format.Writer {
	f := textWriteFormat(p, "")
	f.Delimiter = separator(p.Get("fieldDelimiter").Required())
	f.Header, _ = fileHeader(p)
	if p.Get("dateFormat").Present() {
		p.Get("dateFormat").Warnf("has no effect on text for Hive, as in DataX")
	}
	for _, c := range columns {
		if strings.EqualFold(strings.TrimSpace(c.typeName), "decimal") {
			c.typeName = "decimal(38,18)" // the table has the real size, and text need not know it
		}
		f.Types = append(f.Types, c.typeName)
	}
	return unquotedText(p, f)
}

// delimitedWriteFormat maps the text settings of txtfilewriter and ftpwriter, and hdfswriter's for CSV.
func delimitedWriteFormat(p Param, quoted bool) format.Writer {
	f := textWriteFormat(p, "null")
	delimiter := p.Get("fieldDelimiter")
	f.Delimiter = cmp.Or(separator(delimiter), ",")
	if delimiter.Exists() && !delimiter.Present() {
		delimiter.Failf("not supported: fields with nothing between them cannot be read back")
	}
	all := allColumns(p.Get("column"))
	f.Header, _ = fileHeader(p)
	f.LocalTime = !all || !p.Settings().Strict
	f.JavaDoubles = f.LocalTime
	f.DatePattern = p.Get("dateFormat", "format").Text("")
	f.BytesAsText = p.Get("byteEncoding").Choice("", "base64") == "" && !all
	if quoted {
		config := p.Get("csvWriterConfig")
		c := csv.Format{
			Delimiter: cmp.Or(separator(config.Get("delimiter")), f.Delimiter), LineEnd: cmp.Or(separator(config.Get("recordDelimiter")), f.LineEnd),
			Encoding: f.Encoding, Compression: f.Compression, Level: f.Level, Header: f.Header,
			DatePattern: f.DatePattern, LocalTime: f.LocalTime, JavaDoubles: f.JavaDoubles, BytesAsText: f.BytesAsText, Comment: config.Get("comment").Text(""),
			QuoteAll: config.Get("forceQualifier").Bool(false), SpreadsheetSafe: p.Get("spreadsheetSafe").Bool(false),
		}
		if f.Null != nil {
			c.Null = *f.Null
		}
		quoting(config, &c)
		return validated(p, c)
	}
	return unquotedText(p, f)
}

// textWriteFormat maps what all text writers share. Their text for NULL differs in DataX.
func textWriteFormat(p Param, dataxNull string) text.Format {
	f := text.Format{
		LineEnd: separator(p.Get("lineDelimiter")), Encoding: p.Get("encoding").Text(""), Collision: collision(p),
		Compression: textCodec(p.Get("compress")), Level: int(p.Get("compressLevel").Int(0)),
	}
	if null := p.Get("nullFormat"); null.Exists() {
		f.Null = new(null.Text(""))
	} else if !p.Settings().Strict {
		f.Null = &dataxNull
	}
	return f
}

var collisions = map[string]text.Collision{"reject": text.Reject, "replace": text.Replace, "escape": text.Escape, "keep": text.Keep}

func onDelimiter(p Param, fallback string) string {
	return p.Get("onDelimiter").Choice(fallback, "reject", "replace", "escape", "keep")
}

// collision reads a writer's onDelimiter, or else the job's.
func collision(p Param) text.Collision {
	return collisions[onDelimiter(p, p.Settings().OnDelimiter)]
}

func unquotedText(p Param, f text.Format) format.Writer {
	p.loader.noteUnquoted(p)
	return storedTextWriter(p, validated(p, f))
}

// quoting maps what csvReaderConfig and csvWriterConfig share.
func quoting(config Param, c *csv.Format) {
	quote := config.Get("textQualifier")
	if utf8.RuneCountInString(quote.Text(`"`)) != 1 {
		quote.Failf("must be one character")
	}
	c.Quote, _ = utf8.DecodeRuneInString(quote.Text(`"`))
	c.NoQuotes = !config.Get("useTextQualifier").Bool(true)
	if mode := config.Get("escapeMode"); mode.Int(1) != 1 {
		mode.Refuse(`quotes are escaped by doubling; for backslashes without quotes, use text with "onDelimiter": "escape"`)
	}
}

var escapedSeparator = regexp.MustCompile(`^(\\[trn]|\\u[[:xdigit:]]{4}|\\x[[:xdigit:]]{2}|\\0[0-7]{2})+$`)

// separator reads a delimiter, also one whose backslash was doubled on its way through a script.
func separator(p Param) string {
	given := p.Text("")
	if meant, err := strconv.Unquote(`"` + given + `"`); err == nil && escapedSeparator.MatchString(given) {
		p.Warnf("has a doubled backslash, and is taken as %q", meant)
		return meant
	}
	return given
}

func textCodec(p Param) compress.Codec {
	switch name := strings.ToLower(strings.TrimSpace(p.Text(""))); name {
	case "", "none", "gzip", "bzip2", "zstd", "deflate", "snappy", "zip":
		return compress.Codec(name)
	case "gz":
		return compress.Gzip
	case "hadoop-snappy":
		return compress.Snappy
	case "framing-snappy":
		return compress.FramedSnappy
	default:
		p.Failf("must be gzip, bzip2, zstd, deflate, zip, hadoop-snappy, framing-snappy or none, not %.40q", name)
		return ""
	}
}

func validated[F interface{ Validate() error }](p Param, f F) F {
	if err := f.Validate(); err != nil {
		p.Failf("%v", err)
	}
	return f
}

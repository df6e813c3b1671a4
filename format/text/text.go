// Package text is delimited text without quotes, as Hive stores it: one row a line, and a quote is
// a character like any other. For files with quotes, see package csv.
//
// Every field is read as a string or NULL; the Columns of a file.Reader convert them.
package text

import (
	"cmp"
	"context"
	"io"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/internal/codec"
	"github.com/rowhaul/haul/format/internal/delimited"
)

// Collision says what is written for a value that holds the delimiter or a line break, or that
// equals the text for NULL.
type Collision uint8

// The choices. Those that change what a reader gets are counted in the report.
const (
	// Reject makes it a bad row.
	Reject = Collision(delimited.Reject)
	// Escape puts a backslash before the delimiter and itself, and spells line breaks \n and \r.
	// It loses nothing, and must be set for reading too. Hive reads it in a table that is
	// ESCAPED BY '\\' and has serialization.escape.crlf set.
	Escape = Collision(delimited.Escape)
	// Replace writes a space for each delimiter and line break.
	Replace = Collision(delimited.Replace)
	// Keep writes the value as it is, although its row will not read back.
	// In reading, it takes a byte order mark at the start of a later line for data.
	Keep = Collision(delimited.Keep)
)

// Format reads and writes delimited text. Its zero value is UTF-8 with tabs, and \N for NULL.
type Format struct {
	// Delimiter separates fields, and may have any length. The default is a tab.
	Delimiter string
	// LineEnd ends rows. The default is "\n". If it is LF, CRLF or CR, all three are read.
	LineEnd string
	// Null is the text for NULL. The default is `\N`. With new(""), empty strings read back as NULL.
	Null      *string
	Collision Collision
	// Encoding is a name such as "GBK" or "UTF-16". The default is UTF-8.
	Encoding    string
	Compression compress.Codec
	// Header means that the first row holds the names of the columns.
	Header bool
	// Names takes the place of the names in the header or the schema.
	Names []string

	// SkipLines passes over the first lines of each file that is read, such as a title.
	SkipLines int
	// SkipHeader passes over a header, which must fit the rows, and leaves its names unused.
	SkipHeader bool
	// SkipEmptyLines skips them in a file of one column too, where they are otherwise rows.
	SkipEmptyLines bool
	// NoNulls reads every field as a string.
	NoNulls bool
	// Ragged accepts a row or a file with more or fewer fields than the others, if it has those that are selected.
	Ragged bool
	// MaxRowBytes bounds a row that is read. The default is 64 MiB.
	MaxRowBytes int

	// Level is that of the compression. The default is the fastest.
	Level int
	// Types lists a Hive type for each column that is written, such as "int" or "decimal(12,2)".
	// Values are converted and spelt as Hive does, and one that does not fit makes a bad row.
	Types []string
	// DatePattern spells dates, datetimes and instants, in the notation of Java's SimpleDateFormat.
	// The default is the form of [haul.Value.Append].
	DatePattern string
	// LocalTime writes an instant as the wall clock of the job's zone, and not in UTC with a Z.
	LocalTime bool
	// JavaDoubles writes 100.0 and 1.0E-7, and not 100 and 1e-07.
	JavaDoubles bool
	// BytesAsText writes bytes as they are, and not in Base64. Any but UTF-8 make a bad row.
	BytesAsText bool
}

var (
	_ format.Reader        = Format{}
	_ format.Labeler       = Format{}
	_ format.Delimited     = Format{}
	_ format.Divider       = Format{}
	_ format.Writer        = Format{}
	_ format.Identifier    = Format{}
	_ format.Verifier      = Format{}
	_ format.HiveDescriber = Format{}
)

func (f Format) config() delimited.Config {
	return delimited.Config{
		Delimiter: cmp.Or(f.Delimiter, "\t"), DefaultDelimiter: f.Delimiter == "", LineEnd: f.LineEnd, DefaultQuote: true,
		Null: *cmp.Or(f.Null, new(`\N`)), Collision: delimited.Collision(f.Collision),
		Encoding: f.Encoding, Compression: f.Compression, Header: f.Header, Names: f.Names,
		SkipLines: f.SkipLines, SkipHeader: f.SkipHeader, SkipEmptyLines: f.SkipEmptyLines, NoNulls: f.NoNulls, Ragged: f.Ragged, MaxRowBytes: f.MaxRowBytes,
		Level: f.Level, Types: f.Types, DatePattern: f.DatePattern, LocalTime: f.LocalTime, JavaDoubles: f.JavaDoubles, BytesAsText: f.BytesAsText,
	}
}

// Validate refuses wrong settings, as any use of the format does.
func (f Format) Validate() error { return f.config().Validate() }

// Schema implements [format.Reader]. Without a header, the columns are column0, column1 and so on,
// as many as most of the first hundred rows have.
func (f Format) Schema(ctx context.Context, file format.File) (haul.Schema, error) {
	return f.config().Schema(ctx, file)
}

// Labels implements [format.Labeler], with the header that SkipHeader passes over.
func (f Format) Labels(ctx context.Context, file format.File) ([]string, error) {
	return f.config().Labels(ctx, file)
}

// TakesRagged implements [format.Delimited].
func (f Format) TakesRagged() bool { return f.Ragged }

// Decode implements [format.Reader].
func (f Format) Decode(ctx context.Context, file format.File, req format.Request, out haul.Emitter) error {
	return f.config().Decode(ctx, file, req, out)
}

// Divide implements [format.Divider], for files in UTF-8 that are not compressed.
func (f Format) Divide(ctx context.Context, file format.File, wanted int) ([]format.Part, error) {
	return f.config().Divide(ctx, file, wanted)
}

// Extension implements [format.Writer]. It is that of the compression.
func (f Format) Extension() string { return codec.Extension(f.Compression) }

// Check implements [format.Writer].
func (f Format) Check(schema haul.Schema) error { return f.config().Check(schema) }

// NewEncoder implements [format.Writer].
func (f Format) NewEncoder(w io.Writer, task haul.Task) (format.Encoder, error) {
	return f.config().NewEncoder(w, task)
}

// HiveTable implements [format.HiveDescriber]. A job's Notation is not known here: with one, give Types.
func (f Format) HiveTable(schema haul.Schema) (format.HiveTable, error) {
	return f.config().HiveTable(schema)
}

// Stored tells what each column can hold, as Types says.
func (f Format) Stored(schema haul.Schema) (haul.Schema, error) { return f.config().Stored(schema) }

// Identity implements [format.Identifier].
func (f Format) Identity() string { return f.config().Identity() }

// ReadBack implements [format.Verifier].
func (f Format) ReadBack(schema haul.Schema, env haul.Env) (format.Reader, []haul.Form, error) {
	return f.config().ReadBack(schema, env)
}

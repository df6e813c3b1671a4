// Package csv is comma-separated text with quotes, as RFC 4180 describes it, with any delimiter.
//
// It holds every string unchanged, and tells NULL from the empty string as PostgreSQL does: a quoted
// field is never NULL. Every field is read as a string or NULL; the Columns of a file.Reader
// convert them.
package csv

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

// Format reads and writes CSV. Its zero value is UTF-8 with commas and no header.
type Format struct {
	// Delimiter separates fields, and may have any length. The default is a comma.
	Delimiter string
	// Quote encloses fields, and is doubled inside them. The default is '"'. Unless it is set,
	// a quoted field that spans what look like whole rows fails the read, as two stray quotes would.
	Quote rune
	// NoQuotes makes the quote a character like any other. A value that would need it is a bad row.
	NoQuotes bool
	// LineEnd ends rows. The default is "\n". If it is LF, CRLF or CR, all three are read.
	LineEnd string
	// Null is the text for NULL, by default an empty field without quotes.
	Null string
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
	// Comment begins lines that are skipped.
	Comment string
	// Trim drops the spaces and tabs around fields that are read without quotes.
	Trim bool
	// TrimSpaced is Trim for a file that is written as "a, b, c": one whose header, or without
	// a header each of its first rows, has a blank after every delimiter.
	TrimSpaced bool
	// NoNulls reads every field as a string. QuotedNull reads the text for NULL as NULL inside quotes too.
	NoNulls, QuotedNull bool
	// Ragged accepts a row or a file with more or fewer fields than the others, if it has those that are selected.
	Ragged bool
	// MaxRowBytes bounds a row that is read. The default is 64 MiB.
	MaxRowBytes int

	// Level is that of the compression. The default is the fastest.
	Level int
	// QuoteAll quotes every field that is written, except NULL.
	QuoteAll bool
	// SpreadsheetSafe puts ' before text that starts with =, +, -, @, a tab or a carriage return,
	// which a spreadsheet would run as a formula. Numbers are left alone.
	SpreadsheetSafe bool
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
	_ format.Reader     = Format{}
	_ format.Labeler    = Format{}
	_ format.Delimited  = Format{}
	_ format.Divider    = Format{}
	_ format.Writer     = Format{}
	_ format.Identifier = Format{}
	_ format.Verifier   = Format{}
)

func (f Format) config() delimited.Config {
	c := delimited.Config{
		Delimiter: cmp.Or(f.Delimiter, ","), DefaultDelimiter: f.Delimiter == "", LineEnd: f.LineEnd, Null: f.Null,
		Encoding: f.Encoding, Compression: f.Compression, Header: f.Header, Names: f.Names,
		SkipLines: f.SkipLines, SkipHeader: f.SkipHeader, SkipEmptyLines: f.SkipEmptyLines, Comment: f.Comment, Trim: f.Trim, TrimSpaced: f.TrimSpaced,
		NoNulls: f.NoNulls, QuotedNull: f.QuotedNull, Ragged: f.Ragged, MaxRowBytes: f.MaxRowBytes,
		Level: f.Level, QuoteAll: f.QuoteAll, SpreadsheetSafe: f.SpreadsheetSafe,
		DatePattern: f.DatePattern, LocalTime: f.LocalTime, JavaDoubles: f.JavaDoubles, BytesAsText: f.BytesAsText,
	}
	if !f.NoQuotes {
		c.Quote, c.DefaultQuote = string(cmp.Or(f.Quote, '"')), f.Quote == 0
	}
	return c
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

// Divide implements [format.Divider], for files in UTF-8 that are not compressed. It scans the
// file, since nothing else tells whether a line break is inside quotes.
func (f Format) Divide(ctx context.Context, file format.File, wanted int) ([]format.Part, error) {
	return f.config().Divide(ctx, file, wanted)
}

// Extension implements [format.Writer]. It is ".csv" and that of the compression.
func (f Format) Extension() string { return ".csv" + codec.Extension(f.Compression) }

// Check implements [format.Writer].
func (f Format) Check(schema haul.Schema) error { return f.config().Check(schema) }

// NewEncoder implements [format.Writer].
func (f Format) NewEncoder(w io.Writer, task haul.Task) (format.Encoder, error) {
	return f.config().NewEncoder(w, task)
}

// Identity implements [format.Identifier].
func (f Format) Identity() string { return f.config().Identity() }

// ReadBack implements [format.Verifier].
func (f Format) ReadBack(schema haul.Schema, env haul.Env) (format.Reader, []haul.Form, error) {
	return f.config().ReadBack(schema, env)
}

// Package delimited reads and writes rows of delimited text, with or without quotes.
// Packages text and csv are its public faces, and explain the settings.
package delimited

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/internal/codec"
	"github.com/rowhaul/haul/internal/cell/hivetype"
	"github.com/rowhaul/haul/internal/java/javadate"
)

const (
	defaultMaxRowBytes = 64 << 20
	maxFields          = 1 << 16
)

// Collision is what happens to an unquoted value that holds a delimiter or a line break.
type Collision uint8

// The choices, in the order of package text.
const (
	Reject Collision = iota
	Escape
	Replace
	Keep
)

// Config holds the settings of both formats, with the defaults that differ filled in.
type Config struct {
	Delimiter string
	// DefaultDelimiter means that the user named none, and so may have overlooked it.
	DefaultDelimiter bool
	LineEnd          string
	Quote            string // empty for text
	// DefaultQuote means that the user named none, and so may not know that quotes count.
	DefaultQuote bool
	Comment      string
	Null         string
	Collision    Collision
	Encoding     string
	Compression  compress.Codec
	Level        int
	Header       bool
	Names        []string

	NoNulls, QuotedNull, Trim, Ragged, SkipEmptyLines, SkipHeader, TrimSpaced bool
	SkipLines, MaxRowBytes                                                    int

	Types                                                          []string
	DatePattern                                                    string
	LocalTime, JavaDoubles, BytesAsText, QuoteAll, SpreadsheetSafe bool

	// knownWidth is the number of fields in files of our own, which then need not be guessed.
	knownWidth int
}

// dialect is a checked Config.
type dialect struct {
	Config
	delimiter, quote, lineEnd []byte
	// customEnd means that only lineEnd ends a line. Otherwise LF, CRLF and CR all do.
	customEnd bool
	charset   charset
	types     []hivetype.Type
	pattern   *javadate.Pattern
}

func (c Config) compile() (_ *dialect, err error) {
	c.LineEnd, c.MaxRowBytes = cmp.Or(c.LineEnd, "\n"), cmp.Or(c.MaxRowBytes, defaultMaxRowBytes)
	d := &dialect{
		Config: c, delimiter: []byte(c.Delimiter), quote: []byte(c.Quote), lineEnd: []byte(c.LineEnd),
		customEnd: c.LineEnd != "\n" && c.LineEnd != "\r\n" && c.LineEnd != "\r",
	}
	if err := cmp.Or(d.checkSyntax(), codec.Check(c.Compression, c.Level)); err != nil {
		return nil, err
	}
	if d.charset, err = findCharset(c.Encoding); err != nil {
		return nil, err
	}
	if c.DatePattern != "" {
		if d.pattern, err = javadate.Compile(c.DatePattern); err != nil {
			return nil, err
		}
	}
	for _, name := range c.Types {
		t, err := hivetype.Parse(name)
		if err != nil {
			return nil, err
		}
		d.types = append(d.types, t)
	}
	return d, nil
}

func (d *dialect) checkSyntax() error {
	switch {
	case !utf8.ValidString(d.Delimiter + d.LineEnd + d.Null + d.Comment):
		return errors.New("the delimiter, the line end and the text for NULL must be UTF-8")
	case strings.ContainsAny(d.Delimiter, "\r\n"+d.LineEnd+d.Quote):
		return fmt.Errorf("the delimiter %q holds a quote or a part of a line end", d.Delimiter)
	case strings.ContainsAny(d.Quote, "\r\n"+d.LineEnd):
		return fmt.Errorf("the quote %q is part of a line end", d.Quote)
	case strings.Index(d.Null+d.Delimiter, d.Delimiter) < len(d.Null) || strings.ContainsAny(d.Null, "\r\n"+d.Quote) || strings.Contains(d.Null, d.LineEnd):
		return fmt.Errorf("the text for NULL, %q, holds the delimiter, a quote or a line end", d.Null)
	case d.Quote == "" && (d.QuoteAll || d.SpreadsheetSafe):
		return errors.New("QuoteAll and SpreadsheetSafe need quotes")
	case d.Collision > Keep:
		return fmt.Errorf("unknown Collision %d", d.Collision)
	case d.Collision == Escape && (d.customEnd || strings.Contains(d.Delimiter, `\`) || strings.ContainsAny(d.Delimiter[:1], "nrN")):
		return errors.New("escaping needs ordinary line ends, and a delimiter that has no backslash and does not start with n, r or N")
	case d.SkipLines < 0 || d.MaxRowBytes < 0:
		return errors.New("SkipLines and MaxRowBytes must not be negative")
	}
	return nil
}

// Validate refuses wrong settings.
func (c Config) Validate() error {
	_, err := c.compile()
	return err
}

// Identity spells the settings that decide what is read or written.
func (c Config) Identity() string {
	if c.SkipHeader && !c.Header {
		c.SkipLines++
	}
	return fmt.Sprintf("delimited %q collision %d names %q types %q skip %d flags %t",
		[]string{c.Delimiter, c.LineEnd, c.Quote, c.Comment, c.Null, c.Encoding, string(c.Compression), c.DatePattern},
		c.Collision, c.Names, c.Types, c.SkipLines,
		[]bool{c.Header, c.NoNulls, c.QuotedNull, c.Trim, c.Ragged, c.SkipEmptyLines, c.LocalTime, c.JavaDoubles, c.BytesAsText, c.QuoteAll, c.SpreadsheetSafe})
}

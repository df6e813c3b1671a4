package delimited

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

var replacement = []byte("\uFFFD")

type charset struct {
	name     string
	encoding encoding.Encoding // nil for UTF-8
}

func findCharset(name string) (charset, error) {
	name = cmp.Or(name, "UTF-8")
	e, err := htmlindex.Get(name)
	switch {
	case err != nil || e == encoding.Replacement:
		return charset{}, fmt.Errorf("unknown encoding %q", name)
	case e == unicode.UTF8:
		e = nil
	}
	return charset{name, e}, nil
}

// needsMark reports whether the name leaves the byte order open.
func (c charset) needsMark() bool { return strings.EqualFold(c.name, "UTF-16") }

// isWide reports whether the encoding is UTF-16, in either byte order.
func (c charset) isWide() bool {
	name, _ := htmlindex.Name(c.encoding) // empty for UTF-8
	return strings.HasPrefix(name, "utf-16")
}

// decode returns r as UTF-8, which is not valid where r was not.
func (c charset) decode(r io.Reader) io.Reader {
	if c.encoding == nil {
		return r
	}
	spelt, _ := c.encoding.NewEncoder().Bytes(replacement) // most encodings cannot spell it
	spellings := [][]byte{spelt}
	if c.isWide() {
		spellings = append(spellings, []byte{spelt[1], spelt[0]}) // a mark may reverse the order
	}
	return transform.NewReader(r, strictDecoder{unicode.BOMOverride(c.encoding.NewDecoder()), spellings})
}

// strictDecoder spoils the U+FFFD that a decoder puts in place of bad bytes, so that the scanner
// finds them and knows their line.
type strictDecoder struct {
	transform.Transformer
	spellings [][]byte // U+FFFD in the source's encoding
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	if at := bytes.Index(dst[:nDst], replacement); at >= 0 {
		found := bytes.Count(dst[:nDst], replacement)
		if !slices.ContainsFunc(d.spellings, func(spelt []byte) bool { return len(spelt) > 0 && bytes.Count(src[:nSrc], spelt) >= found }) {
			dst[at] = 0xff
		}
	}
	return nDst, nSrc, err
}

// describeStart names a kind of file that is often mistaken for text, as a clause for an error.
func describeStart(f io.ReaderAt) string {
	start := make([]byte, 4)
	n, _ := f.ReadAt(start, 0) // only a hint depends on it
	for _, known := range [][2]string{
		{"\x1f\x8b", "gzip"}, {"BZh", "bzip2"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"PK\x03\x04", "zip or xlsx"},
		{"ORC", "ORC"}, {"PAR1", "Parquet"}, {"SEQ", "SequenceFile"}, {"RCF", "RCFile"}, {"\xff\xfe", "UTF-16"}, {"\xfe\xff", "UTF-16"},
	} {
		if strings.HasPrefix(string(start[:n]), known[0]) {
			return "the file starts as " + known[1] + " files do"
		}
	}
	return "name the file's encoding"
}

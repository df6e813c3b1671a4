// Package codec compresses and decompresses whole files.
package codec

import (
	"archive/zip"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
)

const (
	readBuffer = 64 << 10
	// maxZstdWindow is the most that the zstd command reads without being told to.
	maxZstdWindow = 128 << 20
)

var codecs = map[compress.Codec]struct {
	extension string
	maxLevel  int
}{
	"": {}, compress.None: {}, compress.Gzip: {".gz", 9}, compress.Bzip2: {".bz2", 9}, compress.Zstd: {".zst", 22},
	compress.Deflate: {".deflate", 9}, compress.Snappy: {".snappy", 0}, compress.FramedSnappy: {".sz", 0}, compress.Zip: {".zip", 9},
}

// Check refuses an unknown codec, and a level that it does not have.
func Check(c compress.Codec, level int) error {
	switch known, ok := codecs[c]; {
	case !ok:
		return fmt.Errorf("unknown compression %q", c)
	case level != 0 && known.maxLevel == 0:
		return fmt.Errorf("the compression %s has no levels", cmp.Or(c, compress.None))
	case level < 0 || level > known.maxLevel:
		return fmt.Errorf("the level of %s is from 1 to %d", c, known.maxLevel)
	}
	return nil
}

// Extension ends the names of the codec's files.
func Extension(c compress.Codec) string { return codecs[c].extension }

// For returns the codec to read a file with, which is never the zero Codec.
func For(c compress.Codec, name string) compress.Codec {
	if c != "" {
		return c
	}
	for c, known := range codecs {
		if known.extension != "" && strings.EqualFold(path.Ext(name), known.extension) {
			return c
		}
	}
	return compress.None
}

// NewWriter compresses to w, by default at the fastest level. It starts no goroutine, so it may be dropped.
func NewWriter(c compress.Codec, level int, w io.Writer) (io.WriteCloser, error) {
	fastest := cmp.Or(level, 1)
	switch c {
	case compress.Gzip:
		return gzip.NewWriterLevel(w, fastest)
	case compress.Deflate:
		return zlib.NewWriterLevel(w, fastest)
	case compress.Bzip2:
		return bzip2.NewWriter(w, &bzip2.WriterConfig{Level: fastest})
	case compress.Zstd:
		return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(fastest)), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	case compress.Snappy:
		return &blockWriter{w: w}, nil
	case compress.FramedSnappy:
		return s2.NewWriter(w, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)), nil
	case compress.Zip:
		archive := zip.NewWriter(w)
		archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, fastest) })
		entry, err := archive.Create("data")
		return writeCloser{entry, archive.Close}, err
	}
	return writeCloser{w, func() error { return nil }}, nil
}

type writeCloser struct {
	io.Writer
	close func() error
}

func (w writeCloser) Close() error { return w.close() }

// Each calls use with the content of f, or with each visible entry of a zip file and its name.
// It returns how many hidden entries it skipped.
func Each(c compress.Codec, f format.File, use func(entry string, r io.Reader) error) (skipped int64, err error) {
	whole := io.NewSectionReader(f, 0, f.Size())
	switch {
	case c == compress.None || f.Size() == 0:
		return 0, use("", whole)
	case c == compress.Zip:
		return eachEntry(f, use)
	}
	buffered := bufio.NewReaderSize(whole, readBuffer)
	var r io.Reader
	switch c {
	case compress.Gzip:
		r, err = gzip.NewReader(buffered)
	case compress.Bzip2:
		r = newBzip2Reader(buffered)
	case compress.Deflate:
		r = &zlibMembers{source: buffered}
	case compress.Snappy:
		r = &blockReader{r: buffered}
	case compress.FramedSnappy:
		r = s2.NewReader(buffered)
	case compress.Zstd:
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
			defer decoder.Close()
		}
		r = decoder
	}
	if err != nil {
		return 0, explain(c, err)
	}
	return 0, use("", explained{r, c})
}

func eachEntry(f format.File, use func(string, io.Reader) error) (skipped int64, _ error) {
	archive, err := zip.NewReader(f, f.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // the names are never used as paths
		return 0, explain(compress.Zip, err)
	}
	for _, entry := range archive.File {
		name := path.Clean("/" + entry.Name)
		switch {
		case entry.FileInfo().IsDir() && entry.UncompressedSize64 == 0: // no checksum covers the flag
			continue
		case strings.Contains(name, "/.") || strings.Contains(name, "/_"):
			skipped++
			continue
		case entry.Flags&1 != 0:
			return skipped, fmt.Errorf("entry %s is encrypted", entry.Name)
		}
		r, err := entry.Open()
		if err == nil {
			err = errors.Join(use(entry.Name, explained{r, compress.Zip}), r.Close())
		}
		if err != nil {
			return skipped, fmt.Errorf("entry %s: %w", entry.Name, err)
		}
	}
	return skipped, nil
}

// explained names the codec in errors.
type explained struct {
	r     io.Reader
	codec compress.Codec
}

func (e explained) Read(p []byte) (int, error) {
	n, err := e.r.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is the end
		err = explain(e.codec, err)
	}
	return n, err
}

func explain(c compress.Codec, err error) error {
	if err == io.ErrUnexpectedEOF || err == io.EOF { //nolint:errorlint // a wrapped one is a lost connection
		return fmt.Errorf("the %s data is cut off", c)
	}
	return fmt.Errorf("cannot read it as %s: %w", c, err)
}

// zlibMembers reads zlib streams that follow one another.
type zlibMembers struct {
	source *bufio.Reader
	member io.Reader
}

func (z *zlibMembers) Read(p []byte) (n int, err error) {
	if z.member == nil {
		if _, err := z.source.Peek(1); err != nil {
			return 0, err
		}
		if z.member, err = zlib.NewReader(z.source); err != nil {
			return 0, err
		}
	}
	if n, err = z.member.Read(p); err == io.EOF { //nolint:errorlint // only a bare EOF is the end
		z.member, err = nil, nil
	}
	return n, err
}

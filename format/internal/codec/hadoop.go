package codec

import (
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Opener returns the content of one compressed piece of a file. It reuses its memory, so a call
// ends the life of the last result. It starts no goroutine.
type Opener func(packed io.Reader) (io.Reader, error)

// ForClass returns the opener for the Java class of a Hadoop codec.
func ForClass(class string) (Opener, error) {
	switch name := strings.TrimPrefix(class, "org.apache.hadoop.io.compress."); name {
	case "DefaultCodec", "DeflateCodec":
		var r io.Reader
		return func(packed io.Reader) (_ io.Reader, err error) {
			if used, ok := r.(zlib.Resetter); ok {
				return r, used.Reset(packed, nil)
			}
			r, err = zlib.NewReader(packed)
			return r, err
		}, nil
	case "GzipCodec":
		var r gzip.Reader
		return func(packed io.Reader) (io.Reader, error) { return &r, r.Reset(packed) }, nil
	case "BZip2Codec":
		return func(packed io.Reader) (io.Reader, error) { return newBzip2Reader(packed), nil }, nil
	case "ZStandardCodec":
		r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		return func(packed io.Reader) (io.Reader, error) { return r, r.Reset(packed) }, err
	case "SnappyCodec", "Lz4Codec":
		r := blockReader{lz4: name == "Lz4Codec"}
		return func(packed io.Reader) (io.Reader, error) {
			r.r, r.left, r.unread = packed, 0, nil
			return &r, nil
		}, nil
	}
	return nil, fmt.Errorf("the codec %.100q is not supported: there are Hadoop's Default, Gzip, BZip2, Snappy, Lz4 and ZStandard", class)
}

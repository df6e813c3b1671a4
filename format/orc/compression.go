package orc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	pb "github.com/scritchley/orc/proto"
)

// Compression is the codec of a file's blocks.
type Compression string

// The codecs. The zero Compression is Zlib, which is Hive's default and which every reader has.
const (
	Zlib   Compression = "zlib"
	None   Compression = "none"
	Snappy Compression = "snappy"
	Zstd   Compression = "zstd"
	LZ4    Compression = "lz4"
)

const chunkHeaderSize = 3

var errBlockSize = errors.New("it is larger than the file's block size")

func (c Compression) kind() (pb.CompressionKind, error) {
	switch c {
	case "", Zlib:
		return pb.CompressionKind_ZLIB, nil
	case None:
		return pb.CompressionKind_NONE, nil
	case Snappy:
		return pb.CompressionKind_SNAPPY, nil
	case Zstd:
		return pb.CompressionKind_ZSTD, nil
	case LZ4:
		return pb.CompressionKind_LZ4, nil
	}
	return 0, fmt.Errorf("unknown ORC compression %q: the codecs are none, zlib, snappy, zstd and lz4", string(c))
}

// compressor packs one block. The result lasts until the next call, and is empty on any failure,
// since a block may always be stored as it is.
type compressor func(block []byte) []byte

// newCompressor returns nil for a file without compression.
func newCompressor(kind pb.CompressionKind) (compressor, error) {
	var packed []byte
	switch kind {
	case pb.CompressionKind_ZLIB:
		var out bytes.Buffer
		deflater, err := flate.NewWriter(&out, flate.BestSpeed)
		return func(block []byte) []byte {
			out.Reset()
			deflater.Reset(&out)
			if _, err := deflater.Write(block); err != nil || deflater.Close() != nil {
				out.Reset()
			}
			return out.Bytes()
		}, err
	case pb.CompressionKind_SNAPPY:
		return func(block []byte) []byte {
			packed = s2.EncodeSnappy(packed[:cap(packed)], block)
			return packed
		}, nil
	case pb.CompressionKind_ZSTD:
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(blockSize))
		return func(block []byte) []byte {
			packed = encoder.EncodeAll(block, packed[:0])
			return packed
		}, err
	case pb.CompressionKind_LZ4:
		var encoder lz4.Compressor
		packed = make([]byte, lz4.CompressBlockBound(blockSize))
		return func(block []byte) []byte {
			n, _ := encoder.CompressBlock(block, packed) // n is zero on failure
			return packed[:n]
		}, nil
	default:
		return nil, nil
	}
}

// decompressor unpacks one block. The result lasts until the next call.
type decompressor func(packed []byte) ([]byte, error)

// newDecompressor returns nil for a file without compression.
func newDecompressor(kind pb.CompressionKind, size uint64) (decompressor, error) {
	if kind == pb.CompressionKind_NONE {
		return nil, nil
	}
	size = cmp.Or(size, blockSize)
	if size > maxBlockSize { // the size is optional, and ours is every reader's default
		return nil, corrupt("its block size of %d bytes is outside the limit of 1 to %d", size, maxBlockSize)
	}
	switch kind {
	case pb.CompressionKind_ZLIB:
		return newInflater(int64(size)), nil
	case pb.CompressionKind_SNAPPY:
		var block []byte
		return func(packed []byte) (_ []byte, err error) {
			if n, err := s2.DecodedLen(packed); err == nil && uint64(n) > size {
				return nil, errBlockSize
			}
			block, err = s2.Decode(block[:cap(block)], packed)
			return block, err
		}, nil
	case pb.CompressionKind_ZSTD:
		block := make([]byte, 0, size)
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		return func(packed []byte) ([]byte, error) { return decoder.DecodeAll(packed, block) }, err
	case pb.CompressionKind_LZ4:
		block := make([]byte, size)
		return func(packed []byte) ([]byte, error) {
			n, err := lz4.UncompressBlock(packed, block)
			return block[:n], err
		}, nil
	default:
		return nil, fmt.Errorf("ORC compression %s is not supported: the codecs are NONE, ZLIB, SNAPPY, ZSTD and LZ4", kind)
	}
}

func newInflater(size int64) decompressor {
	var in bytes.Reader
	var block bytes.Buffer
	inflater := flate.NewReader(&in)
	return func(packed []byte) ([]byte, error) {
		in.Reset(packed)
		block.Reset()
		if err := inflater.(flate.Resetter).Reset(&in, nil); err != nil {
			return nil, err
		}
		n, err := block.ReadFrom(io.LimitReader(inflater, size+1))
		if n > size {
			return nil, errBlockSize
		}
		return block.Bytes(), err
	}
}

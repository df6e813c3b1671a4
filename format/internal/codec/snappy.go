package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop's Snappy files are blocks: the plain length, then chunks that each follow their own length.
const (
	// blockBytes stays within Hadoop's default buffer of 256 KiB, however badly it compresses.
	blockBytes = 128 << 10
	maxChunk   = 32 << 20
	// maxGrowth is the most bytes that one byte of a chunk can stand for.
	maxGrowth = 255
)

type blockWriter struct {
	w      io.Writer
	packed []byte
}

func (b *blockWriter) Write(p []byte) (int, error) {
	for block := range slices.Chunk(p, blockBytes) {
		b.packed = slices.Grow(b.packed[:0], 8+s2.MaxEncodedLen(len(block)))
		chunk := s2.EncodeSnappy(b.packed[8:cap(b.packed)], block)
		b.packed = binary.BigEndian.AppendUint32(b.packed, uint32(len(block)))
		b.packed = binary.BigEndian.AppendUint32(b.packed, uint32(len(chunk)))
		if _, err := b.w.Write(append(b.packed, chunk...)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (*blockWriter) Close() error { return nil }

type blockReader struct {
	r             io.Reader
	lz4           bool  // the chunks are LZ4, in the same blocks
	left          int64 // plain bytes of the block that are not yet decoded
	packed, plain []byte
	unread        []byte
	length        [4]byte
}

func (b *blockReader) Read(p []byte) (_ int, err error) {
	for len(b.unread) == 0 {
		if b.left == 0 {
			if b.left, err = b.readLength(); err != nil {
				return 0, err
			}
		} else if err = b.readChunk(); err == io.EOF { //nolint:errorlint // only a bare EOF is the end
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *blockReader) readLength() (int64, error) {
	_, err := io.ReadFull(b.r, b.length[:])
	return int64(binary.BigEndian.Uint32(b.length[:])), err
}

func (b *blockReader) readChunk() error {
	size, err := b.readLength()
	if err != nil {
		return err
	}
	if size > maxChunk {
		return fmt.Errorf("a chunk claims %d bytes, and the limit is %d; is the file in Snappy's framed format?", size, maxChunk)
	}
	b.packed = slices.Grow(b.packed[:0], int(size))[:size]
	if _, err := io.ReadFull(b.r, b.packed); err != nil {
		return err
	}
	if b.plain, err = b.decode(min(b.left, maxChunk, maxGrowth*size)); err != nil {
		return err
	}
	b.unread, b.left = b.plain, b.left-int64(len(b.plain))
	return nil
}

func (b *blockReader) decode(most int64) ([]byte, error) {
	if b.lz4 {
		plain := slices.Grow(b.plain[:0], int(most))[:most]
		n, err := lz4.UncompressBlock(b.packed, plain)
		return plain[:n], err
	}
	if n, err := s2.DecodedLen(b.packed); err != nil || int64(n) > most {
		return nil, errors.New("a chunk's length is corrupt")
	}
	return s2.Decode(b.plain[:cap(b.plain)], b.packed)
}

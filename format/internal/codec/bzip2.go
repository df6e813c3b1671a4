package codec

import (
	"compress/bzip2"
	"errors"
	"io"
)

// ErrRandomised is for valid bzip2 that Go's decoder refuses.
var ErrRandomised = errors.New("randomised bzip2 blocks, which Hadoop writes for very repetitive data, are not supported: write the file with another codec")

type bzip2Reader struct{ r io.Reader }

func newBzip2Reader(r io.Reader) io.Reader { return bzip2Reader{bzip2.NewReader(r)} }

func (b bzip2Reader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if errors.Is(err, bzip2.StructuralError("deprecated randomized files")) {
		err = ErrRandomised
	}
	return n, err
}

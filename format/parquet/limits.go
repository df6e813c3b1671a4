package parquet

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
)

// The limits on what a file may claim. docs/parquet.md states them.
const (
	maxFooter     = 64 << 20
	maxStructs    = 4 << 20 // in a footer; a column chunk has about five
	maxDepth      = 100     // of groups in a schema, and of structures in metadata
	maxPageHeader = 16 << 20
	maxPage       = 256 << 20
	maxBuffers    = 1 << 30 // for the open pages and dictionaries of all columns together
	maxValue      = 64 << 20
	maxDigits     = 1000 // of a decimal
)

var errShortPage = corrupt("a page has fewer values than it claims")

var errCorrupt = errors.New("corrupt Parquet file")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", errCorrupt, fmt.Errorf(format, args...))
}

func tooLarge(what string, limit uint64) error {
	return fmt.Errorf("%s is beyond the limit of %s", what, humanize.IBytes(limit))
}

// budget counts the memory that one read has taken on the file's word.
type budget struct{ used int }

// resize returns n elements of the given size with any content, in buf's memory if they fit.
func resize[T any](b *budget, buf []T, n, size int) ([]T, error) {
	if n <= cap(buf) {
		return buf[:n], nil
	}
	if n > maxPage/size {
		return nil, tooLarge("a decoded page", maxPage)
	}
	room := n + n/8 // pages differ a little in size
	b.used += (room - cap(buf)) * size
	if b.used > maxBuffers {
		return nil, tooLarge("one page of every column together", maxBuffers)
	}
	return make([]T, n, room), nil
}

// guard runs a decoder of parquet-go, some of which index out of range on corrupt data.
func guard(decode func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = corrupt("%v", p)
		}
	}()
	if err := decode(); err != nil {
		return corrupt("%w", err)
	}
	return nil
}

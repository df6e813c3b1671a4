// Package spill keeps data that is too large for memory in temporary files.
package spill

import (
	"bufio"
	"fmt"
	"io"
	"os"
)

// File is a temporary file that is only appended to. Its zero value is ready, and creates the file on first use.
type File struct {
	// Dir is where the file is. The default is the system's folder for temporary files.
	Dir string

	file   *os.File
	buffer *bufio.Writer
	size   int64
}

// Write appends p.
func (f *File) Write(p []byte) (int, error) {
	if f.file == nil {
		file, err := createTemp(f.Dir)
		if err != nil {
			return 0, err
		}
		f.file, f.buffer = file, bufio.NewWriterSize(file, 64<<10)
	}
	n, err := f.buffer.Write(p)
	f.size += int64(n)
	if err != nil {
		return n, fmt.Errorf("keep rows in a temporary file: %w", err)
	}
	return n, nil
}

// Size counts the bytes that were written.
func (f *File) Size() int64 { return f.size }

// Flush must come between Write and Section.
func (f *File) Flush() error {
	if f.file == nil {
		return nil
	}
	if err := f.buffer.Flush(); err != nil {
		return fmt.Errorf("keep rows in a temporary file: %w", err)
	}
	return nil
}

// Section reads the bytes from start up to end. Several may be read at the same time.
func (f *File) Section(start, end int64) io.Reader {
	return io.NewSectionReader(f.file, start, end-start)
}

// Close removes the file. Its content is no longer wanted, so nothing can fail.
func (f *File) Close() {
	removeTemp(f.file)
	*f = File{Dir: f.Dir}
}

func createTemp(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "haul-spill-")
	if err != nil {
		return nil, fmt.Errorf("keep rows in a temporary file: %w", err)
	}
	_ = os.Remove(file.Name()) // where an open file can lose its name, not even a crash leaves it behind
	return file, nil
}

func removeTemp(file *os.File) {
	if file != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}

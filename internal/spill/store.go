package spill

import (
	"fmt"
	"os"
	"sync"
)

// storeMemory is how much of a store stays in memory. A job may have one for each of its tables.
const storeMemory = 128 << 10

// Store keeps any number of chunks, for many goroutines at once. Its zero value is ready.
type Store struct {
	mu   sync.Mutex
	held []byte
	file *os.File
	size int64 // of the file, whose addresses follow those of the memory
}

// Put keeps a copy of the chunk, and returns its address.
func (s *Store) Put(chunk []byte) (at int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held)+len(chunk) < storeMemory {
		s.held = append(s.held, chunk...)
		return int64(len(s.held) - len(chunk)), nil
	}
	if s.file == nil {
		if s.file, err = createTemp(""); err != nil {
			return 0, err
		}
	}
	if _, err := s.file.WriteAt(chunk, s.size); err != nil {
		return 0, fmt.Errorf("keep rows in a temporary file: %w", err)
	}
	s.size += int64(len(chunk))
	return storeMemory + s.size - int64(len(chunk)), nil
}

// Get fills part with the bytes from that address on, which must be of one chunk.
func (s *Store) Get(part []byte, at int64) error {
	s.mu.Lock()
	held, file := s.held, s.file
	s.mu.Unlock()
	if at < int64(len(held)) {
		copy(part, held[at:])
		return nil
	}
	if _, err := file.ReadAt(part, at-storeMemory); err != nil {
		return fmt.Errorf("read a temporary file: %w", err)
	}
	return nil
}

// Close empties the store.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	removeTemp(s.file)
	s.held, s.file, s.size = nil, nil, 0
}

package spill

import (
	"encoding/gob"
	"errors"
	"io"
)

const (
	// memoryBytes is how much of a queue stays in memory.
	memoryBytes = 1 << 20
	// itemBytes is about what an item costs beyond its data.
	itemBytes = 100
)

// Queue keeps any number of items, which gob can store, in bounded memory. Its zero value is ready.
type Queue[T any] struct {
	held    []T
	size    int
	file    *File
	encoder *gob.Encoder
}

// Add appends an item whose data has that many bytes.
func (q *Queue[T]) Add(item T, size int) error {
	if q.size < memoryBytes {
		q.held = append(q.held, item)
		q.size += size + itemBytes
		return nil
	}
	if q.file == nil {
		q.file = new(File)
		q.encoder = gob.NewEncoder(q.file)
	}
	return q.encoder.Encode(item)
}

// Empty reports whether nothing was added.
func (q *Queue[T]) Empty() bool { return len(q.held) == 0 }

// Each gives the items to yield in order, until that fails.
func (q *Queue[T]) Each(yield func(T) error) error {
	for _, item := range q.held {
		if err := yield(item); err != nil {
			return err
		}
	}
	if q.file == nil {
		return nil
	}
	if err := q.file.Flush(); err != nil {
		return err
	}
	decoder := gob.NewDecoder(q.file.Section(0, q.file.Size()))
	for {
		var item T
		err := decoder.Decode(&item)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = yield(item)
		}
		if err != nil {
			return err
		}
	}
}

// Close empties the queue.
func (q *Queue[T]) Close() {
	if q.file != nil {
		q.file.Close()
	}
	*q = Queue[T]{}
}

package seqfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/hadoopio"
)

// records walks the values of one part.
type records struct {
	stream *hadoopio.Stream
	// length reads the length that a value's own class puts before its bytes.
	length  func(*hadoopio.Buffer) (int, bool)
	start   int64 // of the current record or block
	inBlock int   // the current record's number in its block, from 1

	stored, lengths, values []byte
	value                   hadoopio.Buffer // a local would be allocated for every record
}

// each calls use with each value, which lasts only during the call.
func (r *records) each(ctx context.Context, file format.File, part format.Part, use func(value []byte) error) (err error) {
	if file.Size() == 0 {
		return nil
	}
	if r.stream, err = hadoopio.Open(ctx, file, part); err != nil {
		return err
	}
	switch class := r.stream.ValueClass; {
	case r.stream.RCFile:
		return errors.New("it is an RCFile, not a SequenceFile")
	case class == "org.apache.hadoop.io.Text":
		r.length = (*hadoopio.Buffer).VInt
	case class == "org.apache.hadoop.io.BytesWritable":
		r.length = (*hadoopio.Buffer).Int
	default:
		return fmt.Errorf("its values are of the class %.100q, and only Text and BytesWritable can be read", class)
	}
	next := r.record
	if r.stream.Blocks {
		next = r.block
	}
	for err == nil && r.stream.Next() {
		r.start = r.stream.Position()
		if err = context.Cause(ctx); err == nil {
			err = next(use)
		}
	}
	return cmp.Or(err, r.stream.Err())
}

func (r *records) place() string {
	if r.stream.Blocks {
		return fmt.Sprintf("record %d of the block at byte %d", r.inBlock, r.start)
	}
	return fmt.Sprintf("the record at byte %d", r.start)
}

func (r *records) record(use func([]byte) error) error {
	s := r.stream
	size, keySize := s.Int(), s.Int()
	s.Skip(keySize)
	r.stored = s.Bytes(r.stored, size-keySize)
	r.values = s.Unpack(r.values, r.stored, hadoopio.MaxBlock)
	if s.Err() != nil {
		return s.Err()
	}
	return r.unwrap(r.values, use)
}

// block reads a count, then the keys' lengths, the keys, the values' lengths and the values.
func (r *records) block(use func([]byte) error) error {
	s := r.stream
	count := s.VInt()
	s.Skip(s.VInt())
	s.Skip(s.VInt())
	r.stored = s.Bytes(r.stored, s.VInt())
	r.lengths = s.Unpack(r.lengths, r.stored, hadoopio.MaxBlock)
	r.stored = s.Bytes(r.stored, s.VInt())
	r.values = s.Unpack(r.values, r.stored, hadoopio.MaxBlock-len(r.lengths))
	if s.Err() != nil {
		return s.Err()
	}
	lengths, values := hadoopio.Buffer(r.lengths), hadoopio.Buffer(r.values)
	for r.inBlock = 1; r.inBlock <= count; r.inBlock++ {
		length, hasLength := lengths.VInt()
		value, hasValue := values.Cut(length)
		if !hasLength || !hasValue {
			return hadoopio.Corrupt("%s is missing", r.place())
		}
		if err := r.unwrap(value, use); err != nil {
			return err
		}
	}
	if len(lengths) > 0 || len(values) > 0 {
		return hadoopio.Corrupt("the block at byte %d holds more than its %d records", r.start, count)
	}
	return nil
}

func (r *records) unwrap(value []byte, use func([]byte) error) error {
	r.value = value
	if length, ok := r.length(&r.value); !ok || length != len(r.value) {
		return hadoopio.Corrupt("%s has two different lengths", r.place())
	}
	return use(r.value)
}

//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc64"
	"sync"

	"github.com/rowhaul/haul"
)

// digest sums up a table's rows, in any order.
type digest struct {
	Rows int64
	Sum  uint64
}

// digestOf reads r, and takes its values as the kinds of the schema.
func digestOf(ctx context.Context, r haul.Reader, schema haul.Schema) (digest, error) {
	d := &digester{schema: schema}
	_, err := haul.Run(ctx, haul.Job{Reader: r, Writer: d, Workers: 2, Retry: haul.Retry{Attempts: 1}})
	return d.digest, err
}

type digester struct {
	schema haul.Schema
	mu     sync.Mutex
	digest
}

func (d *digester) Open(context.Context, haul.Task) (haul.Sink, error) { return d, nil }
func (*digester) Commit(context.Context) (haul.Receipt, error)         { return nil, nil }
func (*digester) Abort(context.Context) error                          { return nil }

func (d *digester) Write(_ context.Context, batch []haul.Record) error {
	var sum uint64
	var row []byte
	table := crc64.MakeTable(crc64.ECMA)
	for _, record := range batch {
		if len(record) != len(d.schema) {
			return fmt.Errorf("the row %v does not have %d values", record, len(d.schema))
		}
		row = row[:0]
		for i, v := range record {
			v, err := v.Convert(d.schema[i].Kind, nil)
			if err != nil {
				return err
			}
			row = v.Append(append(row, 0, byte(v.Kind())))
			if v.Kind() == haul.KindDecimal && bytes.ContainsRune(v.Raw(), '.') {
				row = bytes.TrimSuffix(bytes.TrimRight(row, "0"), []byte("."))
			}
		}
		sum += crc64.Checksum(row, table)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Rows, d.Sum = d.Rows+int64(len(batch)), d.Sum+sum
	return nil
}

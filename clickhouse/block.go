package clickhouse

import (
	"context"
	"fmt"
	"reflect"

	chproto "github.com/ClickHouse/ch-go/proto"
	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/internal/store/watch"
)

// block is the part of a result that has just arrived.
type block struct {
	rows    int
	names   []string
	types   []*native.Type
	vectors []*native.Vector
	buffer  chproto.Buffer
}

// stream calls use for each block of a query's result, and returns an error from it as it is.
func (c *client) stream(ctx context.Context, query string, settings ch.Settings, use func(*block) error) error {
	return c.supervise(ctx, func(ctx context.Context, w *watch.Watch) (bool, error) {
		var unwanted error
		err := c.blocks(ctx, query, settings, func(b *block) error {
			w.Pause()
			defer w.Resume()
			unwanted = use(b)
			return unwanted
		})
		return unwanted == nil, err
	})
}

func (c *client) blocks(ctx context.Context, query string, settings ch.Settings, use func(*block) error) error {
	queryCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := c.query(queryCtx, query, settings)
	if err != nil {
		return explain(ctx, err)
	}
	defer func() {
		cancel() // or Close would read the rest
		_ = rows.Close()
	}()

	var b block
	for rows.Next() {
		received, err := currentBlock(rows)
		if err != nil {
			return err
		}
		if received.Packet != proto.ServerExtremes {
			if err := b.load(received); err != nil {
				return err
			}
			if err := use(&b); err != nil {
				return err
			}
		}
		for range received.Rows() - 1 {
			rows.Next()
		}
	}
	return explain(ctx, rows.Err())
}

// currentBlock returns the block that holds the current row. The driver exports its type but no
// way to it, and Scan costs allocations for each cell and alters far dates.
func currentBlock(rows driver.Rows) (*proto.Block, error) {
	if v := reflect.Indirect(reflect.ValueOf(rows)); v.Kind() == reflect.Struct {
		if field := v.FieldByName("block"); field.IsValid() && field.Type() == reflect.TypeFor[*proto.Block]() {
			return (*proto.Block)(field.UnsafePointer()), nil
		}
	}
	return nil, fmt.Errorf("cannot read a %T by column: Conn must return clickhouse-go's own rows", rows)
}

func (b *block) load(received *proto.Block) error {
	if b.vectors == nil {
		for _, column := range received.Columns {
			t, err := native.Parse(string(column.Type()))
			if err != nil {
				return fmt.Errorf("column %s: %w", column.Name(), err)
			}
			b.names = append(b.names, column.Name())
			b.types, b.vectors = append(b.types, t), append(b.vectors, native.NewVector(t))
		}
	}
	b.rows = received.Rows()
	b.buffer.Reset()
	for _, column := range received.Columns {
		column.Encode(&b.buffer)
	}
	rest := b.buffer.Buf
	for _, vector := range b.vectors {
		rest = vector.Load(rest, b.rows)
	}
	if len(rest) > 0 {
		return fmt.Errorf("a block has %d bytes more than its types account for", len(rest))
	}
	return nil
}

// fill stores a row in record, and returns the first column that is at fault, if any.
func (b *block) fill(record haul.Record, row int) (column int, fault error) {
	for i, vector := range b.vectors {
		var err error
		if record[i], err = vector.Value(row); err != nil && fault == nil {
			column, fault = i, err
		}
	}
	return column, fault
}

// each calls use for every row of a query, with strings as bytes. It leaves out a row that has no
// such form, which suits metadata and samples.
func (c *client) each(ctx context.Context, query string, use func(*block, haul.Record)) error {
	return c.stream(ctx, query, freshResult(), eachRow(use))
}

func eachRow(use func(*block, haul.Record)) func(*block) error {
	return func(b *block) error {
		for _, vector := range b.vectors {
			vector.Binary = true
		}
		record := make(haul.Record, len(b.vectors))
		for row := range b.rows {
			if _, fault := b.fill(record, row); fault == nil {
				use(b, record)
			}
		}
		return nil
	}
}

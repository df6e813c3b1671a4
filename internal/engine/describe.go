package engine

import (
	"context"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/record"
)

// Describe starts the reader, and asks it for its schema and its table.
func Describe(ctx context.Context, r connector.Reader) (schema record.Schema, table record.Table, err error) {
	err = oneshot.With(ctx, r, func(r connector.Reader) (err error) {
		schema, err = r.Schema(ctx)
		if describer := connector.ReaderAbilitiesOf(r).Describer; err == nil && describer != nil {
			table, err = describer.Describe(ctx)
		}
		return err
	})
	return schema, table, err
}

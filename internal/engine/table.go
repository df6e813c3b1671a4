package engine

import (
	"context"
	"fmt"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
)

// describeTable returns [connector.Load.Table]: the source's own, and what the stream does to its rows.
func (st *stream) describeTable(ctx context.Context, source record.Schema) (table record.Table, err error) {
	if !st.Writes.Traits().Creates {
		return table, nil
	}
	if describer := st.Reads.Describer; describer != nil {
		if table, err = step.Call(ctx, st.Limit, describer.Describe); err != nil {
			return table, fmt.Errorf("reader: %w", err)
		}
	}
	table.Followed = !st.Reads.Traits().Complete
	table.Filtered = table.Filtered || st.Incremental.Column != "" || len(st.Transforms) > 0
	if len(st.Transforms) > 0 && len(source) > 0 {
		_, partial := connector.ColumnsRead(source, st.Env, st.Transforms...)
		table.Transformed = !partial
	}
	return table, nil
}

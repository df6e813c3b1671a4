package clickhouse

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
)

// Horizon never claims to know all: rows may wait in a queue, a buffer or another replica.
func (r *sources) Horizon(ctx context.Context, name string) (h connector.Horizon, _ error) {
	at := r.shards[0].schema.Index(name)
	if at < 0 {
		return h, fmt.Errorf("there is no column %s", name)
	}
	for _, s := range r.shards {
		now, err := s.clock(ctx, s.schema[at].Kind)
		if err != nil {
			return h, err
		}
		if h.Now.IsNull() || !now.IsNull() && table.CursorAbove(h.Now, now) {
			h.Now = now
		}
		open, writing, err := s.oldestInserts(ctx)
		if err != nil {
			return h, err
		}
		h.Open, h.Writing = max(h.Open, open), max(h.Writing, writing)
	}
	return h, nil
}

func (s *source) clock(ctx context.Context, kind haul.Kind) (now haul.Value, _ error) {
	function, isTime := map[haul.Kind]string{haul.KindDate: "today()", haul.KindInstant: "now()"}[kind]
	if !isTime {
		return now, nil
	}
	err := s.each(ctx, "SELECT "+function, func(_ *block, record haul.Record) { now = record[0].Clone() })
	return now, err
}

// oldestInserts returns the age of the oldest INSERT, which may feed the table through a view, and
// of the oldest that names it. Both are zero if the user may not see them.
func (s *source) oldestInserts(ctx context.Context) (open, writing time.Duration, _ error) {
	names := "1"
	if table, ok := parseTableName(s.from); ok {
		names = "position(query, " + native.QuoteString(table.name) + ") > 0"
	}
	rows, err := s.lookup(ctx, "SELECT toInt64(elapsed * 1000) + 1, "+names+` FROM system.processes WHERE written_rows > 0 OR match(query, '(?i)^\\s*insert')`)
	if refused(err) {
		return 0, 0, nil
	}
	for _, row := range rows {
		milliseconds, _ := strconv.ParseInt(row[0], 10, 64) // it was an Int64
		age := time.Duration(milliseconds) * time.Millisecond
		open = max(open, age)
		if row[1] == "1" {
			writing = max(writing, age)
		}
	}
	return open, writing, err
}

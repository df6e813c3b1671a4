package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
)

const (
	minSplitRows = 10_000
	// countBelow is the estimate under which rows are counted: it is cheap, or the estimate is stale.
	countBelow = 200_000
	// maxSparseness is how much wider than its row count a unique key's range may be, and still be
	// cut by arithmetic. No piece can then hold more than this many times its share.
	maxSparseness = 1.4
)

// chooseKey returns the columns to split by, or none.
func (r *reader) chooseKey(table Table) ([]Column, error) {
	wanted := SplitList(r.SplitKey)
	if r.wantsBlocks() {
		return nil, nil
	}
	if len(wanted) == 0 {
		wanted = rowKey(table)
	}
	var key []Column
	for _, name := range wanted {
		column, found := table.Column(name)
		if _, isName := ParseName(name); !found && isName && r.SplitKey != "" && len(table.Columns) > 0 {
			return nil, fmt.Errorf("the split key %s is not a column of %s", name, table.SQL)
		}
		if !column.Ordered {
			if r.SplitKey != "" {
				r.env.Logger.Warn("cannot split by this column", "table", table.SQL, "column", name, "type", column.Type)
			}
			break
		}
		key = append(key, column)
	}
	return key, nil
}

func (r *reader) wantsBlocks() bool {
	return r.Snapshot && r.SplitKey != "" && strings.EqualFold(r.SplitKey, r.dialect.SQL().BlockColumn)
}

// rowKey returns the primary key, or else a unique one that is never NULL. Any other column may
// change while the table is read, and move its row from one split to another.
func rowKey(table Table) []string {
	at := slices.IndexFunc(table.Indexes, func(i Index) bool { return i.Primary })
	if at < 0 {
		at = slices.IndexFunc(table.Indexes, func(i Index) bool {
			return i.Unique && !slices.ContainsFunc(i.Columns, func(name string) bool {
				column, _ := table.Column(name)
				return !column.NotNull || !column.Ordered
			})
		})
	}
	if at < 0 {
		return nil
	}
	return table.Indexes[at].Columns
}

func (r *reader) Split(ctx context.Context, req haul.SplitRequest) ([]haul.Split, error) {
	if req.Resumable && r.wantsBlocks() {
		return nil, fmt.Errorf("a run that is split by %s could not be resumed, as rows move once its snapshot has ended: split by a key", r.SplitKey)
	}
	if err := r.throttle.look(ctx); err != nil {
		return nil, err
	}
	req.Count = (max(req.Count, 1)-1)/len(r.sources) + 1
	var splits []haul.Split
	for i, s := range r.sources {
		parts, rows, err := r.cut(ctx, s, req)
		if err != nil {
			return nil, r.inShard(i, err)
		}
		for _, part := range parts {
			part.Version, part.Only = rangeVersion, r.Only
			part.Shared = r.Snapshot && !req.Resumable && len(parts)*len(r.sources) > 1
			split, err := haul.NewSplit(part)
			if err != nil {
				return nil, err
			}
			split.ID, split.Table = strconv.Itoa(len(splits)), i
			if !part.Nulls {
				split.Rows = rows
			}
			splits = append(splits, split)
		}
		if s.snapshot != nil {
			s.snapshot.plan(s, len(parts))
		}
	}
	if err := r.checkSplitSnapshot(ctx, len(splits)); err != nil {
		return nil, err
	}
	return splits, nil
}

// checkSplitSnapshot notes whether the splits will show one moment.
func (r *reader) checkSplitSnapshot(ctx context.Context, splits int) error {
	first := r.sources[0].snapshot
	if r.locker() != nil {
		if err := first.checkLock(ctx, r, splits); err != nil {
			return err
		}
	}
	held := true
	for _, s := range r.sources {
		shares, err := s.shares(ctx)
		if err != nil {
			return err
		}
		held = held && shares && !s.changesAtOnce() && (s.snapshot == first || s.snapshot.realm != "" && s.snapshot.realm == first.realm)
	}
	if r.Snapshot && !held && splits > 1 {
		return errors.New("a snapshot takes a connection of its own, and the pool has none to spare")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.splits, r.held = splits, held
	return nil
}

// limitSplits asks for no more splits than can show one moment, or than are of use in one transaction.
func (r *reader) limitSplits(ctx context.Context, s *source, req haul.SplitRequest) (_ haul.SplitRequest, err error) {
	// Each split would read the clock anew, and might commit before an earlier one.
	if r.SplitKey == "" && !r.Snapshot && (req.InOrder || r.dialect.Syntax().Varies(r.selectList(s.table)+" "+r.Where)) {
		req.Count, req.MaxRows = 1, 0
	}
	if !r.wantsSnapshot() {
		return req, nil
	}
	holdable := s.snapshot != nil && !s.changesAtOnce()
	if holdable {
		holdable, err = s.snapshot.holdable(ctx)
	}
	switch {
	case !holdable:
		req.Count, req.MaxRows = 1, 0
	case r.exporter() == nil && r.locker() == nil:
		req.Count = 1
	}
	return req, err
}

// cut returns one source's ranges, at least one, and about how many rows each has.
func (r *reader) cut(ctx context.Context, s *source, req haul.SplitRequest) (parts []keyRange, each int64, err error) {
	if err := r.inspect(ctx, s); err != nil {
		return nil, 0, err
	}
	if req, err = r.limitSplits(ctx, s, req); err != nil {
		return nil, 0, err
	}
	cursor, err := r.narrow(ctx, s, req.Range)
	if err != nil {
		return nil, 0, err
	}
	c := cutter{reader: r, source: s, key: s.key}
	if c.wanted, _, err = r.cursorConditions(ctx, s, cursor); err != nil {
		return nil, 0, err
	}
	if r.Where == "" && (cursor == nil || cursor.From == nil) {
		c.rows = s.table.Rows
	}
	if len(c.key) == 0 && r.Snapshot && s.table.Blocks > 0 && !req.Resumable {
		c.key = r.blockKey()
	}
	key, whole := names(c.key), []keyRange{{Cursor: cursor}}
	if !r.byBlocks(c.key) && !slices.ContainsFunc(s.table.Indexes, func(i Index) bool { return len(key) > 0 && i.Columns[0] == key[0] }) {
		req.MaxRows = 0 // each range costs a scan of the whole table
	}
	if len(key) == 0 || req.Count == 1 && req.MaxRows == 0 {
		return whole, c.rows, nil
	}

	var points []point
	err = s.server.with(ctx, func(conn *sql.Conn) (err error) {
		if rowwise, err := r.rowwise(ctx, conn, s); !rowwise {
			return err
		}
		c.conn = conn
		points, err = c.points(ctx, req)
		return err
	})
	if err != nil || len(points) == 0 {
		return whole, c.rows, err
	}
	var from point
	for _, to := range append(points, nil) {
		parts, from = append(parts, keyRange{Key: key, From: from, To: to, Cursor: cursor}), to
	}
	each = c.rows / int64(len(parts))
	if len(nullable(c.key)) > 0 {
		parts = append(parts, keyRange{Key: key, Nulls: true, Cursor: cursor})
	}
	return parts, each, nil
}

// rowwise reports whether the Columns give the same result in splits as they do at once.
func (r *reader) rowwise(ctx context.Context, conn *sql.Conn, s *source) (bool, error) {
	spans, calls := r.dialect.Syntax().SpansRows(r.selectList(s.table))
	if spans || !calls {
		return !spans, nil
	}
	var got lastRow // only an aggregate makes a row out of none
	err := within(ctx, planTimeout, func(ctx context.Context) error { return r.dialect.Scan(ctx, conn, s.query+r.where("1 = 0"), nil, &got) })
	return err == nil && got.record == nil, err
}

// cutter finds the points at which to cut one source.
type cutter struct {
	reader *reader
	source *source
	key    []Column
	wanted []string // the conditions of an incremental load
	conn   *sql.Conn
	rows   int64
}

func (c *cutter) points(ctx context.Context, req haul.SplitRequest) ([]point, error) {
	if c.rows < countBelow {
		count, err := c.ask(ctx, c.reader.dialect.SQL().count(), nil, "", 0)
		if err != nil || count == nil {
			return nil, err
		}
		if c.rows, err = count[0].Long(); err != nil {
			return nil, err
		}
	}
	pieces := int64(req.Pieces(c.rows, minSplitRows))
	if pieces == 1 {
		return nil, nil
	}
	if c.reader.byBlocks(c.key) {
		return c.reader.blockPoints(c.source.table.Blocks, pieces), nil
	}
	if points, err := c.divide(ctx, pieces); points != nil || err != nil {
		return points, err
	}
	return c.walk(ctx, (c.rows-1)/pieces+1)
}

// divide cuts a unique integer key that has few gaps, without reading it. For any other it returns nothing.
func (c *cutter) divide(ctx context.Context, pieces int64) ([]point, error) {
	key := names(c.key)
	if len(key) > 1 || !slices.ContainsFunc(c.source.table.Indexes, func(i Index) bool { return i.Unique && slices.Equal(i.Columns, key) }) {
		return nil, nil
	}
	var ends haul.Record
	for _, order := range []string{"ASC", "DESC"} { // not every type has MIN and MAX
		name := c.reader.dialect.Quote(key[0])
		end, err := c.ask(ctx, name, notNull(c.reader.dialect, c.key), name+" "+order, 0)
		if end == nil {
			return nil, err
		}
		ends = append(ends, end[0])
	}
	low, lowOK := integer(ends[0])
	high, highOK := integer(ends[1])
	span := high - low
	if !lowOK || !highOK || span < pieces || float64(span) > maxSparseness*float64(c.rows) {
		return nil, nil
	}
	points := make([]point, pieces-1)
	for i := range points {
		n := int64(i + 1)
		points[i] = pointOf(haul.Record{haul.Long(low + span/pieces*n + min(n, span%pieces+1))})
	}
	return points, nil
}

func integer(v haul.Value) (int64, bool) {
	if v.Kind() != haul.KindLong && v.Kind() != haul.KindDecimal {
		return 0, false
	}
	n, err := strconv.ParseInt(v.String(), 10, 64)
	return n, err == nil
}

// walk takes every step-th key in the server's own order.
func (c *cutter) walk(ctx context.Context, step int64) (points []point, _ error) {
	dialect, key := c.reader.dialect, c.key
	list := Join(names(key), ", ", dialect.Quote)
	after := notNull(dialect, key)
	for skip := step; ; {
		found, err := c.ask(ctx, list, after, list, skip)
		if found == nil {
			return points, err
		}
		p, err := c.confirm(ctx, found, after)
		if err != nil {
			return nil, err
		}
		if p == nil {
			skip += max(skip/2, 1)
			continue
		}
		beyond, err := p.compare(dialect, key, ">")
		if err != nil {
			return nil, err
		}
		points, after, skip = append(points, p), append(notNull(dialect, key), beyond), step-1
	}
}

// confirm returns a key as a point if the server agrees that its literal lies beyond the last
// point, which is what keeps ranges apart. A zero date or a character that UTF-8 lacks does not.
func (c *cutter) confirm(ctx context.Context, found haul.Record, after []string) (point, error) {
	if slices.ContainsFunc(found, haul.Value.IsNull) {
		return nil, nil
	}
	p := pointOf(found)
	equal, err := p.compare(c.reader.dialect, c.key, "=")
	if err != nil {
		return nil, err
	}
	if row, err := c.ask(ctx, "1", append(slices.Clone(after), equal), "", 0); row == nil {
		return nil, err
	}
	return p, nil
}

// ask returns the row of the source that follows the first skip in an order, or nil.
func (c *cutter) ask(ctx context.Context, list string, conditions []string, orderBy string, skip int64) (haul.Record, error) {
	query := "SELECT " + list + " FROM " + c.source.from + c.reader.where(slices.Concat(conditions, c.wanted)...)
	query = c.reader.dialect.SQL().Page(query, orderBy, skip, 1)
	var got lastRow
	if err := within(ctx, planTimeout, func(ctx context.Context) error { return c.reader.dialect.Scan(ctx, c.conn, query, nil, &got) }); err != nil {
		return nil, fmt.Errorf("split %s: %w", c.source.table.SQL, err)
	}
	return got.record, nil
}

// lastRow keeps the last row that it is given. A bad row is all NULL.
type lastRow struct{ record haul.Record }

func (l *lastRow) Emit(record haul.Record) error {
	l.record = record.Clone()
	return nil
}

func (l *lastRow) Reject(record haul.Record, _ error) error {
	l.record = make(haul.Record, len(record))
	return nil
}

func (*lastRow) Note(string, int64) {}

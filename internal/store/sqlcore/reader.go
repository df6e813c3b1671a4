package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
)

var (
	_ haul.Splitter         = (*reader)(nil)
	_ haul.MaxFinder        = (*reader)(nil)
	_ haul.ReaderWithTraits = (*reader)(nil)
)

// Source is what a reader is told.
type Source struct {
	Shard
	Shards   []Shard
	Columns  []string
	Where    string
	SplitKey string
	// Only leaves out the rows of the table's children.
	Only bool
	// Snapshotter, if given, has the source read at one moment wherever that takes no lock. Failing
	// that, it is read in one transaction, unless there is a SplitKey. Snapshot allows a lock.
	Snapshotter Snapshotter
	Snapshot    bool
	// Session has the user's statements, and Setup names whatever else differs between the dialect's sessions.
	Session []string
	Setup   string
	// LoadLimits slow reading while one of them is passed.
	LoadLimits []LoadLimit

	// Form names the options that change which values are read, for the identity.
	Form string
	// DatesAreText means that the database compares dates as they were spelt.
	DatesAreText bool
	// ZeroDates means that a date may be 0, which is below all others.
	ZeroDates bool
	// OneWriter means that transactions write one after the other, unseen by readers.
	OneWriter bool
	// Invisible means that a table's hidden columns hold data of its own.
	Invisible bool
}

type reader struct {
	Source
	dialect  ReadDialect
	env      haul.Env
	sources  []*source
	servers  []*server
	throttle *throttle
	// allColumns says that each source has a wildcard.
	allColumns bool

	mu sync.Mutex
	// splits is zero unless this process has planned them. held says that they are all read in one moment.
	splits int
	held   bool
	top    haul.Value // set by Max
	clocks textClocks // set by Max
}

// source is one shard, and what has been learnt of it.
type source struct {
	place
	whole    string    // the table, if all its columns are read
	snapshot *snapshot // nil if each split has its own

	mu       sync.Mutex
	selected []string
	table    Table
	watched  Table  // whose columns must not change
	from     string // the table, as it follows FROM
	query    string // with no condition
	key      []Column
	schema   haul.Schema
	trace    *trace
}

// Measurer is a [ReadDialect] whose results do not tell the lengths of their columns.
type Measurer interface {
	Length(declared Column) int64
}

// PinPrefix and a column's place name a pin: a further column of a result, which tells what that one does not show.
const PinPrefix = "haul_moment_"

// Pinner is a [ReadDialect] whose results show some different values alike, such as two moments on a wall clock.
type Pinner interface {
	// NeedsPins reports whether a result may have such values.
	NeedsPins(schema haul.Schema) bool
	// Pin adds the pins to a query. Schema and Scan hide them. It may add what it learns to the schema.
	Pin(ctx context.Context, conn *sql.Conn, query string, schema haul.Schema) (string, error)
}

// NumberPinner is a [Pinner] that may send a computed number in a form that does not tell it.
type NumberPinner interface {
	MayHideNumber(c haul.Column) bool
	// PinNumbers adds pins for the columns that do. Unless the query is whole, conditions will be put at its end.
	PinNumbers(ctx context.Context, conn *sql.Conn, query string, schema haul.Schema, whole bool) (Forms, error)
}

// Forms are the ways to write a query, best first. If the server takes none, it is read as it is, unless there is a Refusal.
type Forms struct {
	Queries []string
	Refusal error
}

// StartReader returns the reader of one run. It connects only when it is used.
func StartReader(dialect ReadDialect, config Source, env haul.Env) (haul.ReadCloser, error) {
	config.Where = trimStatement(config.Where)
	places, servers, err := joinShards(env, dialect, config.Shard, config.Shards)
	if err != nil {
		return nil, err
	}
	r := &reader{Source: config, dialect: dialect, env: env, servers: servers, allColumns: true}
	for _, p := range places {
		switch p.Query = trimStatement(p.Query); {
		case (p.Table == "") == (p.Query == ""):
			err = errors.New("give either Table or Query")
		case p.Query != "" && (len(config.Columns) > 0 || config.Where != "" || config.SplitKey != ""):
			err = errors.New("a Query is run as it is, so it takes no Columns, Where or SplitKey")
		}
		if p.Query != "" || touchesSession.MatchString(fmt.Sprint(p.Table, config.Columns, config.Where)) {
			p.server.single = true
		}
		s := &source{place: p}
		s.whole, r.allColumns = r.wholeTable(s), r.allColumns && r.wildcard(s)
		r.sources = append(r.sources, s)
	}
	if err == nil {
		err = r.checkSnapshot()
	}
	if err == nil {
		r.throttle, err = newThrottle(dialect, config.LoadLimits, servers, env)
	}
	if err != nil {
		return nil, errors.Join(err, closeAll(servers))
	}
	r.joinSnapshots()
	return r, nil
}

func (r *reader) Close(context.Context) error {
	for _, s := range r.sources {
		if s.snapshot != nil {
			s.snapshot.close()
		}
	}
	return closeAll(slices.Concat(r.servers, r.throttle.others))
}

func (r *reader) ReaderTraits() haul.ReaderTraits {
	r.mu.Lock()
	defer r.mu.Unlock()
	return haul.ReaderTraits{Replayable: true, Snapshot: r.held || r.splits == 1, SnapshotHeld: r.held, AllColumns: r.allColumns, Identity: r.identity(), Rows: r.rowsIdentity()}
}

// identity is stored as a hash, so it must never change.
func (r *reader) identity() string {
	sources := Join(r.sources, ", ", func(s *source) string {
		return fmt.Sprintf("%q %q", s.server.name(r.dialect), s.Table+s.Query)
	})
	return strings.TrimSpace(fmt.Sprintf("%s columns %q where %q %s", sources, r.Columns, r.Where, r.Form))
}

// rowsIdentity is empty if the columns have no constants.
func (r *reader) rowsIdentity() string {
	var parts []string
	changed := false
	for _, s := range r.sources {
		query := cmp.Or(s.Query, "SELECT "+strings.Join(r.Columns, ", ")+"\nFROM "+s.Table)
		plain := r.dialect.Syntax().WithoutConstants(query)
		parts, changed = append(parts, s.server.name(r.dialect), plain), changed || plain != query
	}
	if !changed {
		return ""
	}
	return fmt.Sprintf("%q where %q %s", parts, r.Where, r.Form)
}

// name cannot say where a caller's pool leads without connecting.
func (s *server) name(dialect ReadDialect) string {
	if !s.owned {
		return "a pool"
	}
	return dialect.Locate(s.dsn)
}

// where joins the user's condition with ours.
func (r *reader) where(conditions ...string) string {
	if r.Where != "" {
		// The line break ends a trailing comment.
		conditions = append([]string{"(" + r.Where + "\n)"}, conditions...)
	}
	if len(conditions) == 0 {
		return ""
	}
	return "\nWHERE " + strings.Join(conditions, " AND ")
}

func (r *reader) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	return r.throttle.pass(ctx, out, func(out haul.Emitter) error { return r.readSplit(ctx, split, out) })
}

func (r *reader) readSplit(ctx context.Context, split haul.Split, out haul.Emitter) error {
	if len(split.Body) == 0 {
		for i := range r.sources {
			if err := r.inShard(i, r.read(ctx, r.sources[i], "", keyRange{Only: r.Only}, out)); err != nil {
				return err
			}
		}
		return nil
	}
	part, err := table.Decode[keyRange]("split", split.Body, rangeVersion)
	if err != nil {
		return err
	}
	s, err := table.ShardOf(r.sources, split)
	if err != nil {
		return err
	}
	return r.inShard(split.Table, r.read(ctx, s, split.ID, part, out))
}

func (r *reader) read(ctx context.Context, s *source, id string, part keyRange, out haul.Emitter) error {
	if err := r.inspect(ctx, s); err != nil {
		return err
	}
	query, err := r.statement(ctx, s, part)
	if err != nil {
		return err
	}
	schema := slices.Clone(s.schema)
	for i := range schema {
		schema[i].Native.Verbatim = connector.IsVerbatim(out, i)
	}
	scan := func(ctx context.Context, conn *sql.Conn, out haul.Emitter) error {
		if err := r.dialect.Scan(ctx, conn, query, schema, out); err != nil {
			return err
		}
		return r.unchanged(ctx, conn, s)
	}
	if err = r.scanInSnapshot(ctx, s, id, part, query, out, scan); !s.server.dialect.Answered(err) || ctx.Err() != nil {
		return err
	}
	// The server's word on a missing column does not say that it was there before.
	if change := s.server.with(ctx, func(conn *sql.Conn) error { return r.unchanged(ctx, conn, s) }); errors.Is(change, haul.ErrSourceChanged) {
		return change
	}
	return err
}

func (r *reader) scanInSnapshot(ctx context.Context, s *source, id string, part keyRange, query string, out haul.Emitter, scan scanFunc) error {
	r.mu.Lock()
	planned := r.splits > 0
	r.mu.Unlock()
	if part.Shared && !planned {
		return errors.New("the split belongs to a snapshot, so only the process that planned it can read it")
	}
	shares, err := s.shares(ctx)
	if err != nil {
		return err
	}
	if shares && (part.Version != 0 || len(r.sources) > 1) {
		if err := s.snapshot.read(ctx, splitOf{s, id}, query, out, scan); r.wantsSnapshot() || !errors.Is(err, errSnapshotLost) {
			return err
		}
		r.mu.Lock()
		r.held = false
		r.mu.Unlock()
	}
	return s.server.scan(ctx, func(conn *sql.Conn) error {
		// A writer that got in after the rows would keep us from the columns, and wait for us.
		if _, excludes := r.dialect.(WriteBlocker); excludes && r.Snapshotter != nil && len(s.watched.Columns) > 0 {
			if err := r.Snapshotter.Begin(ctx, conn, nil, true); err != nil {
				return err
			}
		}
		return scan(ctx, conn, out)
	})
}

// shares reports whether the source's splits are read in its snapshot.
func (s *source) shares(ctx context.Context) (bool, error) {
	// A table with no transactions gains nothing by it, but in a small pool there may be no other connection.
	if s.snapshot == nil || s.snapshot.singleStatement() || s.changesAtOnce() && s.server.poolSize() == 0 {
		return false, nil
	}
	return s.snapshot.holdable(ctx)
}

// changesAtOnce reports whether the table has no transactions, so that only one statement sees one moment of it.
func (s *source) changesAtOnce() bool {
	return s.table.Engine != "" && !s.table.Transactional || s.server.limits().NoMoments
}

func (r *reader) statement(ctx context.Context, s *source, part keyRange) (string, error) {
	key := s.key
	if slices.Equal(part.Key, names(r.blockKey())) && part.Shared {
		key = r.blockKey()
	}
	conditions, err := part.conditions(r.dialect, key)
	if err != nil {
		return "", err
	}
	inner, outer, err := r.cursorConditions(ctx, s, part.Cursor)
	query := s.query + r.where(append(conditions, inner...)...)
	if r.Only && !part.Only { // the plan has no streams for the children
		query = strings.Replace(query, "\nFROM "+r.dialect.SQL().Only, "\nFROM ", 1)
	}
	if outer != "" {
		query = "SELECT * FROM " + enclose(query) + " WHERE " + outer
	}
	return query, err
}

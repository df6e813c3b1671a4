package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/internal/store/statements"
)

// readBlockRows keeps the few blocks that each worker holds small.
const readBlockRows = 8192

// Reader reads a table, or the result of a query. Its splits share no snapshot: a row that is
// inserted meanwhile may or may not be read. Table, Columns, Where and Query are SQL: build them
// from trusted text only.
type Reader struct {
	// DSN is clickhouse://user:password@host:9000/database for the native protocol, or
	// http://user:password@host:8123/database. Its parameters are the driver's, or server settings.
	DSN string
	// Conn takes the place of DSN, and is left open. It needs a connection for each worker, and a
	// ReadTimeout that is longer than a split takes.
	Conn driver.Conn

	// Table is name or database.name. Anything else, such as "events FINAL", is SQL for the FROM
	// clause, and is split only by a SplitKey.
	Table string
	// Columns are names or SQL expressions. The default is those of SELECT *.
	Columns []string
	// Where is an SQL condition.
	Where string
	// SplitKey is a column to split by, in place of the table's own keys. Its values must not change
	// during the run. It may have any scalar type, and need not be among the Columns.
	SplitKey string
	// Whole reads each table with one query, and so at one moment, however many workers there are.
	Whole bool

	// Query takes the place of Table, Columns, Where and SplitKey, and is one split.
	Query string
	// Shards takes the place of Table or Query, for several sources with the same columns.
	Shards []Shard

	// Binary names the String and FixedString columns to read as bytes. In the others, a value that
	// is not UTF-8 makes a bad row. A column that a [Writer] has created for bytes need not be named.
	Binary []string
	// RowSecurity copies what row policies let the login see. By default such a source is refused.
	RowSecurity bool
}

var (
	_ haul.Reader             = Reader{}
	_ haul.ReaderStarter      = Reader{}
	_ connector.Describer     = (*sources)(nil)
	_ haul.Splitter           = (*sources)(nil)
	_ connector.Sourcer       = (*sources)(nil)
	_ connector.Selector      = (*sources)(nil)
	_ connector.HorizonFinder = (*sources)(nil)
	_ haul.MaxFinder          = (*sources)(nil)
	_ haul.ReaderWithTraits   = (*sources)(nil)
)

// Schema connects, and describes the columns.
func (r Reader) Schema(ctx context.Context) (haul.Schema, error) { return oneshot.Schema(ctx, r) }

// Read connects, and reads one split.
func (r Reader) Read(ctx context.Context, s haul.Split, out haul.Emitter) error {
	return oneshot.Read(ctx, r, s, out)
}

// StartReader connects, and has the server check the table, the columns and the condition.
func (r Reader) StartReader(ctx context.Context, env haul.Env) (haul.ReadCloser, error) {
	started := &sources{servers: servers{env: env}, identity: r.identity()}
	err := started.each(ctx, Shard{r.DSN, r.Conn, r.Table, r.Query}, r.Shards, func(c *client, shard Shard) error {
		s := &source{client: c, config: r, logger: env.Logger}
		s.config.Table, s.config.Query, s.config.Where = shard.Table, trimStatement(shard.Query), trimStatement(r.Where)
		started.shards = append(started.shards, s)
		if err := s.inspect(ctx); err != nil {
			return err
		}
		if err := s.checkPolicies(ctx); err != nil {
			return err
		}
		tables, err := s.tablesRead(ctx)
		if err != nil {
			return err
		}
		for _, table := range tables {
			usersOf(env).add(use{client: c, table: table})
		}
		s.since, err = s.reach(ctx, s.logger, tables...)
		return err
	})
	if err != nil {
		return nil, err
	}
	isQuery := func(s *source) bool { return s.config.Query != "" }
	started.wholeTables = table.AllColumns(r.Columns) && !slices.ContainsFunc(started.shards, isQuery)
	started.allColumns = started.wholeTables || !slices.ContainsFunc(started.shards, func(s *source) bool {
		return !statements.ClickHouse.Wildcard(cmp.Or(s.config.Query, "SELECT "+strings.Join(r.Columns, ", ")))
	})
	started.oneMoment = len(started.shards) == 1 && (r.Whole || isQuery(started.shards[0]))
	return started, nil
}

func trimStatement(text string) string { return strings.TrimRight(text, ";； \t\r\n") }

// source is one table or query.
type source struct {
	*client
	config Reader
	logger *slog.Logger

	from     string
	columns  []column // of the table
	selected []string
	schema   haul.Schema
	// since is the moment whose rows every query must see.
	since moment
}

// advance has the queries that follow see all that has been written until now.
func (s *source) advance(ctx context.Context) error {
	tables, err := s.tablesRead(ctx)
	if err == nil {
		s.since, err = s.reach(ctx, s.logger, tables...)
	}
	return err
}

func (s *source) inspect(ctx context.Context) (err error) {
	switch r := s.config; {
	case (r.Table == "") == (r.Query == ""):
		return errors.New("clickhouse: give either Table or Query")
	case r.Query != "" && (len(r.Columns) > 0 || r.Where != "" || r.SplitKey != ""):
		return errors.New("clickhouse: Columns, Where and SplitKey do not apply to a Query")
	}
	if err := s.checkProfile(); err != nil {
		return err
	}
	s.from = s.config.Table
	if s.from != "" {
		if name, ok := parseTableName(s.from); ok {
			s.from = name.String()
		}
		if s.columns, err = s.describeTable(ctx); err != nil {
			return fmt.Errorf("table %s: %w", s.config.Table, err)
		}
		for _, text := range s.config.Columns {
			if column, ok := findColumn(s.columns, text); ok {
				text = native.QuoteName(column.name)
			}
			s.selected = append(s.selected, text)
		}
		if _, ok := findColumn(s.columns, s.config.SplitKey); !ok && s.config.SplitKey != "" {
			return fmt.Errorf("table %s has no column %s to split by", s.config.Table, s.config.SplitKey)
		}
	}

	result, err := s.describe(ctx, "("+s.statement("")+"\n)")
	if err != nil {
		return fmt.Errorf("check the query: %w", err)
	}
	unused := slices.Clone(s.config.Binary)
	for _, column := range result {
		t, err := native.Parse(column.typeName)
		if err != nil {
			return fmt.Errorf("column %s: %w; select toString(%[1]s) instead", column.name, err)
		}
		described := t.Column(column.name)
		if t.Text() && slices.Contains(s.config.Binary, column.name) {
			described.Kind = haul.KindBytes
			unused = slices.DeleteFunc(unused, func(name string) bool { return name == column.name })
		}
		if stored, ok := findColumn(s.columns, native.QuoteName(column.name)); ok && !s.shadows(column.name) {
			described.Comment = stored.comment
			if comment, marked := strings.CutSuffix(stored.comment, binaryMark); marked && t.Text() {
				described.Kind, described.Comment = haul.KindBytes, strings.TrimSuffix(comment, " ")
			}
			if stored.computed == "DEFAULT" {
				described.Native.Default = stored.expression
			}
		}
		s.schema = append(s.schema, described)
	}
	for i, volatile := range statements.ClickHouse.Volatile(s.statement(""), s.schema.Names()) {
		s.schema[i].Volatile = volatile
	}
	if len(unused) > 0 {
		return fmt.Errorf("there is no String or FixedString column %s to read as bytes", unused[0])
	}
	return nil
}

func (s *source) describeTable(ctx context.Context) ([]column, error) {
	if _, ok := parseTableName(s.from); ok {
		return s.describe(ctx, s.from)
	}
	return s.describe(ctx, "(SELECT * FROM "+s.from+"\n)")
}

// checkProfile refuses settings under which the server leaves rows out and reports success.
func (c *client) checkProfile() error {
	for name, value := range c.profile {
		if value == "break" || name == "skip_unavailable_shards" && value != "0" {
			return fmt.Errorf("the setting %s = %s lets the server leave rows out in silence; change it for this user or in the DSN", name, value)
		}
	}
	return nil
}

func (s *source) checkPolicies(ctx context.Context) error {
	if s.config.RowSecurity {
		return nil
	}
	hidden, err := s.hidesRows(ctx, s.statement(""))
	if hidden {
		return errors.New(`a row policy hides rows from this login: use one that it does not filter, or copy only what it shows with "rowSecurity": true (RowSecurity)`)
	}
	return err
}

// statement selects the rows that meet a split's condition.
func (s *source) statement(condition string) string {
	switch {
	case s.config.Query != "":
		return s.config.Query
	case len(s.selected) == 0:
		return s.selection("*", condition)
	}
	return s.selection(strings.Join(s.selected, "\n, "), condition)
}

func (s *source) selection(list, condition string) string {
	return where("SELECT "+list+"\nFROM "+s.from, s.config.Where, condition)
}

// where ends each piece of the user's SQL with a line break, which ends a comment in it.
func where(query string, terms ...string) string {
	joint := "\nWHERE ("
	for _, term := range terms {
		if strings.TrimSpace(term) != "" {
			query, joint = query+joint+term+"\n)", " AND ("
		}
	}
	return query
}

func (s *source) read(ctx context.Context, body splitBody, out haul.Emitter) error {
	if err := s.checkTypes(body.Types); err != nil {
		return err
	}
	query := s.statement(body.Condition)
	if body.Outer != "" {
		query = "SELECT * FROM (" + query + "\n) WHERE " + body.Outer
	}
	if err := s.since.await(ctx); err != nil { // another host may have taken over
		return err
	}
	settings := s.since.settings()
	if rows, _ := strconv.Atoi(s.profile["max_block_size"]); rows > readBlockRows {
		settings["max_block_size"] = readBlockRows
	}
	record := make(haul.Record, len(s.schema))
	checked := false
	return s.stream(ctx, query, settings, func(b *block) error {
		if !checked {
			if err := s.checkResult(b); err != nil {
				return err
			}
			checked = true
		}
		for i, vector := range b.vectors {
			vector.Binary, vector.Verbatim = s.schema[i].Kind == haul.KindBytes, connector.IsVerbatim(out, i)
		}
		for row := range b.rows {
			var err error
			if at, fault := b.fill(record, row); fault == nil {
				err = out.Emit(record)
			} else {
				if errors.Is(fault, native.ErrNotText) && b.types[at].Text() {
					fault = fmt.Errorf("%w: to read a table's column as bytes, list it in binaryColumn (in Go, Binary)", fault)
				}
				err = out.Reject(record, haul.BadRow(s.schema[at].Name, fault))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

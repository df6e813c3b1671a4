package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

type writeStore struct {
	*store
	mode Mode
}

func (s writeStore) Begin(ctx context.Context, conn *sql.Conn) error {
	return s.begin(ctx, conn, s.writeLevel)
}

// The transaction that Begin opened is still the driver's, and a marker's key lets only one commit of a split through.

func (writeStore) Continue(context.Context, *sql.Conn) error         { return nil }
func (writeStore) TakeOver(context.Context, *sql.Conn, string) error { return nil }
func (writeStore) RefusesTransaction(error) bool                     { return false }

func (s writeStore) Duplicate(err error) bool     { return s.class(err) == Duplicate }
func (s writeStore) Denied(err error) bool        { return s.class(err) == Denied }
func (s writeStore) BadLiteral(err error) bool    { return s.class(err) == BadRow }
func (writeStore) QuoteTable(name string) string  { return name }
func (s writeStore) Reading() sqlcore.ReadDialect { return readStore{s.store, true} }

func (s *store) canCreate(what string) error {
	switch {
	case s.dialect.ColumnType == nil:
		return needs(what, "ColumnType")
	case !s.knowsNoTable:
		return needs(what+" must know when a table is missing, which", "Classify")
	}
	return nil
}

func (s writeStore) ColumnTypes(_ context.Context, _ *sql.Conn, schema haul.Schema) ([]string, error) {
	types := make([]string, len(schema))
	for i, c := range schema {
		if types[i] = s.dialect.ColumnType(c); types[i] == "" {
			return nil, fmt.Errorf("sqldb.Dialect.ColumnType has no type for the column %s, of kind %s", c.Name, c.Kind)
		}
	}
	return types, nil
}

// MarkerSQL lets a summary be NULL, which some databases make of an empty one.
func (s writeStore) MarkerSQL() sqlcore.MarkerSQL {
	p := s.dialect.Placeholder
	markers := sqlcore.MarkerSQL{Parameters: [4]string{p(1), p(2), p(3), p(4)}, Unavailable: s.canCreate("a run that can be resumed")}
	if markers.Unavailable != nil {
		return markers
	}
	types, err := s.ColumnTypes(context.Background(), nil, haul.Schema{
		{Name: "run", Kind: haul.KindString, Length: 100, Key: 1, KeyOf: 3},
		{Name: "shard", Kind: haul.KindLong, Key: 2, KeyOf: 3},
		{Name: "step", Kind: haul.KindString, Length: 100, Key: 3, KeyOf: 3},
		{Name: "summary", Kind: haul.KindString},
	})
	if err != nil {
		markers.Unavailable = fmt.Errorf("a run that can be resumed needs a table of markers: %w", err)
		return markers
	}
	markers.Definition = fmt.Sprintf("(run %s NOT NULL, shard %s NOT NULL, step %s NOT NULL, summary %s, PRIMARY KEY (run, shard, step))", types[0], types[1], types[2], types[3])
	return markers
}

// columnsOf returns what each field holds.
func (s writeStore) columnsOf(ctx context.Context, conn *sql.Conn, table sqlcore.Table, fields []sqlcore.Field) (columns haul.Schema, _ error) {
	all, _, err := s.columns(ctx, conn, table.SQL)
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		at := all.Index(f.Name)
		if at < 0 {
			return nil, fmt.Errorf("the column %s of %s is gone", f.Name, table.SQL)
		}
		columns = append(columns, all[at])
	}
	return columns, nil
}

func (s writeStore) Storages(ctx context.Context, conn *sql.Conn, target sqlcore.Table, fields []sqlcore.Field, _ haul.Schema, env haul.Env) (all []sqlcore.Storage, _ error) {
	columns, err := s.columnsOf(ctx, conn, target, fields)
	for _, c := range columns {
		storage := table.Storage{Kind: c.Kind, Encode: func(v haul.Value) (haul.Value, error) { return s.fit(&c, v, &table.Rounding{Allowed: env.Round}) }}
		if env.Round {
			storage.Fits = table.FitsNone
		}
		switch base := baseType(c.Native.Type); {
		case c.Kind == haul.KindDouble && c.Bits == 32:
			storage.Normalize = table.AsFloat32
		case slices.Contains([]string{"CHAR", "CHARACTER", "NCHAR", "BPCHAR"}, base):
			storage.Normalize = table.TrimPadding
		case base == "UUID":
			storage.Normalize = table.PlainUUID
		case base == "JSON" || base == "JSONB":
			storage.Normalize = table.SortedJSON(strings.Clone)
		}
		all = append(all, sqlcore.Storage{Storage: storage})
	}
	return all, err
}

// maxInsertRows is the most rows in one INSERT. SQL Server takes no more.
const maxInsertRows = 1000

type loader struct {
	writeStore
	fields  []sqlcore.Field
	columns haul.Schema
	row     Row
	// one is the statement for one row, with its parameters labelled by their fields' numbers.
	one string
}

func (s writeStore) Bind(ctx context.Context, conn *sql.Conn, table sqlcore.Table, fields []sqlcore.Field) (_ sqlcore.Loader, err error) {
	l := &loader{writeStore: s, fields: fields, row: Row{Mode: s.mode, Table: table.SQL}}
	if l.columns, err = s.columnsOf(ctx, conn, table, fields); err != nil {
		return nil, err
	}
	for i, f := range fields {
		l.row.Columns, l.row.Values = append(l.row.Columns, s.Quote(f.Name)), append(l.row.Values, parameter(strconv.Itoa(i)))
	}
	l.one = l.row.Insert()
	if s.mode != Insert {
		if l.one, err = l.upsert(table); err != nil {
			return nil, err
		}
	}
	// Most drivers ask the server at once, which shows bad SQL before anything is changed.
	text, _ := s.placeholders(l.one)
	statement, err := conn.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	return l, statement.Close()
}

func (l *loader) upsert(table sqlcore.Table) (string, error) {
	key := sqlcore.MergeKey(table, l.fields)
	switch {
	case len(key) == 0 && table.IndexesHidden:
		return "", needs("the mode "+l.mode.String()+" must know the table's key, which", "Describe")
	case len(key) == 0:
		return "", fmt.Errorf("the mode %s needs a primary or unique key of %s among the columns that are written", l.mode, table.SQL)
	}
	for _, f := range key {
		l.row.Key = append(l.row.Key, l.Quote(f.Name))
	}
	if statement := l.dialect.Upsert(l.row); statement != "" {
		return statement, nil
	}
	return "", fmt.Errorf("sqldb.Dialect.Upsert has no statement for the mode %s", l.mode)
}

func (l *loader) Holds(i int) haul.Column { return l.columns[i] }

// Append only checks the record and counts what is rounded, since its values are bound later.
func (l *loader) Append(dst []byte, record haul.Record, task *haul.Task) ([]byte, error) {
	rule := table.Rounding{Allowed: l.env.Round}
	if _, err := l.encode(record, &rule); err != nil {
		return nil, err
	}
	rule.Report(task)
	return dst, nil
}

func (l *loader) encode(record haul.Record, rule *table.Rounding) ([]any, error) {
	args := make([]any, len(l.fields))
	for i, f := range l.fields {
		v, err := l.fit(&l.columns[i], record[f.Position], rule)
		if err == nil {
			args[i], err = l.argument(l.columns[i], v)
		}
		if err != nil {
			return nil, haul.BadRow(f.Name, err)
		}
	}
	return args, nil
}

func (l *loader) Load(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (outcome sqlcore.Outcome, err error) {
	all := make([][]any, rows.Len())
	for i := range all {
		if all[i], err = l.encode(rows.Record(i), &table.Rounding{Allowed: l.env.Round}); err != nil {
			return outcome, err
		}
	}
	switch {
	case l.mode != Insert:
		outcome.Ignored, err = l.exec(ctx, conn, all, 1)
	case l.dialect.Bulk != nil:
		err = l.dialect.Bulk(ctx, conn, l.row.Table, l.row.Columns, all)
	default:
		size := min(max(l.dialect.MaxParameters/len(l.fields), 1), maxInsertRows)
		whole := len(all) / size * size
		if _, err = l.exec(ctx, conn, all[:whole], size); err == nil {
			_, err = l.exec(ctx, conn, all[whole:], len(all)-whole)
		}
	}
	switch class := l.class(err); {
	case class == Other && l.Answered(err):
		return outcome, fmt.Errorf("%w (if a row is at fault, %w)", err, needs("going on without it", "Classify and Savepoints"))
	case class != BadRow && class != Duplicate:
		return outcome, err
	case l.dialect.Savepoints.Set == "":
		return outcome, fmt.Errorf("%w (%w)", err, needs("going on without that row", "Savepoints"))
	}
	return outcome, haul.BadRow("", err)
}

// exec writes the rows by statements of size rows each.
func (l *loader) exec(ctx context.Context, conn *sql.Conn, rows [][]any, size int) (ignored int64, err error) {
	if len(rows) == 0 {
		return 0, nil
	}
	text, labels := l.placeholders(l.one + strings.Repeat(", ("+strings.Join(l.row.Values, ", ")+")", size-1))
	fields := make([]int, len(labels)/size)
	for i := range fields {
		if fields[i], err = strconv.Atoi(labels[i]); err != nil {
			return 0, errors.New("the SQL holds a NUL character")
		}
	}
	statement, err := conn.PrepareContext(ctx, text)
	if err != nil {
		return 0, err
	}
	defer statement.Close()
	args := make([]any, len(labels))
	for part := range slices.Chunk(rows, size) {
		for i := range args {
			args[i] = part[i/len(fields)][fields[i%len(fields)]]
		}
		result, err := statement.ExecContext(ctx, args...)
		if err != nil {
			return 0, err
		}
		if l.mode == Ignore {
			stored, err := result.RowsAffected()
			if err != nil {
				return 0, err
			}
			ignored += 1 - min(stored, 1)
		}
	}
	return ignored, nil
}

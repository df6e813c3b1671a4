package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/tables"
)

const (
	schemaQuery = `SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = current_schema() AND c.relkind IN ('r', 'p')`

	// familyQuery lists each table with each of its ancestors. The SQL of one in the current schema is empty.
	// Before version 10, there is no relispartition.
	familyQuery = `WITH RECURSIVE line (child, parent) AS (SELECT inhrelid, inhparent FROM pg_inherits
			UNION SELECT child, inhparent FROM line JOIN pg_inherits ON inhrelid = parent),
		tables AS (SELECT c.oid, c.relname, (row_to_json(c) ->> 'relispartition')::bool IS TRUE AS relispartition,
				CASE WHEN n.nspname = current_schema() THEN '' ELSE format('%I.%I', n.nspname, c.relname) END AS sql
			FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't')
		SELECT p.relname, c.relname, c.sql, c.relispartition FROM line JOIN tables p ON p.oid = parent JOIN tables c ON c.oid = child
		WHERE p.sql = '' ORDER BY 1, 2, 3`

	parentsQuery = `WITH RECURSIVE line (child, id) AS (SELECT inhrelid, inhparent FROM pg_inherits WHERE inhrelid = ANY (%s)
			UNION SELECT child, inhparent FROM line JOIN pg_inherits ON inhrelid = id)
		SELECT format('%%I.%%I.%%I', current_database(), n.nspname, c.relname) AS name, string_agg(child::text, ', ') AS children
		FROM line JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = c.relnamespace GROUP BY 1`

	// childrenQuery has a row for each column of a table with children. Partitions are bound by their parent's keys.
	childrenQuery = `WITH RECURSIVE family (id) AS (SELECT inhrelid FROM pg_inherits JOIN pg_class p ON p.oid = inhparent WHERE p.oid = %s AND p.relkind <> 'p'
			UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)
		SELECT attname AS name, bool_and(attnotnull) AS required FROM pg_attribute JOIN family ON attrelid = id WHERE attnum > 0 GROUP BY 1`
)

func (d readDialect) Parents(ctx context.Context, conn *sql.Conn, tables []string) (map[string]string, error) {
	found, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(parentsQuery, oids(tables)))
	if d.unknowable(err) {
		return nil, nil
	}
	parents := map[string]string{}
	for _, parent := range found {
		parents[parent["name"]] = "tableoid IN (" + parent["children"] + ")"
	}
	return parents, err
}

func (readDialect) Children(ctx context.Context, conn *sql.Conn, table *sqlcore.Table) (bool, error) {
	columns, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(childrenQuery, relation(table.SQL)))
	for _, c := range columns {
		if at := slices.IndexFunc(table.Columns, func(own sqlcore.Column) bool { return own.Name == c["name"] }); at >= 0 && !yes(c["required"]) {
			table.Columns[at].NotNull = false
		}
	}
	return len(columns) > 0, err
}

// family has the descendants of each table in the current schema. It is filled by reading familyQuery.
type family map[string][]member

// member is a table that has a stream.
type member struct {
	name, table     string
	partition, only bool
}

func (f family) add(record haul.Record) {
	record = record.Clone()
	parent, name := record[0].String(), record[1].String()
	f[parent] = append(f[parent], member{name: name, table: cmp.Or(record[2].String(), quote(name)), partition: yes(record[3].String())})
}

// choose returns the tables that give each row of those found once, with all its columns.
// A partition goes with its parent, also where that is excluded.
func (f family) choose(found, given []string, excluded map[string]bool) (chosen []member, _ error) {
	named := func(name string) bool {
		return slices.ContainsFunc(given, func(pattern string) bool { return strings.EqualFold(pattern, name) })
	}
	wanted, covered := map[string]bool{}, map[string]bool{} // by their SQL
	for _, name := range found {
		wanted[quote(name)] = true
	}
	for parent, descendants := range f {
		for _, d := range descendants {
			covered[d.table] = covered[d.table] || d.partition && (wanted[quote(parent)] || excluded[parent])
		}
	}
	isExcluded := func(m member) bool { return excluded[m.name] && m.table == quote(m.name) }
	sources := map[string]string{} // by their streams' names
	add := func(m member) error {
		switch other, taken := sources[m.name]; {
		case !taken:
			sources[m.name], chosen = m.table, append(chosen, m)
		case other != m.table:
			return fmt.Errorf("the tables %s and %s would have one target: give each its own stream", other, m.table)
		case m.only:
			chosen[slices.IndexFunc(chosen, func(c member) bool { return c.name == m.name })].only = true
		}
		return nil
	}
	for _, name := range found {
		table, descendants := quote(name), f[name]
		if covered[table] && !named(name) {
			continue
		}
		if at := slices.IndexFunc(descendants, isExcluded); at >= 0 && descendants[at].partition {
			return nil, fmt.Errorf("%s is a partition of %s, which is read whole: do not exclude it, and leave its rows out by a condition", descendants[at].table, table)
		}
		apart := len(descendants) > 0 && !descendants[0].partition &&
			(!named(name) || slices.ContainsFunc(descendants, func(d member) bool { return wanted[d.table] || isExcluded(d) }))
		if err := add(member{name: name, table: table, only: apart}); err != nil {
			return nil, err
		}
		for _, child := range descendants {
			child.only = true
			if apart && !isExcluded(child) {
				if err := add(child); err != nil {
					return nil, err
				}
			}
		}
	}
	if len(chosen) == 0 {
		return nil, tables.ErrNoneLeft
	}
	return chosen, nil
}

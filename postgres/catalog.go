package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// relation spells the OID of a table, given its name in SQL.
func relation(name string) string { return literal(name) + "::pg_catalog.regclass" }

const (
	// A trigger that fires before each row is inserted has the type 7.
	nameQuery = `SELECT format('%%I.%%I', n.nspname, c.relname), GREATEST(c.reltuples, 0)::bigint,
			EXISTS (WITH RECURSIVE family (id) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)
				SELECT FROM family JOIN pg_class m ON m.oid = id WHERE m.relkind = 'r' AND m.relpersistence = 'u'),
			c.relkind = 'v', c.relhasrules OR row_security_active(c.oid) OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgtype & 7 = 7),
			obj_description(c.oid, 'pg_class') IS NOT DISTINCT FROM '` + sqlcore.UnfinishedMark + `'
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = %s`

	columnsQuery = `SELECT a.attname AS name, format_type(a.atttypid, a.atttypmod) AS type, a.attnotnull AS required,
			a.attgenerated <> '' AS generated, a.attidentity <> '' AS identity, col_description(a.attrelid, a.attnum) AS comment,
			(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated = '') AS default,
			COALESCE(NULLIF(t.typbasetype, 0), t.oid) = ANY ('{int2, int4, int8, numeric, text, varchar, bpchar, uuid, bytea,
				date, time, timestamp, timestamptz}'::regtype[]) AS ordered
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
		WHERE a.attrelid = %s AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

	// An index on expressions, or on only some rows, is no key. Before version 15, there is no indnullsnotdistinct.
	indexesQuery = `SELECT k.place = 1 AS first, i.indisprimary AS primary, i.indisunique AS unique, a.attname AS name,
			row_to_json(i) ->> 'indnullsnotdistinct' AS nulls_equal,
			EXISTS (SELECT FROM pg_collation WHERE oid = i.indcollation[k.place - 1] AND NOT collisdeterministic)
				OR EXISTS (SELECT FROM pg_opclass WHERE oid = i.indclass[k.place - 1] AND opcname = 'citext_ops') AS loose
		FROM pg_index i CROSS JOIN unnest(i.indkey) WITH ORDINALITY k (attnum, place)
		JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
		WHERE i.indrelid = %s AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL AND k.place <= i.indnkeyatts
		ORDER BY i.indexrelid, k.place`
)

// Describe leaves a name to the server, which folds its letter case and follows the search path.
func (dialect) Describe(ctx context.Context, conn *sql.Conn, name string) (sqlcore.Table, error) {
	table := sqlcore.Table{SQL: name, Transactional: true}
	if _, isName := sqlcore.ParseName(name); !isName {
		return table, nil
	}
	if err := conn.QueryRowContext(ctx, fmt.Sprintf(asOf(conn, nameQuery), relation(name))).Scan(&table.SQL, &table.Rows, &table.Volatile, &table.View, &table.Diverts, &table.Unfinished); err != nil {
		return table, err
	}
	columns, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(asOf(conn, columnsQuery), relation(table.SQL)))
	if err != nil {
		return table, err
	}
	for _, c := range columns {
		table.Columns = append(table.Columns, sqlcore.Column{
			Name: c["name"], Type: c["type"], NotNull: yes(c["required"]), Generated: yes(c["generated"]), Ordered: yes(c["ordered"]),
			Store: "postgres", Default: c["default"], Comment: c["comment"], Sequence: sequenceOf(table.SQL, c),
		})
	}
	if sqlcore.OnlyColumns(ctx) {
		return table, nil
	}
	parts, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(asOf(conn, indexesQuery), relation(table.SQL)))
	for _, part := range parts {
		if yes(part["first"]) {
			table.Indexes = append(table.Indexes, sqlcore.Index{Primary: yes(part["primary"]), Unique: yes(part["unique"]), NullsEqual: yes(part["nulls_equal"])})
		}
		last := &table.Indexes[len(table.Indexes)-1]
		last.Columns = append(last.Columns, part["name"])
		last.Loose = last.Loose || yes(part["loose"])
	}
	return table, err
}

var nextValue = regexp.MustCompile(`^\(?nextval\(\(?'((?:[^']|'')+)'::(?:text\)::)?regclass\)(?:\)::[\w ]+)?$`)

// sequenceOf spells the OID of the sequence that numbers a column, if one does.
func sequenceOf(table string, column map[string]string) string {
	if match := nextValue.FindStringSubmatch(column["default"]); match != nil {
		return relation(strings.ReplaceAll(match[1], "''", "'"))
	}
	if yes(column["identity"]) {
		return fmt.Sprintf("pg_get_serial_sequence(%s, %s)::regclass", literal(table), literal(column["name"]))
	}
	return ""
}

func yes(cell string) bool { return cell == strconv.FormatBool(true) }

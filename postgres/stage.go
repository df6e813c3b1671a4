package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var (
	_ sqlcore.Stager      = writeDialect{}
	_ sqlcore.Partitioner = writeDialect{}
)

const errNoParent = "23503"

const (
	// linksQuery also has the copies of a key that the partitions on either side have.
	linksQuery = `SELECT k.place, a.attname AS own, r.attname AS referenced, format('%%I.', current_database()) AS db,
			format('%%I.%%I', cn.nspname, c.relname) AS child, format('%%I.%%I', pn.nspname, p.relname) AS parent,
			CASE f.confdeltype WHEN 'a' THEN 'NO ACTION' WHEN 'r' THEN 'RESTRICT' END AS rule
		FROM pg_constraint f JOIN pg_class c ON c.oid = f.conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
		JOIN pg_class p ON p.oid = f.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
		CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY k (child, parent, place)
		JOIN pg_attribute a ON a.attrelid = f.conrelid AND a.attnum = k.child JOIN pg_attribute r ON r.attrelid = f.confrelid AND r.attnum = k.parent
		WHERE f.contype = 'f' AND %s ORDER BY f.oid, k.place`

	ancestorsQuery = `WITH RECURSIVE line (child, parent) AS (SELECT inhrelid, inhparent FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE c.relkind IN ('r', 'p', 'f')
			UNION SELECT child, inhparent FROM line JOIN pg_inherits ON inhrelid = parent)
		SELECT format('%I.%I.%I', current_database(), cn.nspname, c.relname) AS child, format('%I.%I.%I', current_database(), pn.nspname, p.relname) AS parent
		FROM line JOIN pg_class c ON c.oid = child JOIN pg_namespace cn ON cn.oid = c.relnamespace
		JOIN pg_class p ON p.oid = parent JOIN pg_namespace pn ON pn.oid = p.relnamespace`

	tiesQuery = `WITH RECURSIVE family (id) AS (SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)
		SELECT CASE WHEN c.relkind NOT IN ('r', 'p') THEN 'it is not a table' WHEN c.relhasrules THEN 'it has rules'
				WHEN row_security_active(c.oid) THEN 'row security keeps this login from some of its rows'
				WHEN NOT has_schema_privilege(c.relnamespace, 'CREATE') THEN 'the login lacks CREATE on its schema, for a staging table'
				WHEN NOT (has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'DELETE')) THEN 'the login lacks SELECT or DELETE on it' ELSE '' END,
			has_table_privilege(c.oid, 'UPDATE'),
			EXISTS (SELECT FROM pg_trigger JOIN family ON tgrelid = id WHERE NOT tgisinternal AND tgenabled IN ('O', 'A')),
			%s, c.relhassubclass OR c.relkind = 'p' OR (row_to_json(c) ->> 'relispartition')::bool IS TRUE
		FROM pg_class c WHERE c.oid = (SELECT id FROM family LIMIT 1)`
	publishedQuery = `EXISTS (SELECT FROM pg_publication_tables p JOIN pg_namespace n ON n.nspname = p.schemaname
		JOIN pg_class m ON m.relnamespace = n.oid AND m.relname = p.tablename JOIN family ON id = m.oid)`

	stagesQuery = `SELECT c.oid::regclass::text AS name FROM pg_class c WHERE c.relkind = 'r' AND c.relname BETWEEN '%[1]s' AND '%[1]sz'
		AND c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass(%[2]s))`

	keysQuery = `SELECT pg_get_constraintdef(k.oid) AS key, pg_get_indexdef(i.indexrelid) AS index
		FROM pg_index i LEFT JOIN pg_constraint k ON k.conindid = i.indexrelid AND k.conrelid = i.indrelid AND k.contype IN ('p', 'u', 'x')
		WHERE i.indrelid = %s AND i.indisvalid AND (i.indisunique OR i.indisexclusion) AND NOT (i.indisprimary AND %t) ORDER BY i.indexrelid`
)

func (d writeDialect) Links(ctx context.Context, conn *sql.Conn, table string) (_ []sqlcore.Link, enforced bool, _ error) {
	if err := conn.QueryRowContext(ctx, "SELECT current_setting('session_replication_role') <> 'replica'").Scan(&enforced); err != nil {
		return nil, false, err
	}
	condition := "true"
	if table != "" {
		condition = "f.conrelid = to_regclass(" + literal(table) + ")"
	}
	parts, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(asOf(conn, linksQuery), condition))
	if d.unknowable(err) {
		err = nil // the table's own check says what is wrong with its name
	}
	return sqlcore.LinksOf(parts, func(part map[string]string) (child, parent sqlcore.Relative) {
		return sqlcore.Relative{Name: part["db"] + part["child"], SQL: part["child"]}, sqlcore.Relative{Name: part["db"] + part["parent"], SQL: part["parent"]}
	}), enforced, err
}

func (writeDialect) Ancestors(ctx context.Context, conn *sql.Conn) (map[string][]string, error) {
	found, err := sqlcore.LookUp(ctx, conn, ancestorsQuery)
	ancestors := map[string][]string{}
	for _, row := range found {
		ancestors[row["child"]] = append(ancestors[row["child"]], row["parent"])
	}
	return ancestors, err
}

func (writeDialect) Orphan(err error) bool { return errorCode(err) == errNoParent }

func (writeDialect) Ties(ctx context.Context, conn *sql.Conn, table sqlcore.Table) (sqlcore.Ties, error) {
	ties, published := sqlcore.Ties{SQL: table.SQL}, publishedQuery
	if before(conn, "10") {
		published = "false"
	}
	err := conn.QueryRowContext(ctx, fmt.Sprintf(asOf(conn, tiesQuery), relation(table.SQL), published)).
		Scan(&ties.Refusal, &ties.Allowed, &ties.Triggers, &ties.Published, &ties.Stricter)
	ties.Allowed = ties.Allowed && !before(conn, "9.5") // Greenplum changes one table in a statement
	return ties, err
}

func (d writeDialect) Stages(ctx context.Context, conn *sql.Conn, table, prefix string) (names []string, _ error) {
	found, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(stagesQuery, prefix, literal(table)))
	for _, row := range found {
		names = append(names, row["name"])
	}
	return names, err
}

var indexMethod = regexp.MustCompile(`(?s)^CREATE UNIQUE INDEX (?:"[^"]*"|[^\s"])+ ON (?:ONLY )?(?:"[^"]*"|[^\s"])+ (USING .*)$`)

// CreateStage leaves the columns that are not written empty, unless they have a default that uses up nothing.
func (writeDialect) CreateStage(ctx context.Context, conn *sql.Conn, stage sqlcore.Stage) error {
	kind, including := "UNLOGGED ", "INCLUDING DEFAULTS INCLUDING CONSTRAINTS"
	if stage.Durable {
		kind = ""
	}
	if !before(conn, "12") {
		including += " INCLUDING GENERATED"
	}
	list := []string{fmt.Sprintf("CREATE %sTABLE %s (LIKE %s %s)", kind, stage.SQL, stage.Like.SQL, including)}
	alter, keyless := "ALTER TABLE "+stage.SQL+" ", false
	for _, c := range stage.Like.Columns {
		counted := strings.Contains(c.Default, "nextval(")
		if c.Generated || c.Default != "" && !counted || slices.ContainsFunc(stage.Fields, func(f sqlcore.Field) bool { return f.Name == c.Name }) {
			continue
		}
		list = append(list, fmt.Sprintf("%sALTER %s DROP NOT NULL, ALTER %[2]s DROP DEFAULT", alter, quote(c.Name)))
		keyless = keyless || slices.ContainsFunc(stage.Like.Indexes, func(i sqlcore.Index) bool { return i.Primary && slices.Contains(i.Columns, c.Name) })
	}
	keys, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(keysQuery, relation(stage.Like.SQL), keyless))
	if err != nil {
		return err
	}
	for _, key := range keys {
		if key["key"] != "" {
			list = append(list, alter+"ADD "+key["key"])
		} else if match := indexMethod.FindStringSubmatch(key["index"]); match != nil {
			list = append(list, "CREATE UNIQUE INDEX ON "+stage.SQL+" "+match[1])
		}
	}
	return sqlcore.Exec(ctx, conn, "BEGIN", strings.Join(list, ";\n"), "COMMIT")
}

// BeginSwitch takes a lock that lets only readers in.
func (writeDialect) BeginSwitch(ctx context.Context, conn *sql.Conn, tables []string, _ bool) (end func(), _ error) {
	settings := "SET CONSTRAINTS ALL DEFERRED; SET LOCAL extra_float_digits = 3"
	if !before(conn, "9.5") { // a query then fails if it would miss rows
		settings += "; SET LOCAL row_security = off"
	}
	if !before(conn, "11") {
		settings += "; SET LOCAL jit = off"
	}
	if len(tables) > 0 {
		settings += "; LOCK TABLE " + strings.Join(tables, ", ") + " IN EXCLUSIVE MODE"
	}
	return func() {}, sqlcore.Exec(ctx, conn, "BEGIN", settings)
}

// SwitchSQL compares text, as some types have no equality and others a loose one.
func (writeDialect) SwitchSQL(conn *sql.Conn) sqlcore.SwitchSQL {
	return sqlcore.SwitchSQL{
		Differs: `ROW(%s)::text COLLATE "C" <> ROW(%s)::text`, Overriding: asOf(conn, " OVERRIDING SYSTEM VALUE"), OneStatement: true, Analyze: "ANALYZE ",
	}
}

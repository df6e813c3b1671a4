package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.Cascader = writeDialect{}

// Cascade finds nothing unless the session has turned foreign keys on.
func (writeDialect) Cascade(ctx context.Context, conn *sql.Conn, table sqlcore.Table) (child string, _ error) {
	database, _, err := locate(ctx, conn, table.SQL)
	if err != nil {
		return "", err
	}
	parts, _ := sqlcore.ParseName(table.SQL)
	err = conn.QueryRowContext(ctx, `SELECT t.name FROM pragma_foreign_keys enforced, pragma_table_list t, pragma_foreign_key_list(t.name, t.schema) k
		WHERE enforced.foreign_keys AND t.schema = ? AND t.type = 'table' AND k."table" = ? COLLATE NOCASE AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')`,
		database, parts[len(parts)-1]).Scan(&child)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return child, err
}

// ownKey is a [sqlcore.Key] that is at risk.
type ownKey struct {
	*sqlcore.Key
	table string
	// places says which of a row's arguments are those of the queries.
	places          []int
	stored, clashes string
	// triggers means that it matters by which statement a row is stored.
	triggers bool
}

// learnKey returns nil unless the mode could merge rows that the source keeps apart.
func (d writeDialect) learnKey(ctx context.Context, conn *sql.Conn, table sqlcore.Table, columns []sqlcore.Field) (*ownKey, error) {
	k := &ownKey{Key: sqlcore.SourceKey(table, columns, d.mode), table: table.SQL}
	if d.mode == Insert || !k.AtRisk() {
		return nil, nil
	}
	database, _, err := locate(ctx, conn, table.SQL)
	if err != nil {
		return nil, err
	}
	var equal, differs []string
	for i, f := range k.Parts {
		var collation string // the rowid has no index
		if err := conn.QueryRowContext(ctx, "SELECT IFNULL(max(coll), 'BINARY') FROM pragma_index_xinfo(?, ?) WHERE name = ?", k.Name, database, f.Name).Scan(&collation); err != nil {
			return nil, err
		}
		k.places = append(k.places, slices.Index(columns, f))
		equal = append(equal, fmt.Sprintf("%s = ?%d COLLATE %s", quote(f.Name), i+1, quote(collation)))
		if f.SourceKeyText() {
			differs = append(differs, fmt.Sprintf("%s <> ?%d COLLATE BINARY", quote(f.Name), i+1))
		}
	}
	k.stored = fmt.Sprintf("SELECT 1 FROM %s WHERE %s", table.SQL, strings.Join(equal, " AND "))
	k.clashes = k.stored + " AND (" + strings.Join(differs, " OR ") + ")"
	parts, _ := sqlcore.ParseName(table.SQL)
	return k, conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM (SELECT * FROM "+quote(database)+".sqlite_schema UNION ALL SELECT * FROM temp.sqlite_schema) "+
		"WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE)", parts[len(parts)-1]).Scan(&k.triggers)
}

func (k *ownKey) contested() bool { return k != nil && len(k.OtherKeys) > 0 }

// finds runs one of the key's queries for a row.
func (k *ownKey) finds(ctx context.Context, conn *sql.Conn, query string, row []any) (found bool, _ error) {
	arguments := make([]any, len(k.places))
	for i, at := range k.places {
		arguments[i] = row[at]
	}
	err := conn.QueryRowContext(ctx, "SELECT EXISTS ("+query+")", arguments...).Scan(&found)
	return found, err
}

// reason explains why the table has refused a row. A message ends like: t.tenant, t.email (2067).
func (l *loader) reason(err error) error {
	if _, named, found := strings.Cut(err.Error(), "UNIQUE constraint failed: "); found && l.key.contested() {
		for _, other := range l.key.OtherKeys {
			lacks := func(name string) bool {
				return !strings.Contains(named, "."+name+",") && !strings.Contains(named, "."+name+" (")
			}
			if strings.HasPrefix(named, "index '"+other.Name+"'") || !slices.ContainsFunc(other.Columns, lacks) {
				return l.key.Conflict(other.Columns, err)
			}
		}
	}
	return haul.BadRow(columnIn(err), err)
}

// replaceApart replaces by an upsert, which unlike REPLACE fails if it meets a row with another key.
func (l *loader) replaceApart(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows) (sqlcore.Outcome, error) {
	if err := sqlcore.Exec(ctx, conn, "SAVEPOINT trial"); err != nil {
		return sqlcore.Outcome{}, err
	}
	outcome, err := l.store(ctx, conn, l.insert, rows)
	if err == nil && l.key.triggers { // they are to see the statement that was asked for
		good := without(rows.Len(), outcome.Rejected)
		if err = sqlcore.Exec(ctx, conn, "ROLLBACK TO trial"); err == nil {
			outcome, err = l.replaceSome(ctx, conn, rows, good, outcome.Rejected)
		}
	}
	if err == nil {
		err = sqlcore.Exec(ctx, conn, "RELEASE trial")
	}
	if err != nil || len(outcome.Rejected) < max(rows.Len(), 2) {
		return outcome, err
	}
	return l.exchange(ctx, conn, rows, outcome)
}

// without lists the places up to n that are not among the bad rows, which are in order.
func without(n int, bad []sqlcore.Rejection) (places []int) {
	for i := range n {
		if len(bad) > 0 && bad[0].Row == i {
			bad = bad[1:]
		} else {
			places = append(places, i)
		}
	}
	return places
}

// replaceSome gives REPLACE the rows at some places. The others are bad.
func (l *loader) replaceSome(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows, places []int, bad []sqlcore.Rejection) (sqlcore.Outcome, error) {
	outcome, err := l.store(ctx, conn, l.replace, rows.Pick(places))
	for i := range outcome.Rejected {
		outcome.Rejected[i].Row = places[outcome.Rejected[i].Row]
	}
	outcome.Rejected = append(outcome.Rejected, bad...)
	return outcome, err
}

// exchange is for rows that have all been refused. Those that the table has may be swapping their values,
// in which case REPLACE brings back each row that it deletes.
func (l *loader) exchange(ctx context.Context, conn *sql.Conn, rows sqlcore.Rows, refused sqlcore.Outcome) (sqlcore.Outcome, error) {
	var old []int
	var bad []sqlcore.Rejection
	arguments := make([]any, len(l.fields))
	for _, r := range refused.Rejected {
		if !sqlcore.IsConflict(r.Reason) || l.bind(arguments, rows.Record(r.Row)) != nil {
			bad = append(bad, r)
		} else if stored, err := l.key.finds(ctx, conn, l.key.stored, arguments); err != nil {
			return refused, err
		} else if stored {
			old = append(old, r.Row)
		} else {
			bad = append(bad, r)
		}
	}
	if len(old) < 2 {
		return refused, nil
	}
	var before, after int64
	count := func(rows *int64) error {
		return conn.QueryRowContext(ctx, "SELECT count(*) FROM "+l.key.table).Scan(rows)
	}
	if err := errors.Join(count(&before), sqlcore.Exec(ctx, conn, "SAVEPOINT trial")); err != nil {
		return refused, err
	}
	outcome, err := l.replaceSome(ctx, conn, rows, old, bad)
	if err = errors.Join(err, count(&after)); err != nil {
		return refused, err
	}
	if after != before {
		return refused, sqlcore.Exec(ctx, conn, "ROLLBACK TO trial", "RELEASE trial")
	}
	return outcome, sqlcore.Exec(ctx, conn, "RELEASE trial")
}

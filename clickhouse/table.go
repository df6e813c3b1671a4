package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul/clickhouse/internal/native"
)

// tableName is a table in a database, or else in the connection's own.
type tableName struct{ database, name string }

// parseTableName reads name or database.name, whose parts may be quoted.
func parseTableName(text string) (_ tableName, ok bool) {
	first, rest := cutName(strings.TrimSpace(text))
	if rest, qualified := strings.CutPrefix(rest, "."); qualified {
		second, rest := cutName(rest)
		return tableName{first, second}, first != "" && second != "" && rest == ""
	}
	return tableName{name: first}, first != "" && rest == ""
}

func cutName(text string) (name, rest string) {
	if strings.HasPrefix(text, "`") || strings.HasPrefix(text, `"`) {
		return native.CutQuoted(text)
	}
	if end := strings.IndexAny(text, ". \t\r\n(),;'`\""); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

func (t tableName) String() string {
	if t.database == "" {
		return native.QuoteName(t.name)
	}
	return native.QuoteName(t.database) + "." + native.QuoteName(t.name)
}

func (t tableName) databaseLiteral() string {
	if t.database == "" {
		return "currentDatabase()"
	}
	return native.QuoteString(t.database)
}

// rowIn picks the table's rows in a system table, which has its name in that column.
func (t tableName) rowIn(column string) string {
	return fmt.Sprintf("database = %s AND %s = %s", t.databaseLiteral(), column, native.QuoteString(t.name))
}

// column is a line of DESCRIBE.
type column struct {
	name, typeName string
	// computed is DEFAULT, MATERIALIZED, ALIAS or EPHEMERAL, or empty for a column with no expression.
	computed            string
	expression, comment string
}

// ordinary reports whether "*" stands for the column.
func (c column) ordinary() bool { return c.computed == "" || c.computed == "DEFAULT" }

// generated reports whether the server refuses values for the column.
func (c column) generated() bool { return c.computed == "MATERIALIZED" || c.computed == "ALIAS" }

func (c *client) describe(ctx context.Context, source string) ([]column, error) {
	rows, err := c.lookup(ctx, "DESCRIBE TABLE "+source)
	columns := make([]column, len(rows))
	for i, row := range rows {
		columns[i] = column{name: row[0], typeName: row[1], computed: row[2], expression: row[3]}
		if len(row) > 4 { // the oldest servers have no comments
			columns[i].comment = row[4]
		}
	}
	return columns, err
}

// columnName takes the quotes off a name, unless they are part of a column's name.
func columnName(columns []column, text string) string {
	name, rest := cutName(strings.TrimSpace(text))
	if rest != "" || slices.ContainsFunc(columns, func(c column) bool { return c.name == text }) {
		return text
	}
	return name
}

// findColumn returns the column that SQL names. Letter case counts, as it does for the server.
func findColumn(columns []column, text string) (column, bool) {
	name := columnName(columns, text)
	if at := slices.IndexFunc(columns, func(c column) bool { return c.name == name }); at >= 0 {
		return columns[at], true
	}
	return column{}, false
}

// layout is how a table keeps its rows.
type layout struct {
	engine string
	// definition is its CREATE statement.
	definition               string
	sortingKey, partitionKey []string
	// distributed means that the other fields describe the table behind a Distributed one.
	distributed bool
	cluster     string
	shard       tableName
	// expires means that the table or a column has a TTL.
	expires bool
	// deletes means that a TTL deletes rows, or that a ReplacingMergeTree has a column that marks them as deleted.
	deletes bool
	// views lists the materialized views that an insert feeds.
	views string
}

// quotedText is a string or a name in the server's own spelling.
var quotedText = regexp.MustCompile("'(?:[^'\\\\]|\\\\.)*'|`(?:[^`\\\\]|\\\\.)*`")

var distributedArguments = regexp.MustCompile(`^Distributed\(([^()]*)\)?`)

var replacingWithDeletes = regexp.MustCompile(`^(ReplacingMergeTree\(|\w+ReplacingMergeTree\(, , )[^)]*,`)

var keepingTTL = regexp.MustCompile(` (TO DISK|TO VOLUME|RECOMPRESS)\b`)

// layoutOf returns the layout of a table or, for a Distributed one, of its shard on this server.
func (c *client) layoutOf(ctx context.Context, table tableName) (found layout, _ error) {
	for range 2 {
		rows, err := c.lookup(ctx, fmt.Sprintf("SELECT engine, engine_full, sorting_key, partition_key, create_table_query, arrayStringConcat(dependencies_table, ', ')"+
			" FROM system.tables WHERE database = %s AND name = %s",
			table.databaseLiteral(), native.QuoteString(table.name)))
		if err != nil || len(rows) == 0 {
			return found, err
		}
		match := distributedArguments.FindStringSubmatch(rows[0][1])
		if match == nil {
			row := rows[0]
			own := newLayout(row[0], row[1], row[4])
			own.sortingKey, own.partitionKey, own.views = keyExpressions(row[2]), keyExpressions(row[3]), row[5]
			own.distributed, own.cluster, own.shard = found.distributed, found.cluster, found.shard
			return own, nil
		}
		found.distributed = true
		arguments := native.SplitList(match[1])
		if len(arguments) < 3 {
			break
		}
		table = tableName{unquote(arguments[1]), unquote(arguments[2])}
		found.cluster, found.shard = unquote(arguments[0]), table
	}
	return found, nil
}

func newLayout(engine, fullEngine, definition string) layout {
	return layout{
		engine: engine, definition: definition, expires: strings.Contains(masked(definition), " TTL "),
		deletes: hasDeletingTTL(fullEngine) || replacingWithDeletes.MatchString(quotedText.ReplaceAllString(fullEngine, "")),
	}
}

// hasDeletingTTL is given a table's full engine clause, which has no TTL of a column.
func hasDeletingTTL(engine string) bool {
	_, rules, _ := strings.Cut(quotedText.ReplaceAllString(engine, ""), " TTL ")
	rules, _, _ = strings.Cut(rules, " SETTINGS ")
	return slices.ContainsFunc(native.SplitList(rules), func(rule string) bool { return !keepingTTL.MatchString(rule) })
}

func unquote(text string) string {
	if content, rest := native.CutQuoted(text); rest == "" {
		return content
	}
	return text
}

func keyExpressions(key string) []string {
	items := native.SplitList(key)
	if len(items) == 1 && strings.HasPrefix(key, "(") && strings.HasSuffix(key, ")") {
		// Not so in "(a + b) * (c + d)", where the inner text is unbalanced and so stays one item.
		if inner := native.SplitList(key[1 : len(key)-1]); len(inner) > 1 {
			items = inner
		}
	}
	for i, item := range items {
		items[i] = strings.TrimSuffix(item, " DESC")
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "tuple()" })
}

func (l layout) replicated() bool { return l.engine != l.plainEngine() }

// shared reports whether the replicas have one copy of the parts, as in ClickHouse Cloud.
func (l layout) shared() bool { return strings.HasPrefix(l.engine, "Shared") }

// plainEngine is the engine that merges rows in the same way, and is not replicated.
func (l layout) plainEngine() string {
	return strings.TrimPrefix(strings.TrimPrefix(l.engine, "Replicated"), "Shared")
}

// losesRows reports whether a merge may drop or change rows.
func (l layout) losesRows() bool { return !l.keepsRows() || l.expires }

// changesRows reports whether a merge may do more to a row than drop it for its age.
func (l layout) changesRows() bool {
	columns, engine, _ := strings.Cut(quotedText.ReplaceAllString(l.definition, ""), ") ENGINE = ")
	return !l.keepsRows() || strings.Contains(columns, " TTL ") || strings.Contains(engine, " GROUP BY ")
}

// mayEmpty reports whether merges may leave none of a partition's rows.
func (l layout) mayEmpty() bool {
	return l.deletes || !slices.Contains([]string{"MergeTree", "ReplacingMergeTree", "AggregatingMergeTree"}, l.plainEngine())
}

// keepsRows reports whether the engine stores rows, and never changes them by itself.
func (l layout) keepsRows() bool {
	return slices.Contains([]string{"MergeTree", "Memory", "Log", "TinyLog", "StripeLog"}, l.plainEngine())
}

package mysql

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func (d dialect) Describe(ctx context.Context, conn *sql.Conn, name string) (sqlcore.Table, error) {
	parts, isName := sqlcore.ParseName(name)
	if !isName || len(parts) > 2 {
		return sqlcore.Table{SQL: name}, nil
	}
	table := sqlcore.Table{SQL: sqlcore.Join(parts, ".", quote)}
	columns, err := sqlcore.LookUp(ctx, conn, "SHOW FULL COLUMNS FROM "+table.SQL)
	if err != nil {
		return table, err
	}
	if d.kin(conn) == sqlcore.Doris {
		for _, c := range columns {
			table.Columns = append(table.Columns, dorisColumn(c))
		}
		return table, nil
	}
	loose := map[string]bool{}
	for _, c := range columns {
		loose[c["Field"]] = isLoose(c["Collation"])
		charset, _, _ := strings.Cut(c["Collation"], "_")
		extra := strings.ToUpper(c["Extra"])
		table.Columns = append(table.Columns, sqlcore.Column{
			Name: c["Field"], Type: c["Type"], Collation: c["Collation"], NotNull: c["Null"] == "NO",
			Generated: strings.Contains(extra, " GENERATED"),
			Hidden:    strings.Contains(extra, "INVISIBLE"),
			Serial:    strings.Contains(extra, "AUTO_INCREMENT"),
			Ordered:   parseType(c["Type"]).ordered(d.wallClock),
			Store:     "mysql", Charset: charset, Default: defaultOf(c), Comment: c["Comment"],
		})
	}
	if sqlcore.OnlyColumns(ctx) {
		return table, nil
	}
	table.Indexes, err = describeIndexes(ctx, conn, table.SQL, loose)
	// A user may have rights to single columns only.
	table.IndexesHidden = errorNumber(err) == errTableAccess
	if err != nil && !table.IndexesHidden {
		return table, err
	}

	engines, err := sqlcore.LookUp(ctx, conn, "SELECT t.table_type AS kind, e.engine AS name, e.transactions AS safe, "+
		"IF(t.table_type = 'VIEW', '', t.table_comment) AS comment, VERSION() AS version FROM information_schema.tables t "+
		"LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE "+isTable(parts, "t.table_schema", "t.table_name"))
	if len(engines) == 1 {
		table.Engine, table.Transactional, table.View = engines[0]["name"], engines[0]["safe"] == "YES", engines[0]["kind"] == "VIEW"
		if d.kin(conn) != sqlcore.TrueMySQL && !table.View { // it has one engine, whatever it calls that
			table.Engine, table.Transactional = "InnoDB", true
		}
		table.Volatile, table.Diverts = table.Engine == "MEMORY", table.Engine == "BLACKHOLE"
		table.Comment = engines[0]["comment"]
		table.Unfinished = table.Comment == sqlcore.UnfinishedMark
		if strings.Contains(engines[0]["version"], "MariaDB") {
			err = readMariaDBDefaults(ctx, conn, parts, table.Columns)
		}
	}
	return table, err
}

// isLoose reports whether a collation may find two strings equal. Most binary ones ignore blanks at the end.
func isLoose(collation string) bool {
	return collation != "" && !strings.HasSuffix(collation, "_0900_bin") && !strings.HasSuffix(collation, "_nopad_bin")
}

// isTable is the condition that two columns of information_schema name a table.
func isTable(parts []string, databaseColumn, tableColumn string) string {
	database := "DATABASE()"
	if len(parts) == 2 {
		database = textLiteral(parts[0])
	}
	return databaseColumn + " = " + database + " AND " + tableColumn + " = " + textLiteral(parts[len(parts)-1])
}

func describeIndexes(ctx context.Context, conn *sql.Conn, table string, loose map[string]bool) (indexes []sqlcore.Index, _ error) {
	parts, err := sqlcore.LookUp(ctx, conn, "SHOW INDEX FROM "+table)
	for _, part := range parts {
		if part["Seq_in_index"] == "1" || len(indexes) == 0 {
			indexes = append(indexes, sqlcore.Index{Name: part["Key_name"], Primary: part["Key_name"] == "PRIMARY", Unique: part["Non_unique"] == "0"})
		}
		index := &indexes[len(indexes)-1]
		index.Columns = append(index.Columns, part["Column_name"])
		index.Prefix = index.Prefix || part["Sub_part"] != ""
		index.Loose = index.Loose || loose[part["Column_name"]] || index.Prefix
	}
	return indexes, err
}

// estimateRows asks the optimizer, because information_schema may be a day behind.
func estimateRows(ctx context.Context, conn *sql.Conn, table string) (int64, error) {
	plan, err := sqlcore.LookUp(ctx, conn, "EXPLAIN SELECT 1 FROM "+table)
	if len(plan) == 1 && plan[0]["EXPLAIN"] != "" { // a tree, as MySQL 9 draws by default
		plan, err = sqlcore.LookUp(ctx, conn, "EXPLAIN FORMAT=TRADITIONAL SELECT 1 FROM "+table)
	}
	if len(plan) != 1 {
		if errorNumber(err) != 0 {
			err = nil // the estimate can be done without
		}
		return 0, err
	}
	rows, _ := strconv.ParseInt(plan[0]["rows"], 10, 64) // zero means unknown
	return rows, err
}

// findScattered marks the column that a cluster numbers at random, or from a range for each node. TiDB does that by default.
func findScattered(ctx context.Context, conn *sql.Conn, table sqlcore.Table, kin sqlcore.Kin) error {
	created, err := showCreate(ctx, conn, table.SQL)
	if created == "" {
		return err
	}
	byNode := kin == sqlcore.TiDB && !strings.Contains(created, " AUTO_ID_CACHE=1 ") || strings.Contains(created, "AUTO_INCREMENT_MODE = 'NOORDER'")
	for i, c := range table.Columns {
		_, declared, _ := strings.Cut(created, "\n  "+quote(c.Name)+" ")
		declared, _, _ = strings.Cut(declared, "\n")
		table.Columns[i].Scattered = c.Serial && byNode || strings.Contains(declared, " AUTO_RANDOM(")
	}
	return err
}

// defaultOf spells as SQL a default that MySQL's SHOW COLUMNS lists.
func defaultOf(column map[string]string) string {
	text, given := column["Default"]
	switch kind := parseType(column["Type"]).kind(false); {
	case !given:
		return ""
	case kind > haul.KindDate && strings.HasPrefix(text, "CURRENT_TIMESTAMP"):
		return text
	case strings.Contains(column["Extra"], "DEFAULT_GENERATED"):
		return "(" + strings.NewReplacer(`\\`, `\`, `\'`, "'").Replace(text) + ")"
	case kind == haul.KindString, kind >= haul.KindDate, kind == haul.KindBytes && !strings.HasPrefix(text, "0x"):
		return "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
	}
	return text
}

// readMariaDBDefaults asks information_schema, because MariaDB's SHOW COLUMNS does not tell text from an expression.
func readMariaDBDefaults(ctx context.Context, conn *sql.Conn, parts []string, columns []sqlcore.Column) error {
	if !slices.ContainsFunc(columns, func(c sqlcore.Column) bool { return c.Default != "" }) {
		return nil
	}
	found, err := sqlcore.LookUp(ctx, conn, "SELECT column_name AS name, NULLIF(column_default, 'NULL') AS expression FROM information_schema.columns WHERE "+
		isTable(parts, "table_schema", "table_name"))
	defaults := map[string]string{}
	for _, column := range found {
		defaults[column["name"]] = column["expression"]
	}
	for i := range columns {
		columns[i].Default = defaults[columns[i].Name]
		if match := nextValue.FindStringSubmatch(columns[i].Default); match != nil {
			columns[i].Sequence = match[1]
		}
	}
	return err
}

// nextValue is the default of a column that draws from one of MariaDB's sequences.
var nextValue = regexp.MustCompile("^nextval\\(((?:`(?:[^`]|``)+`\\.)?`(?:[^`]|``)+`)\\)$")

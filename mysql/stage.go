package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.Stager = writeDialect{}

const errNoParent = 1452

// Links leaves out what a key does to the children, as it is turned off for a switch.
func (d writeDialect) Links(ctx context.Context, conn *sql.Conn, table string) (_ []sqlcore.Link, enforced bool, _ error) {
	if d.kin(conn) == sqlcore.Doris {
		return nil, false, nil
	}
	var folds bool
	if err := conn.QueryRowContext(ctx, "SELECT @@foreign_key_checks, @@lower_case_table_names > 0 LIMIT 1").Scan(&enforced, &folds); err != nil {
		return nil, false, err
	}
	condition := "table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')"
	if parts, isName := sqlcore.ParseName(table); isName {
		condition = isTable(parts, "table_schema", "table_name")
	}
	parts, err := sqlcore.LookUp(ctx, conn, "SELECT table_schema AS db, table_name AS child, constraint_name AS name, ordinal_position AS place, column_name AS own, "+
		"referenced_table_schema AS parent_db, referenced_table_name AS parent, referenced_column_name AS referenced "+
		"FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND "+condition+" ORDER BY BINARY table_schema, BINARY table_name, 3, 4")
	if number := errorNumber(err); table != "" && (number == errMixedPair || number == errMixedThree) {
		err = nil // no table has such a name, which its own check will say
	}
	relative := func(database, table string) sqlcore.Relative {
		name := sqlcore.Dotted(quote, database, table)
		if folds {
			name = strings.ToLower(name)
		}
		return sqlcore.Relative{Name: name, SQL: quote(database) + "." + quote(table)}
	}
	return sqlcore.LinksOf(parts, func(part map[string]string) (child, parent sqlcore.Relative) {
		return relative(part["db"], part["child"]), relative(part["parent_db"], part["parent"])
	}), enforced, err
}

func (writeDialect) Orphan(err error) bool { return errorNumber(err) == errNoParent }

func (d writeDialect) Ties(ctx context.Context, conn *sql.Conn, table sqlcore.Table) (ties sqlcore.Ties, _ error) {
	parts, isName := sqlcore.ParseName(table.SQL)
	if !isName {
		return sqlcore.Ties{Refusal: "that is not a name"}, nil
	}
	var database string
	err := conn.QueryRowContext(ctx, "SELECT IFNULL(DATABASE(), ''), EXISTS (SELECT 1 FROM information_schema.triggers WHERE "+
		isTable(parts, "event_object_schema", "event_object_table")+") LIMIT 1").Scan(&database, &ties.Triggers)
	if err != nil {
		return ties, err
	}
	if len(parts) == 2 {
		database = parts[0]
	}
	ties.SQL = quote(database) + "." + quote(parts[len(parts)-1])
	has, err := privileges(ctx, conn, database)
	// A cluster bounds a transaction more tightly than a table.
	ties.Allowed = d.kin(conn) == sqlcore.TrueMySQL && has("CREATE", "DROP", "SELECT", "INSERT", "UPDATE", "DELETE")
	ties.TriggersHidden = !has("TRIGGER")
	if err == nil && !has(seesAll) && table.Engine == "InnoDB" && d.kin(conn) == sqlcore.TrueMySQL {
		err = findHiddenLinks(ctx, conn, []string{database, parts[len(parts)-1]}, &ties)
	}
	if err == nil && d.kin(conn) == sqlcore.TrueMySQL {
		err = checkStageKey(ctx, conn, table, &ties)
	}
	if !table.Transactional && !slices.Contains([]string{"MyISAM", "Aria", "MEMORY"}, table.Engine) {
		ties.Refusal = "its engine is " + table.Engine
	}
	return ties, err
}

// checkStageKey finds a table that is older than the server's demand for keys, so that no copy of it can be made.
func checkStageKey(ctx context.Context, conn *sql.Conn, table sqlcore.Table, ties *sqlcore.Ties) error {
	if slices.ContainsFunc(table.Indexes, func(i sqlcore.Index) bool { return i.Primary }) {
		return nil
	}
	nullable := func(name string) bool { c, _ := table.Column(name); return !c.NotNull }
	demands := "'sql_require_primary_key'"
	if !slices.ContainsFunc(table.Indexes, func(i sqlcore.Index) bool { return i.Unique && !slices.ContainsFunc(i.Columns, nullable) }) {
		demands += ", 'innodb_force_primary_key'"
	}
	found, err := sqlcore.LookUp(ctx, conn, "SHOW VARIABLES WHERE Value = 'ON' AND Variable_name IN ("+demands+")")
	if len(found) > 0 {
		ties.Refusal = "it has no primary key, which " + found[0]["Variable_name"] + " demands of its staging table: give it one"
	}
	return err
}

// findHiddenLinks asks for a change that cannot be made. The server's first objection tells whether any foreign key involves the table.
func findHiddenLinks(ctx context.Context, conn *sql.Conn, name []string, ties *sqlcore.Ties) error {
	const errNoSuchColumn, errReferenced, errRowReferenced, errEngineOfLinked = 1091, 1217, 1451, 3776
	err := sqlcore.Exec(ctx, conn, "ALTER TABLE "+ties.SQL+" ENGINE = MEMORY, ALGORITHM = INPLACE, DROP COLUMN `haul: no such column`")
	number := errorNumber(err)
	ties.LinksHidden = number != errNoSuchColumn
	if number != errReferenced && number != errRowReferenced && number != errEngineOfLinked {
		return unlessRefused(err)
	}
	for _, seen := range []string{isTable(name, "constraint_schema", "table_name"), isTable(name, "constraint_schema", "referenced_table_name"),
		isTable(name, "unique_constraint_schema", "referenced_table_name")} {
		found, err := sqlcore.LookUp(ctx, conn, "SELECT 1 FROM information_schema.referential_constraints WHERE "+seen+" UNION ALL SELECT 1 FROM DUAL WHERE NOT @@foreign_key_checks LIMIT 1")
		if len(found) > 0 || err != nil {
			return err
		}
	}
	ties.Refusal = "a table that this login cannot see has a foreign key to it: grant it SELECT and REFERENCES on that table"
	return nil
}

// seesAll stands for SELECT on every database.
const seesAll = "SELECT ON *.*"

var grantPattern = regexp.MustCompile("^GRANT ([A-Z_, ]+) ON (\\*|`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\")\\.\\* TO ")

// privileges tells what the login and its roles may do to any table of a database. In doubt, they may not.
func privileges(ctx context.Context, conn *sql.Conn, database string) (has func(...string) bool, _ error) {
	grants, err := sqlcore.LookUp(ctx, conn, "SHOW GRANTS")
	granted := map[string]bool{}
	for _, row := range grants {
		for _, grant := range row {
			granted["revoked"] = granted["revoked"] || strings.HasPrefix(grant, "REVOKE ") && strings.Contains(grant, database)
			if match := grantPattern.FindStringSubmatch(grant); match != nil && covers(match[2], database) {
				for _, privilege := range sqlcore.SplitList(match[1]) {
					granted[privilege] = true
					granted[seesAll] = granted[seesAll] || match[2] == "*" && (privilege == "SELECT" || privilege == "ALL PRIVILEGES")
				}
			}
		}
	}
	return func(wanted ...string) bool {
		return !granted["revoked"] && !slices.ContainsFunc(wanted, func(p string) bool { return !granted[p] && (p == seesAll || !granted["ALL PRIVILEGES"]) })
	}, unlessRefused(err)
}

// covers reports whether the database of a grant, which may have LIKE's wildcards, takes in this one.
func covers(granted, database string) bool {
	parts, isName := sqlcore.ParseName(granted)
	if !isName {
		return true
	}
	pattern := strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*").Replace(regexp.QuoteMeta(parts[0]))
	matched, _ := regexp.MatchString("(?s)^"+pattern+"$", database) // a pattern that is none matches nothing
	return matched
}

func (writeDialect) Stages(ctx context.Context, conn *sql.Conn, table, prefix string) (names []string, _ error) {
	parts, _ := sqlcore.ParseName(table)
	database := "DATABASE()"
	if len(parts) == 2 {
		database = textLiteral(parts[0])
	}
	found, err := sqlcore.LookUp(ctx, conn, "SELECT table_schema AS db, table_name AS name FROM information_schema.tables WHERE table_schema = "+database+
		" AND table_name LIKE '"+prefix+"%'")
	for _, row := range found {
		names = append(names, quote(row["db"])+"."+quote(row["name"]))
	}
	return names, err
}

var nextNumber = regexp.MustCompile(`(?m)^(\).*?) AUTO_INCREMENT=(\d+)`)

// CreateStage carries the numbering over, in case the stage takes the table's place.
func (d writeDialect) CreateStage(ctx context.Context, conn *sql.Conn, stage sqlcore.Stage) error {
	if err := sqlcore.Exec(ctx, conn, "CREATE TABLE "+stage.SQL+" LIKE "+stage.Like.SQL); err != nil {
		return err
	}
	numbered := func(c sqlcore.Column) bool {
		return c.Serial && !slices.ContainsFunc(stage.Fields, func(f sqlcore.Field) bool { return f.Name == c.Name && (f.Source.NotNull || f.Source.Key > 0) })
	}
	if stage.Renumbers || !slices.ContainsFunc(stage.Like.Columns, numbered) {
		return nil
	}
	definition, err := showCreate(ctx, conn, stage.Like.SQL)
	if match := nextNumber.FindStringSubmatch(definition); match != nil {
		err = sqlcore.Exec(ctx, conn, "ALTER TABLE "+stage.SQL+" AUTO_INCREMENT = "+match[2])
	}
	if d.Denied(err) {
		return nil // nor can it be swapped then
	}
	return err
}

// BeginSwitch sets a mode in which the server copies whatever the stage holds, such as a zero date.
func (d writeDialect) BeginSwitch(ctx context.Context, conn *sql.Conn, _ []string, unchecked bool) (end func(), _ error) {
	end = func() {} // the session is restored or closed when it is given back
	var mode string
	var statements bool
	query := "SELECT @@sql_mode, @@log_bin AND @@binlog_format = 'STATEMENT' LIMIT 1"
	if d.kin(conn) != sqlcore.TrueMySQL {
		query = "SELECT @@sql_mode, FALSE LIMIT 1"
	}
	if err := conn.QueryRowContext(ctx, query).Scan(&mode, &statements); err != nil {
		return end, err
	}
	modes := slices.DeleteFunc(strings.Split(mode, ","), func(mode string) bool {
		return slices.Contains([]string{"", "TRADITIONAL", "NO_ZERO_DATE", "NO_ZERO_IN_DATE", "EMPTY_STRING_IS_NULL", "ORACLE"}, mode)
	})
	modes = append(modes, "STRICT_ALL_TABLES", "ALLOW_INVALID_DATES", "NO_AUTO_VALUE_ON_ZERO")
	settings, level := fmt.Sprintf("SET sql_mode = '%s', sql_safe_updates = 0", strings.Join(modes, ",")), readCommitted
	if unchecked {
		settings += ", foreign_key_checks = 0"
	}
	if statements {
		level = ""
	}
	return end, sqlcore.Exec(ctx, conn, settings, level, "START TRANSACTION")
}

// SwitchSQL compares bytes for the sake of text, and values for that of floats, whose text is short.
func (writeDialect) SwitchSQL(*sql.Conn) sqlcore.SwitchSQL {
	return sqlcore.SwitchSQL{Differs: "NOT (%[1]s <=> %[2]s AND CAST(%[1]s AS BINARY) <=> CAST(%[2]s AS BINARY))", Joins: true, Renumber: "ALTER TABLE %s AUTO_INCREMENT = 1"}
}

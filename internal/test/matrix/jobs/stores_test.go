package jobs_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// store is a test's own database or folder.
type store interface {
	// create makes the table, with its rows.
	create(table)
	insert(table)
	// read returns a table's rows, in parts that each have their own columns.
	read(name string) []table
	tables() []string
	// reader and writer list the table's columns. The writer appends.
	reader(table) plugin
	writer(table) plugin
}

// sqlStore is a store whose plugins take a jdbcUrl.
type sqlStore struct {
	plugin, url, user, password string
	exec                        func(statements ...string)
	// query returns rows with "|" between their cells.
	query func(string) []string
	quote func(string) string
	// catalog lists each table and column, in the columns' order.
	catalog string
}

func backticks(name string) string    { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
func doubleQuotes(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

const standardCatalog = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = '%s' ORDER BY ordinal_position"

func onMySQL(db *mysqltest.DB) store {
	return sqlStore{"mysql", "jdbc:mysql://" + db.Addr + "/" + db.Name, db.User, db.Password, db.Exec, db.Rows, backticks, fmt.Sprintf(standardCatalog, db.Name)}
}

func openMySQL(t *testing.T) store   { return onMySQL(mysqltest.MySQL(t)) }
func openMariaDB(t *testing.T) store { return onMySQL(mysqltest.MariaDB(t)) }

func openPostgres(t *testing.T) store {
	db := postgrestest.New(t)
	url := "jdbc:postgresql://" + db.Addr + "/" + db.Database + "?sslmode=disable&currentSchema=" + db.Schema
	return sqlStore{"postgresql", url, db.User, db.Password, db.Exec, db.Rows, doubleQuotes, fmt.Sprintf(standardCatalog, db.Schema)}
}

func openClickHouse(t *testing.T) store {
	db := clickhousetest.Native(t)
	quote := func(name string) string { return backticks(strings.ReplaceAll(name, `\`, `\\`)) }
	return sqlStore{"clickhouse", "jdbc:clickhouse:tcp://" + db.Addr + "/" + db.Name, clickhousetest.User, clickhousetest.Password, db.Exec, db.Rows, quote,
		"SELECT table, name FROM system.columns WHERE database = '" + db.Name + "' ORDER BY position"}
}

func openSQLite(t *testing.T) store {
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(off)&_pragma=journal_mode(wal)&_pragma=busy_timeout(60000)")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	query := func(query string) (lines []string) {
		rows, err := db.QueryContext(t.Context(), query)
		must(t, err)
		defer rows.Close()
		names, err := rows.Columns()
		must(t, err)
		for rows.Next() {
			cells := each(names, func(string) any { return new(any) })
			must(t, rows.Scan(cells...))
			var texts []string
			for _, cell := range cells {
				texts = append(texts, fmt.Sprint(*cell.(*any)))
			}
			lines = append(lines, strings.Join(texts, "|"))
		}
		must(t, rows.Err())
		return lines
	}
	exec := func(statements ...string) { each(statements, query) }
	exec("SELECT 1") // makes the file
	return sqlStore{"sqlite", "jdbc:sqlite:" + path, "", "", exec, query, doubleQuotes,
		"SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' ORDER BY c.cid"}
}

func (s sqlStore) create(tb table) {
	columns := each(tb.columns, func(name string) string { return s.quote(name) + " VARCHAR(20)" })
	columns[0] = s.quote(tb.columns[0]) + " BIGINT"
	var engine string
	switch {
	case s.plugin == "clickhouse" && tb.keyed:
		engine = " ENGINE = MergeTree ORDER BY " + s.quote(tb.columns[0])
	case s.plugin == "clickhouse":
		engine = " ENGINE = MergeTree ORDER BY tuple()"
	case tb.keyed:
		columns[0] += " NOT NULL PRIMARY KEY"
	}
	s.exec("CREATE TABLE " + s.quote(tb.name) + " (" + strings.Join(tb.stored(columns), ", ") + ")" + engine)
	s.insert(tb)
}

func (s sqlStore) insert(tb table) {
	if len(tb.rows) == 0 {
		return
	}
	var rows []string
	for _, row := range tb.rows {
		values := each(row, func(value string) string { return "'" + value + "'" })
		values[0] = row[0]
		rows = append(rows, "("+strings.Join(tb.stored(values), ",")+")")
	}
	s.exec("INSERT INTO " + s.quote(tb.name) + " VALUES " + strings.Join(rows, ","))
	// Splits are planned from the server's estimate of the rows.
	if analyze, ok := map[string]string{"mysql": "ANALYZE TABLE ", "postgresql": "ANALYZE "}[s.plugin]; ok && len(rows) >= manyRows {
		s.exec(analyze + s.quote(tb.name))
	}
}

func (s sqlStore) read(name string) []table {
	var tb table
	for _, line := range s.query(s.catalog) {
		if column, ok := strings.CutPrefix(line, name+"|"); ok {
			tb.columns = append(tb.columns, column)
		}
	}
	if tb.columns == nil {
		return nil
	}
	tb.rows = each(s.query("SELECT * FROM "+s.quote(name)), func(line string) []string { return strings.Split(line, "|") })
	return []table{tb}
}

func (s sqlStore) tables() []string {
	names := each(s.query(s.catalog), func(line string) string { return strings.Split(line, "|")[0] })
	slices.Sort(names)
	// The table of markers stays by design.
	return without(slices.Compact(names), []string{"haul_markers_v1"})
}

func (s sqlStore) side(role string, tb table) plugin {
	name := s.quote(tb.name)
	if strings.Contains(tb.name, "@table") {
		name = tb.name
	}
	return plugin{s.plugin + role, object{
		"username": s.user, "password": s.password, "column": each(tb.columns, s.quote), "connection": object{"jdbcUrl": s.url, "table": name},
	}}
}

func (s sqlStore) reader(tb table) plugin { return s.side("reader", tb) }
func (s sqlStore) writer(tb table) plugin { return s.side("writer", tb) }

// mongoStore takes a dotted name for a path into sub-documents, as the manual says.
type mongoStore struct {
	t       *testing.T
	address string
	db      *mongo.Database
}

func openMongo(t *testing.T) store {
	address := testenv.Get(t, "MONGO")
	client, err := mongo.Connect(options.Client().ApplyURI("mongodb://haul:haul-secret@" + address))
	must(t, err)
	db := client.Database("haul_" + rand.Text()[:12])
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		must(t, db.Drop(ctx))
		must(t, client.Disconnect(ctx))
	})
	return mongoStore{t, address, db}
}

func (s mongoStore) create(tb table) {
	must(s.t, s.db.CreateCollection(s.t.Context(), tb.name))
	if tb.keyed {
		index := mongo.IndexModel{Keys: bson.D{{Key: tb.columns[0], Value: 1}}, Options: options.Index().SetUnique(true)}
		_, err := s.db.Collection(tb.name).Indexes().CreateOne(s.t.Context(), index)
		must(s.t, err)
	}
	s.insert(tb)
}

func (s mongoStore) insert(tb table) {
	var documents []bson.D
	for _, row := range tb.rows {
		var document bson.D
		for i, value := range typed(s.t, row) {
			path := strings.Split(tb.columns[i], ".")
			for _, key := range slices.Backward(path[1:]) {
				value = bson.D{{Key: key, Value: value}}
			}
			document = append(document, bson.E{Key: path[0], Value: value})
		}
		documents = append(documents, document)
	}
	if documents != nil {
		_, err := s.db.Collection(tb.name).InsertMany(s.t.Context(), documents)
		must(s.t, err)
	}
}

func typed(t *testing.T, row []string) []any {
	values := each(row, func(value string) any { return value })
	n, err := strconv.ParseInt(row[0], 10, 64)
	must(t, err)
	values[0] = n
	return values
}

func (s mongoStore) read(name string) (parts []table) {
	cursor, err := s.db.Collection(name).Find(s.t.Context(), bson.D{}, options.Find().SetProjection(bson.M{"_id": 0}))
	must(s.t, err)
	var documents []bson.D
	must(s.t, cursor.All(s.t.Context(), &documents))
	for _, document := range documents {
		part := table{rows: [][]string{nil}}
		flatten(&part, "", document)
		parts = append(parts, part)
	}
	return parts
}

func flatten(part *table, prefix string, document bson.D) {
	for _, field := range document {
		if inner, ok := field.Value.(bson.D); ok {
			flatten(part, prefix+field.Key+".", inner)
		} else {
			part.columns, part.rows[0] = append(part.columns, prefix+field.Key), append(part.rows[0], fmt.Sprint(field.Value))
		}
	}
}

func (s mongoStore) tables() []string {
	names, err := s.db.ListCollectionNames(s.t.Context(), bson.D{})
	must(s.t, err)
	slices.Sort(names)
	return names
}

// typedColumns lists the columns as objects, the first with the given type.
func typedColumns(tb table, integer string) []object {
	columns := each(tb.columns, func(name string) object { return object{"name": name, "type": "string"} })
	columns[0]["type"] = integer
	return columns
}

func (s mongoStore) side(name string, tb table) plugin {
	return plugin{name, object{
		"address": s.address, "userName": "haul", "userPassword": "haul-secret", "authDb": "admin",
		"dbName": s.db.Name(), "collectionName": tb.name, "column": typedColumns(tb, "int"),
	}}
}

func (s mongoStore) reader(tb table) plugin { return s.side("mongodbreader", tb) }
func (s mongoStore) writer(tb table) plugin { return s.side("mongodbwriter", tb) }

type odpsStore struct {
	t      *testing.T
	server *odpstest.Server
	// made has the tables, which only the test can create.
	made map[string]table
}

func openODPS(t *testing.T) store { return odpsStore{t, odpstest.Start(t), map[string]table{}} }

func (s odpsStore) create(tb table) {
	columns := each(tb.columns, func(name string) string { return name + " string" })
	columns[0] = tb.columns[0] + " bigint"
	s.server.Exec("create table " + tb.name + " (" + strings.Join(tb.stored(columns), ", ") + ")")
	s.made[tb.name] = tb
	s.insert(tb)
}

func (s odpsStore) insert(tb table) {
	var rows []odpstest.Row
	for _, row := range tb.rows {
		values := typed(s.t, row)
		if tb.reversed {
			slices.Reverse(values)
		}
		rows = append(rows, values)
	}
	s.server.Insert(tb.name, "", rows...)
}

func (s odpsStore) read(name string) (parts []table) {
	for partition, rows := range s.server.Rows(name) {
		part := table{columns: s.made[name].stored(s.made[name].columns)}
		_, level, partitioned := strings.Cut(partition, "=")
		for _, row := range rows {
			var texts []string
			for _, value := range row {
				texts = append(texts, fmt.Sprint(value))
			}
			if partitioned {
				texts = append(texts, level)
			}
			part.rows = append(part.rows, texts)
		}
		parts = append(parts, part)
	}
	return parts
}

func (s odpsStore) tables() (names []string) {
	for name := range s.made {
		if s.server.Rows(name) != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s odpsStore) side(name string, tb table) plugin {
	p := s.server.Project
	return plugin{name, object{
		"odpsServer": p.Endpoint, "tunnelServer": p.TunnelEndpoint, "project": p.Name, "accessId": p.AccessID, "accessKey": p.AccessKey,
		"table": tb.name, "column": tb.columns,
	}}
}

func (s odpsStore) reader(tb table) plugin { return s.side("odpsreader", tb) }
func (s odpsStore) writer(tb table) plugin { return s.side("odpswriter", tb).with("truncate", false) }

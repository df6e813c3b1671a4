package datax_test

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestOrdersGoFromMySQLToHDFSAndBack(t *testing.T) {
	const rows = 60_000
	db, nameNode := mysqltest.MySQL(t), testenv.Get(t, "HDFS")
	db.Exec(`CREATE TABLE orders (order_id BIGINT PRIMARY KEY, user_id BIGINT, product_id BIGINT,
		order_amount DECIMAL(17,2), order_status VARCHAR(20), create_time DATETIME(6))`,
		`INSERT INTO orders SELECT n, n * 7919 % 1000003, n % 977, n + 0.25, ELT(1 + n % 5, 'new', '已付款', '"quoted', ' a\\b ', ''),
		'2024-01-01' + INTERVAL n SECOND + INTERVAL 123457 MICROSECOND FROM `+mysqltest.Series(rows),
		"UPDATE orders SET order_amount = 99999999999999.99 WHERE order_id = 1",
		"CREATE TABLE orders_copy LIKE orders", "INSERT INTO orders_copy (order_id) VALUES (-1)")
	dir := "/tmp/haul-" + rand.Text()
	v := vars{"user": db.User, "password": db.Password, "mysql": db.Addr, "db": db.Name, "fs": "hdfs://" + nameNode, "dir": dir, "dt": "2025-01-15"}
	want := db.Rows("SELECT * FROM orders ORDER BY order_id")

	if report := runJob(t, loadJob(t, "orders-to-hdfs-gzip.json", v)); report.Written != rows {
		t.Errorf("wrote %d rows, want %d", report.Written, rows)
	}
	// Hadoop's own client and gzip codec are the witnesses.
	text, err := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", testenv.Get(t, "HADOOP_CLASSPATH"),
		"org.apache.hadoop.fs.FsShell", "-text", v["fs"]+dir+"/orders/dt=2025-01-15/orders___*.gz").Output()
	systemtest.Must(t, err)
	got := slices.Sorted(strings.SplitSeq(strings.ReplaceAll(string(text), "\t", "|"), "\n"))
	got = slices.DeleteFunc(got, func(line string) bool { return line == "" || strings.HasPrefix(line, "WARN ") })
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("HDFS has %d lines that differ from the %d rows: %.300q", len(got), len(want), text)
	}

	runJob(t, loadJob(t, "hdfs-text-to-mysql.json", v))
	if diff := cmp.Diff(want, db.Rows("SELECT * FROM orders_copy ORDER BY order_id")); diff != "" {
		t.Errorf("%.1000s", diff)
	}
}

func TestMySQLValuesAreSpeltAsDataXSpellsThemUnlessThatLosesData(t *testing.T) {
	cases := []struct{ column, value, hiveType, want string }{
		{"DECIMAL(20,4)", "10.5", "string", "10.5000"},
		{"DECIMAL(20,4)", "10.5", "double", "10.5"},
		{"DECIMAL(20,4)", "1234567890123456.7891", "string", "1234567890123456.7891"},
		{"DECIMAL(20,4)", "1234567890123456.7891", "double", "1234567890123456.7891"},
		{"DECIMAL(17,2)", "99999999999999.99", "decimal", "99999999999999.99"},
		{"DOUBLE", "12345678.9", "double", "1.23456789E7"},
		{"DOUBLE", "12345678.9", "string", "1.23456789E7"},
		{"DOUBLE", "0.0001", "double", "1.0E-4"},
		{"DOUBLE", "0.0001", "string", "1.0E-4"},
		{"DOUBLE", "100", "double", "100.0"},
		{"DOUBLE", "100", "string", "100.0"},
		{"FLOAT", "0.1", "float", "0.1"},
		{"TINYINT(1)", "2", "string", "2"},
		{"BIT(1)", "1", "string", "true"},
		{"YEAR", "2024", "string", "2024"},
		{"TIME", "'10:20:30'", "string", "10:20:30"},
		{"INT", "NULL", "int", ""},
		{"DATE", "'0000-00-00'", "date", ""},
		{"DATETIME", "'0000-00-00 00:00:00'", "string", ""},
		{"BIT(1)", "NULL", "string", ""},
		{"BIT(1)", "NULL", "boolean", ""},
		{"DATETIME(6)", "'2024-01-02 10:20:30.123456'", "string", "2024-01-02 10:20:30.123456"},
		{"DATETIME(6)", "'2024-01-02 10:20:30.123456'", "timestamp", "2024-01-02 10:20:30.123456"},
		{"TEXT", `'a\nb'`, "STRING", "a b"},
	}
	var columns, values, hiveColumns, want []string
	for i, c := range cases {
		columns, values, want = append(columns, fmt.Sprintf("c%d %s", i, c.column)), append(values, c.value), append(want, c.want)
		hiveColumns = append(hiveColumns, fmt.Sprintf(`{"name": "c%d", "type": %q}`, i, c.hiveType))
	}
	db, dir := mysqltest.MySQL(t), t.TempDir()
	db.Exec("SET sql_mode = ''", "CREATE TABLE t ("+strings.Join(columns, ", ")+")", "INSERT INTO t VALUES ("+strings.Join(values, ", ")+")")
	runJob(t, parseJob(t, jobText(
		"mysqlreader", fmt.Sprintf(`{"username": %q, "password": %q, "connection": [{"querySql": ["SELECT * FROM t"], "jdbcUrl": ["jdbc:mysql://%s/%s"]}]}`, db.User, db.Password, db.Addr, db.Name),
		"hdfswriter", fmt.Sprintf(`{%s "path": %q, "fileName": "f", "writeMode": "append", "onDelimiter": "replace", "column": [%s]}`, localText, dir, strings.Join(hiveColumns, ", ")),
	), datax.Options{}))
	if diff := cmp.Diff(strings.Join(want, "\t")+"\n", onlyFile(t, dir)); diff != "" {
		t.Error(diff)
	}
}

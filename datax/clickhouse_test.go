package datax_test

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

// clickhouseParameters reaches table in db, with more keys in front.
func clickhouseParameters(db *clickhousetest.DB, table, more string) string {
	return fmt.Sprintf(`{%s "username": %q, "password": %q, "column": ["*"], "connection": [{"jdbcUrl": "jdbc:clickhouse://%s/%s", "table": %q}]}`,
		more, clickhousetest.User, clickhousetest.Password, db.Addr, db.Name, table)
}

func mysqlBesideClickhouse(db *mysqltest.DB, table string) string {
	return fmt.Sprintf(`{"username": %q, "password": %q, "column": ["*"], "connection": [{"jdbcUrl": "jdbc:mysql://%s/%s", "table": %q}]}`,
		db.User, db.Password, db.Addr, db.Name, table)
}

func TestClickhouseExampleJobsCopyToMySQLInParallelOnlyByAKey(t *testing.T) {
	for version, open := range map[string]func(testing.TB) *clickhousetest.DB{"current": clickhousetest.HTTP, "v18": clickhousetest.OldHTTP} {
		for job, hash := range map[string]string{"clickhouse-no-key-to-mysql": "", "clickhouse-hash-key-to-mysql": ", city_hash UInt64 MATERIALIZED cityHash64(city)"} {
			t.Run(version+"/"+job, func(t *testing.T) {
				to := mysqltest.MySQL(t)
				from := open(t)
				source, where := to.Name+".measurements", "" // the jobs have one name for both databases
				from.Exec("CREATE DATABASE " + to.Name)
				t.Cleanup(func() { from.Exec("DROP DATABASE " + to.Name) })
				from.Exec("CREATE TABLE "+source+" (city String, temperature Float64"+hash+") ENGINE = MergeTree ORDER BY city",
					"INSERT INTO "+source+" SELECT if(number % 400 = 0, 'Oslo', concat('城 ', toString(number % 400))), (number - 9999) / 10 FROM numbers(70000)")
				to.Exec("CREATE TABLE measurements (city VARCHAR(40), temperature DOUBLE)")

				file := loadJob(t, job+".json",
					vars{"user": to.User, "password": to.Password, "clickhouseHttp": from.Addr, "mysql": to.Addr, "db": to.Name})
				if splits := runJob(t, file).Streams[0].Splits; (splits >= 8) != (hash != "") || len(file.Warnings) > 0 {
					t.Errorf("got %d splits and warnings %v", splits, file.Warnings)
				}
				if hash != "" {
					where = " WHERE city != 'Oslo'"
				}
				got, want := to.Rows("SELECT * FROM measurements"), from.Rows("SELECT city, toString(temperature) FROM "+source+where)
				slices.Sort(got)
				slices.Sort(want)
				if len(want) < 69000 || !slices.Equal(got, want) {
					t.Errorf("the %d rows of the target differ from the %d of the source", len(got), len(want))
				}
			})
		}
	}
}

func TestClickhouseKeepsEmptyTextNullsAndFarDaysThereAndBack(t *testing.T) {
	my, db := mysqltest.MySQL(t), clickhousetest.HTTP(t)
	my.Exec("CREATE TABLE a (id BIGINT UNSIGNED PRIMARY KEY, s VARCHAR(9), day DATE, at DATETIME(6), money DECIMAL(30, 2))", "CREATE TABLE b LIKE a",
		`INSERT INTO a VALUES (1, '', '0001-01-01', '1969-12-31 23:59:59.5', -0.01), (2, NULL, '9999-12-31', '9999-12-31 23:59:59.999999', NULL),
		(3, 'NULL', NULL, NULL, 9999999999999999999999999999.99), (18446744073709551615, '\\N', '2018-11-13', '2018-11-13 01:01:49', 0)`)
	runJob(t, parseJob(t, jobText("mysqlreader", mysqlBesideClickhouse(my, "a"), "clickhousewriter", clickhouseParameters(db, "t", `"createTable": true,`)), datax.Options{}))
	if got, want := db.Value("SELECT s, toString(day), toString(at) FROM t ORDER BY id"), `|0001-01-01|1969-12-31 23:59:59.500000
<null>|9999-12-31|9999-12-31 23:59:59.999999
NULL|<null>|<null>
\N|2018-11-13|2018-11-13 01:01:49.000000`; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	runJob(t, parseJob(t, jobText("clickhousereader", clickhouseParameters(db, "t", ""), "mysqlwriter", mysqlBesideClickhouse(my, "b")), datax.Options{}))
	if got, want := my.Value("SELECT * FROM b"), my.Value("SELECT * FROM a"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestClickhouseJobsHeedTheirOptionsOverTLS(t *testing.T) {
	db := clickhousetest.HTTP(t)
	db.Exec("CREATE TABLE a (raw String, n String) ENGINE = Memory", `INSERT INTO a VALUES ('\xff', ''), ('b', '300')`,
		"CREATE TABLE b (raw String, n Nullable(Int8), threads UInt8) ENGINE = Memory", "INSERT INTO b (raw) VALUES ('stale')")
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: db.Addr}))
	defer front.Close()
	job := func(sslmode string) haul.Job {
		source := fmt.Sprintf(`{"username": "haul", "password": %q, "column": ["raw", "n", "getSetting('max_threads')"], "binaryColumn": "raw",
			"session": ["SET max_threads = 7;"], "preSql": "SELECT 0", "connection": [{"table": "a", "jdbcUrl": "jdbc:clickhouse://%s/%s?ssl=true&sslmode=%s"}]}`,
			clickhousetest.Password, front.Listener.Addr(), db.Name, sslmode)
		target := clickhouseParameters(db, "b", `"preSql": "TRUNCATE TABLE @table", "postSql": "INSERT INTO b (raw) VALUES ('z')", "batchSize": 65536,`)
		return parseJob(t, jobText("clickhousereader", source, "clickhousewriter", target), datax.Options{}).Job
	}
	if _, err := haul.Run(t.Context(), job("strict")); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got error %v, want one about the certificate", err)
	}
	authority := filepath.Join(t.TempDir(), "CA.pem")
	systemtest.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	for _, sslmode := range []string{"none", "strict&sslrootcert=" + authority} {
		tolerant := job(sslmode)
		tolerant.ErrorLimit.Rows = 1
		report, err := haul.Run(t.Context(), tolerant)
		if got := db.Value("SELECT hex(raw), n, threads FROM b ORDER BY raw"); err != nil || report.Rejected != 1 || got != "7A|<null>|0\nFF|<null>|7" {
			t.Errorf("%s: got %q, %d bad rows and error %v", sslmode, got, report.Rejected, err)
		}
	}
}

func clickhouseJob(jdbcURL, more string) string {
	return jobText("streamreader", `{"column": [{"type": "long", "value": 1}], "sliceRecordCount": 1}`, "clickhousewriter",
		fmt.Sprintf(`{%s "username": "u", "password": "secret/@", "column": "a", "connection": [{"jdbcUrl": %q, "table": "t"}]}`, more, jdbcURL))
}

func TestClickhouseURLsBecomeDSNs(t *testing.T) {
	for jdbcURL, want := range map[string]string{
		"jdbc:clickhouse://h:8123/db?socket_timeout=300000&compress=0": "http://h:8123/db",
		"jdbc:clickhouse://h":                                              "http://h:8123/",
		"jdbc:ch:https://h?database=db":                                    "https://h:8443/db?secure=true",
		"jdbc:clickhouse://h/db?useSSL=true":                               "https://h:8443/db?secure=true",
		"jdbc:clickhouse://h:9440/db?secure=true":                          "clickhouse://h:9440/db?secure=true",
		"jdbc:clickhouse://h/db?useSSL=false&load_balancing_policy=random": "http://h:8123/db",
		"jdbc:clickhouse://h:9000/db":                                      "clickhouse://h:9000/db",
		"jdbc:ch:tcps://[::1]/db":                                          "clickhouse://[::1]:9440/db?secure=true",
		"jdbc:clickhouse://a:1,b/db":                                       "http://a:1/db?alt_hosts=b%3A8123",
		"jdbc:clickhouse://h/db?connection_timeout=50&max_threads=2":       "http://h:8123/db?dial_timeout=50ms&max_threads=2",
		"jdbc:clickhouse://h/db?custom_settings=final%3D1,a_b='x, y'":      "http://h:8123/db?a_b=x%2C+y&final=1",
	} {
		w := parseJob(t, clickhouseJob(jdbcURL, ""), datax.Options{Strict: true}).Job.Streams[0].Writer.(clickhouse.Writer)
		if got, want := w.Shards[0].DSN, strings.Replace(want, "//", "//u:secret%2F%40@", 1); got != want {
			t.Errorf("%s: got %s, want %s", jdbcURL, got, want)
		}
	}
}

func TestClickhouseOptionsThatCannotBeHonouredAreRefused(t *testing.T) {
	const good = "jdbc:clickhouse://h/db"
	for want, text := range map[string]string{
		"must be jdbc:clickhouse": clickhouseJob("jdbc:mysql://h/db", ""),
		"host:port":               clickhouseJob("jdbc:clickhouse://u:p@h/db", ""),
		"only with ssl=true":      clickhouseJob(good+"?sslrootcert=ca.pem", ""),
		"true or false":           clickhouseJob(good+"?ssl=maybe", ""),
		"asks for TLS":            clickhouseJob(good+"?trustStore=a.jks", ""),
		"as an instant":           clickhouseJob(good+"?use_time_zone=UTC", ""),
		"unknown parameter":       clickhouseJob(good+"?maxTotl=1", ""),
		"use refresh":             clickhouseJob(good, `"writeMode": "mirror",`),
		"can only insert":         clickhouseJob(good, `"writeMode": "replace",`),
		"SET name = value":        clickhouseJob(good, `"session": ["USE other"],`),
		"split by its own keys":   jobText("clickhousereader", clickhouseParameters(new(clickhousetest.DB), "t", `"splitPk": "rand()",`), "streamwriter", "{}"),
	} {
		wantLoadError(t, text, datax.Options{Strict: true}, want)
	}
}

func TestClickhouseTablesAreEachCreatedRefreshedAndAltered(t *testing.T) {
	from, to := clickhousetest.HTTP(t), clickhousetest.HTTP(t)
	from.Exec("CREATE TABLE a (n Int8) ENGINE = MergeTree PARTITION BY n ORDER BY n", "CREATE TABLE `b c` AS a", "CREATE VIEW v AS SELECT 1", "INSERT INTO a VALUES (1), (2)")
	job := fmt.Sprintf(`{"job": {"content": [{"reader": {"name": "clickhousereader", "parameter": %s}, "writer": {"name": "clickhousewriter", "parameter": %s}}]}}`,
		strings.Replace(clickhouseParameters(from, "*", ""), `"table"`, `"eachTable"`, 1),
		clickhouseParameters(to, "@table", `"writeMode": "refresh", "createTable": true, "alterTable": true,`))
	for _, change := range []string{"SELECT 1", "ALTER TABLE a ADD COLUMN m Int8 DEFAULT 5"} {
		from.Exec(change)
		file, err := datax.Parse("job.json", []byte(job), datax.Options{})
		if err != nil {
			t.Fatal(err)
		}
		runJob(t, file)
	}
	if tables, rows := to.Value("SHOW TABLES"), to.Value("SELECT * FROM a ORDER BY n"); tables != "a\nb c" || rows != "1|5\n2|5" {
		t.Errorf("got the tables %q and the rows %q", tables, rows)
	}
}

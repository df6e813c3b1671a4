package datax_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/mongo"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/reader"
)

const europeanGBK = `{"datetimeFormat": "dd.MM.yyyy HH:mm", "dateFormat": "dd.MM.yyyy", "timeFormat": "HH'h'mm", "extraFormats": ["MMM d, yyyy"], "encoding": "gbk"}`

func withCommonColumn(job, column string) string {
	return `{"common": {"column": ` + column + `}, ` + job[1:]
}

// notationJob writes a date for a string column, a string for a date, bytes for a string and a string for bytes.
func notationJob(t *testing.T, plugin, parameter string, options datax.Options) *datax.File {
	t.Helper()
	text := jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a"}]}`, plugin, parameter)
	file := parseJob(t, withCommonColumn(text, europeanGBK), options)
	file.Job.Streams[0].Reader = reader.Memory(haul.Schema{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}},
		haul.Row(haul.Date(time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)), "03.01.2024", []byte("\xca\xfd"), "据"))
	return file
}

func TestCommonColumnCountsInEveryWriter(t *testing.T) {
	const want = "02.01.2024|2024-01-03|数|BEDD"
	run := func(t *testing.T, plugin, parameter string) {
		runJob(t, notationJob(t, plugin, parameter, datax.Options{}))
	}
	for name, written := range map[string]func(t *testing.T) string{
		"mysql": func(t *testing.T) string {
			db := mysqltest.MySQL(t)
			db.Exec("CREATE TABLE t (a TEXT, b DATE, c TEXT, d BLOB)")
			run(t, "mysqlwriter", mysqlBesideClickhouse(db, "t"))
			return db.Value("SELECT a, b, c, HEX(d) FROM t")
		},
		"postgres": func(t *testing.T) string {
			db := postgrestest.New(t)
			db.Exec("CREATE TABLE t (a text, b date, c varchar(9), d bytea)")
			file := notationJob(t, "streamwriter", "{}", datax.Options{})
			file.Job.Streams[0].Writer = postgres.Writer{DSN: db.DSN, Table: "t"}
			runJob(t, file)
			return db.Value("SELECT a, b, c, upper(encode(d, 'hex')) FROM t")
		},
		"sqlite": func(t *testing.T) (got string) {
			path := filepath.Join(t.TempDir(), "db")
			db, err := sql.Open("sqlite", path)
			systemtest.Must(t, err)
			t.Cleanup(func() { _ = db.Close() })
			_, err = db.ExecContext(t.Context(), "CREATE TABLE t (a TEXT, b DATE, c TEXT, d BLOB)")
			systemtest.Must(t, err)
			run(t, "sqlitewriter", fmt.Sprintf(`{"column": ["*"], "connection": [{"jdbcUrl": %q, "table": "t"}]}`, "jdbc:sqlite:"+path))
			systemtest.Must(t, db.QueryRowContext(t.Context(), "SELECT concat_ws('|', a, b, c, hex(d)) FROM t").Scan(&got))
			return got
		},
		"clickhouse": func(t *testing.T) string {
			db := clickhousetest.HTTP(t)
			db.Exec("CREATE TABLE t (a String, b Date, c String, d String) ENGINE = Memory")
			run(t, "clickhousewriter", clickhouseParameters(db, "t", ""))
			return db.Value("SELECT a, toString(b), c, if(d = '据', 'BEDD', d) FROM t") // it has no type for bytes
		},
		"odps": func(t *testing.T) string {
			s := odpstest.Start(t, "create table t (a string, b date, c string, d binary)")
			runJob(t, notationJob(t, "odpswriter", odpsParameter(`"column": ["*"], "truncate": false`), datax.Options{Vars: odpsVars(s)}))
			lines, _, err := readODPS(t, s, false, `"column": ["*"]`)
			systemtest.Must(t, err)
			return strings.Replace(lines, "\xbe\xdd\n", "BEDD", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := written(t); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}

	t.Run("mongo", func(t *testing.T) {
		c, place := mongoFixture(t)
		file := notationJob(t, "mongodbwriter", `{`+place+`, "column": [{"name": "a", "type": "string"}]}`, datax.Options{Strict: true})
		w, _ := file.Job.Streams[0].Writer.(mongo.Writer) // the plugin itself keeps a string a string, as DataX does
		w.Columns = []mongo.Field{{Name: "a", Type: bson.TypeString}, {Name: "b", Type: bson.TypeDateTime}, {Name: "c", Type: bson.TypeString}, {Name: "d", Type: bson.TypeBinary}}
		file.Job.Streams[0].Writer = w
		runJob(t, file)
		wantDocuments(t, c, `{"a": "02.01.2024", "b": {"$date": "2024-01-03T00:00:00Z"}, "c": "数", "d": {"$binary": {"base64": "vt0=", "subType": "00"}}}`)
	})
	for _, fileType := range []string{"text", "orc", "parquet"} {
		t.Run(fileType, func(t *testing.T) {
			place := fmt.Sprintf(`"defaultFS": "file:///", "fileType": %q, "fieldDelimiter": "|", "path": %q`, fileType, t.TempDir())
			run(t, "hdfswriter", `{`+place+`, "fileName": "f", "writeMode": "append",
				"column": [{"name": "a", "type": "string"}, {"name": "b", "type": "date"}, {"name": "c", "type": "string"}, {"name": "d", "type": "binary"}]}`)
			got, _, err := readPaths(t, "hdfsreader", `{`+place+`, "column": [{"index": 0, "type": "string"}, {"index": 1, "type": "string"}, {"index": 2, "type": "string"}, {"index": 3, "type": "bytes"}]}`)
			if want := `["02.01.2024" "2024-01-03" "数" "\xbe\xdd"]` + "\n"; err != nil || got != want {
				t.Errorf("got %s, %v, want %s", got, err, want)
			}
		})
	}
	for parameter, want := range map[string]string{``: "02.01.2024,03.01.2024,数,据\n", `, "dateFormat": "yyyyMMdd"`: "20240102,03.01.2024,数,据\n"} {
		dir := t.TempDir()
		run(t, "txtfilewriter", fmt.Sprintf(`{"path": %q, "fileName": "f", "writeMode": "append" %s}`, dir, parameter))
		if onlyFile(t, dir) != want {
			t.Errorf("got %q, want %q", onlyFile(t, dir), want)
		}
	}
}

func TestCommonColumnCountsInReadersAndTransformers(t *testing.T) {
	name := filepath.Join(t.TempDir(), "in")
	systemtest.Must(t, os.WriteFile(name, []byte("02.01.2024 10:20|Jan 3, 2024|10h20|2024/04/01\n"), 0o666))
	job := jobText("txtfilereader", fmt.Sprintf(`{"path": %q, "fieldDelimiter": "|", "column": [{"index": 0, "type": "date"}, {"index": 1, "type": "date"},
		{"index": 2, "type": "time"}, {"index": 3, "type": "date", "format": "yyyy/dd/MM"}]}`, name), "streamwriter", `{"fieldDelimiter": "|"}`)
	job = strings.Replace(job, `"writer"`, `"transformer": [{"name": "dx_substr", "parameter": {"columnIndex": 1, "paras": ["0", "5"]}}], "writer"`, 1)
	var out strings.Builder
	runJob(t, parseJob(t, withCommonColumn(job, europeanGBK), datax.Options{Stdout: &out}))
	if want := "02.01.2024 10:20|03.01|10h20|04.01.2024 00:00\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestCommonColumnDefaultsChangeNothingAndMistakesAreNamed(t *testing.T) {
	defaults := `"common": {"column": {"datetimeFormat": "yyyy-MM-dd HH:mm:ss", "timeFormat": "HH:mm:ss", "dateFormat": "yyyy-MM-dd", "extraFormats": ["yyyyMMdd"], "encoding": "utf8"}}`
	if parseJob(t, withSetting("{}", defaults), datax.Options{}).Job.Notation != nil {
		t.Error("DataX's defaults would drop fractions of a second")
	}
	wantLoadError(t, withSetting("{}", `"common": {"column": {"dateFormat": "ww", "extraFormats": ["'"], "encoding": "klingon"}}`), datax.Options{},
		"dateFormat: date pattern", "extraFormats[0]: date pattern", `unknown encoding "klingon"`)

	gbk := parseJob(t, withSetting("{}", `"common": {"column": {"encoding": "GBK"}}`), datax.Options{}).Job.Notation
	for kind, v := range map[haul.Kind]haul.Value{haul.KindString: haul.Bytes([]byte{0x81}), haul.KindBytes: haul.String("🚚")} {
		if got, err := gbk.Apply(v, kind, nil); err == nil || !strings.Contains(err.Error(), "GBK") {
			t.Errorf("%q as %s: got %q, %v", v, kind, got, err)
		}
	}
}

package datax_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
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
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
)

// valueStore is a target of one column, v.
type valueStore struct {
	// plugin is the name without "reader" or "writer", and the others are the parameters of those.
	plugin, reader, writer string
	vars                   vars
	// show returns the values as somebody else's reader gives them.
	show func() string
}

func mysqlValueStore(t *testing.T, columnType, session string) valueStore {
	db := mysqltest.MySQL(t)
	db.Exec("CREATE TABLE t (v " + columnType + " NULL)")
	both := strings.Replace(mysqlBesideClickhouse(db, "t"), "{", `{"session": ["SET time_zone = '`+session+`'"], `, 1)
	return valueStore{"mysql", both, both, nil, func() string { return db.Value("SELECT v FROM t") }}
}

func hiveValueStore(t *testing.T, fileType, columnType string) valueStore {
	dir := t.TempDir()
	both := fmt.Sprintf(`{"defaultFS": "file:///", "path": %q, "fileType": %q, "fieldDelimiter": ",", `, dir, fileType)
	s := valueStore{"hdfs", both + `"column": ["*"]}`, both + fmt.Sprintf(`"fileName": "f", "writeMode": "append", "column": [{"name": "v", "type": %q}]}`, columnType), nil, nil}
	s.show = func() string {
		names, _ := filepath.Glob(dir + "/f__*")
		if len(names) == 0 {
			return ""
		}
		text, err := os.ReadFile(names[0])
		if fileType != "text" {
			script := fmt.Sprintf("import sys, pyarrow.%s as f\nfor v in f.read_table(sys.argv[1])['v'].cast('string'): print(v)", fileType)
			text, err = exec.CommandContext(t.Context(), testenv.Get(t, "PYARROW"), "-c", script, names[0]).Output()
		}
		systemtest.Must(t, err)
		return strings.TrimSpace(string(text))
	}
	return s
}

var valueStores = map[string]func(t *testing.T, columnType string) valueStore{
	"mysql":      func(t *testing.T, columnType string) valueStore { return mysqlValueStore(t, columnType, "+00:00") },
	"mysql west": func(t *testing.T, columnType string) valueStore { return mysqlValueStore(t, columnType, "-07:00") },
	"mysql east": func(t *testing.T, columnType string) valueStore { return mysqlValueStore(t, columnType, "+08:00") },
	"postgres": func(t *testing.T, columnType string) valueStore {
		db := postgrestest.New(t)
		db.Exec("CREATE TABLE t (v "+columnType+")", "SET TimeZone = 'UTC'")
		both := postgresSide(db, "t", "", "")
		return valueStore{"postgresql", both, both, nil, func() string { return db.Value("SELECT v::text FROM t") }}
	},
	"sqlite": func(t *testing.T, columnType string) valueStore {
		name := filepath.Join(t.TempDir(), "t.db")
		run := func(statement string) string {
			const script = "import sys, sqlite3\nfor row in sqlite3.connect(sys.argv[1]).execute(sys.argv[2]): print(row[0])"
			text, err := exec.CommandContext(t.Context(), testenv.Get(t, "PYARROW"), "-c", script, name, statement).Output()
			systemtest.Must(t, err)
			return strings.TrimSpace(string(text))
		}
		run("CREATE TABLE t (v " + columnType + ")")
		both := fmt.Sprintf(`{"column": ["*"], "connection": [{"jdbcUrl": "jdbc:sqlite:%s", "table": "t"}]}`, name)
		return valueStore{"sqlite", both, both, nil, func() string { return run("SELECT v FROM t") }}
	},
	"clickhouse": func(t *testing.T, columnType string) valueStore {
		db := clickhousetest.HTTP(t)
		db.Exec("CREATE TABLE t (v " + columnType + ") ENGINE = MergeTree ORDER BY tuple()")
		both := clickhouseParameters(db, "t", "")
		return valueStore{"clickhouse", both, both, nil, func() string { return db.Value("SELECT toString(v) FROM t") }}
	},
	"mongo": func(t *testing.T, columnType string) valueStore {
		c, parameters := mongoFixture(t)
		both := fmt.Sprintf(`{%s, "column": [{"name": "v", "type": %q}]}`, parameters, columnType)
		return valueStore{"mongodb", both, both, nil, func() string {
			var found struct{ V any }
			if c.FindOne(t.Context(), bson.D{}).Decode(&found) != nil {
				return ""
			}
			if date, ok := found.V.(bson.DateTime); ok {
				return date.Time().UTC().Format(time.RFC3339Nano)
			}
			return fmt.Sprint(found.V)
		}}
	},
	"odps": func(t *testing.T, columnType string) valueStore {
		s := odpstest.Start(t, "create table t (v "+columnType+")")
		return valueStore{"odps", odpsParameter(`"column": ["v"]`), odpsParameter(`"column": ["v"], "truncate": true`), odpsVars(s), func() string {
			for _, row := range s.Rows("t")[""] {
				return fmt.Sprint(row[0])
			}
			return ""
		}}
	},
	"orc":     func(t *testing.T, columnType string) valueStore { return hiveValueStore(t, "orc", columnType) },
	"parquet": func(t *testing.T, columnType string) valueStore { return hiveValueStore(t, "parquet", columnType) },
	"text":    func(t *testing.T, columnType string) valueStore { return hiveValueStore(t, "text", columnType) },
}

// write runs a verified job file with more keys for its writer, and returns how many values were noted.
func (s valueStore) write(t *testing.T, v haul.Value, more, transformers string) (noted int64, _ error) {
	text := jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a"}]}`, s.plugin+"writer", "{"+more+s.writer[1:])
	job := parseJob(t, strings.Replace(text, `"writer":`, `"transformer": [`+transformers+`], "writer":`, 1), datax.Options{Vars: s.vars}).Job
	job.Streams[0].Reader, job.Verify = reader.Memory(haul.Schema{{Name: "v", Kind: v.Kind()}}, haul.Record{v}), true
	report, err := haul.Run(t.Context(), job)
	for _, count := range report.Notes {
		noted += count
	}
	return noted, err
}

func (s valueStore) want(t *testing.T, err error, want string) {
	t.Helper()
	if got := s.show(); err != nil || got != want {
		t.Errorf("got %q and the error %v, want %q", got, err, want)
	}
}

func (s valueStore) copyTo(t *testing.T, to valueStore) error {
	both := s.vars
	if both == nil {
		both = to.vars
	}
	job := parseJob(t, jobText(s.plugin+"reader", s.reader, to.plugin+"writer", to.writer), datax.Options{Vars: both}).Job
	job.Verify = true
	_, err := haul.Run(t.Context(), job)
	return err
}

func valueOfKind(kind haul.Kind, text string) haul.Value {
	v, err := haul.Parse(kind, []byte(text), nil)
	if err != nil {
		panic(err)
	}
	return v
}

// valueCase is a store, the type of its column, and what that then shows.
type valueCase struct{ store, columnType, want string }

func eachValueCase(t *testing.T, name string, cases []valueCase, test func(t *testing.T, s valueStore, want string)) {
	for _, c := range cases {
		t.Run(name+"/"+c.store+"/"+c.columnType, func(t *testing.T) { test(t, valueStores[c.store](t, c.columnType), c.want) })
	}
}

var dayCases = []valueCase{
	{"mysql", "DATE", "2025-01-15"}, {"postgres", "date", "2025-01-15"}, {"sqlite", "DATE", "2025-01-15"}, {"clickhouse", "Date", "2025-01-15"},
	{"odps", "date", "20103"}, {"orc", "date", "2025-01-15"}, {"parquet", "date", "2025-01-15"}, {"text", "date", "2025-01-15"},
}

func TestWhatAColumnWouldDropIsABadRowUnlessTheJobRounds(t *testing.T) {
	for v, cases := range map[haul.Value][]valueCase{
		valueOfKind(haul.KindDateTime, "2025-01-15 10:30:00"): dayCases,
		valueOfKind(haul.KindDecimal, "1.255"): {
			{"mysql", "DECIMAL(5,2)", "1.26"}, {"postgres", "numeric(5,2)", "1.26"}, {"clickhouse", "Decimal(5, 2)", "1.25"}, {"odps", "decimal(5,2)", "1.26"},
			{"orc", "decimal(5,2)", "1.26"}, {"parquet", "decimal(5,2)", "1.26"}, {"text", "decimal(5,2)", "1.26"},
		},
		haul.Double(2.5): {
			{"mysql", "INT", "3"}, {"postgres", "int", "3"}, {"sqlite", "INTEGER", "3"}, {"clickhouse", "Int32", "2"}, {"mongo", "int", "3"},
			{"odps", "bigint", "3"}, {"odps", "decimal(5,0)", "3"}, {"orc", "int", "3"}, {"parquet", "bigint", "3"}, {"text", "int", "3"},
		},
		haul.Long(1<<53 + 1): {
			{"mysql", "DOUBLE", "9.007199254740992e+15"}, {"postgres", "float8", "9.007199254740992e+15"}, {"sqlite", "REAL", "9007199254740992.0"},
			{"clickhouse", "Float64", "9007199254740992"}, {"mongo", "double", "9.007199254740992e+15"}, {"odps", "double", "9.007199254740992e+15"},
			{"orc", "double", "9.007199254740992e+15"}, {"parquet", "double", "9.007199254740992e+15"},
		},
		haul.Double(0.5000000001): {
			{"mysql", "FLOAT", "0.5"}, {"postgres", "real", "0.5"}, {"clickhouse", "Float32", "0.5"}, {"odps", "float", "0.5"},
			{"orc", "float", "0.5"}, {"parquet", "float", "0.5"}, {"text", "float", "0.5"},
		},
		valueOfKind(haul.KindDecimal, "1.5000000000000000000000000000000000001"): {
			{"sqlite", "NUMERIC", "1.5"}, {"mongo", "decimal", "1.500000000000000000000000000000000"}, {"postgres", "float8", "1.5"},
		},
		valueOfKind(haul.KindInstant, "2025-01-15T12:00:00.1234Z"): {
			{"mysql west", "TIMESTAMP(3)", "2025-01-15 12:00:00.123"}, {"postgres", "timestamptz(3)", "2025-01-15 12:00:00.123+00"},
			{"clickhouse", "DateTime64(3, 'UTC')", "2025-01-15 12:00:00.123"}, {"mongo", "date", "2025-01-15T12:00:00.123Z"}, {"odps", "datetime", "1736942400123"},
		},
	} {
		eachValueCase(t, v.String(), cases, func(t *testing.T, s valueStore, want string) {
			if _, err := s.write(t, v, "", ""); !errors.Is(err, haul.ErrInexact) {
				t.Fatalf("got the error %v, want ErrInexact", err)
			}
			noted, err := s.write(t, v, `"round": true, `, "")
			s.want(t, err, want)
			if noted != 1 {
				t.Errorf("%d values were noted, want 1", noted)
			}
		})
	}
}

func TestWhatLosesNothingNeedsNoRounding(t *testing.T) {
	for v, cases := range map[haul.Value][]valueCase{
		haul.Row(time.Date(2025, 1, 15, 0, 0, 0, 0, time.FixedZone("JST", 9*3600)))[0]: dayCases,
		valueOfKind(haul.KindDecimal, "19.90"): {
			{"mysql", "FLOAT", "19.9"}, {"postgres", "float8", "19.9"}, {"sqlite", "REAL", "19.9"}, {"clickhouse", "Float32", "19.9"}, {"mongo", "double", "19.9"},
			{"odps", "double", "19.9"}, {"orc", "float", "19.9"}, {"parquet", "double", "19.9"}, {"text", "double", "19.9"},
		},
	} {
		eachValueCase(t, v.String(), cases, func(t *testing.T, s valueStore, want string) {
			_, err := s.write(t, v, "", "")
			s.want(t, err, want)
		})
	}
}

var noonCases = []valueCase{
	{"mysql west", "TIMESTAMP", "2025-01-15 12:00:00"}, {"postgres", "timestamptz", "2025-01-15 12:00:00+00"}, {"sqlite", "TIMESTAMPTZ", "2025-01-15T12:00:00Z"},
	{"clickhouse", "DateTime('UTC')", "2025-01-15 12:00:00"}, {"mongo", "date", "2025-01-15T12:00:00Z"}, {"odps", "datetime", "1736942400000"},
	{"orc", "timestamp with local time zone", "2025-01-15 12:00:00.000000000Z"}, {"parquet", "timestamp", "2025-01-15 12:00:00.000000000"},
}

func TestIntegerIsADateOnlyByAUnitOrPattern(t *testing.T) {
	for format, c := range map[string]struct {
		number int64
		cases  []valueCase
	}{"yyyyMMdd": {20250115, dayCases}, "seconds": {1736942400, noonCases}} {
		eachValueCase(t, format, c.cases, func(t *testing.T, s valueStore, want string) {
			if _, err := s.write(t, haul.Long(c.number), `"round": true, `, ""); err == nil || !strings.Contains(err.Error(), `{"name": "date"`) {
				t.Fatalf("got the error %v, want one that names the transformer", err)
			}
			_, err := s.write(t, haul.Long(c.number), "", `{"name": "date", "parameter": {"column": "v", "format": "`+format+`"}}`)
			s.want(t, err, want)
		})
	}
}

// The job's zone is GMT+8.
func TestMySQLTimestampStaysTheSameMoment(t *testing.T) {
	for _, name := range []string{"mysql", "mysql east"} {
		source := valueStores[name](t, "TIMESTAMP")
		_, err := source.write(t, valueOfKind(haul.KindInstant, "2025-01-15T12:00:00Z"), "", "")
		systemtest.Must(t, err)
		eachValueCase(t, name, noonCases, func(t *testing.T, s valueStore, want string) {
			s.want(t, source.copyTo(t, s), want)
			back := valueStores[name](t, "TIMESTAMP")
			back.want(t, s.copyTo(t, back), "2025-01-15 12:00:00")
		})
		clock := map[string]string{"mysql": "2025-01-15 12:00:00", "mysql east": "2025-01-15 20:00:00"}[name]
		wallClocks := []valueCase{{"mysql west", "DATETIME", clock}, {"postgres", "timestamp", clock}, {"text", "string", clock}, {"orc", "timestamp", clock + ".000000000"}}
		eachValueCase(t, name, wallClocks, func(t *testing.T, s valueStore, want string) { s.want(t, source.copyTo(t, s), want) })
	}
}

func TestCreatedTableHoldsAMySQLTimestampAsAMoment(t *testing.T) {
	source := valueStores["mysql"](t, "TIMESTAMP")
	_, err := source.write(t, valueOfKind(haul.KindInstant, "2025-01-15T12:00:00Z"), "", "")
	systemtest.Must(t, err)
	pg := postgrestest.New(t)
	systemtest.Must(t, source.copyTo(t, valueStore{plugin: "postgresql", writer: postgresSide(pg, "t", `"createTable": true,`, "")}))
	pg.Want("SELECT pg_typeof(v), v = '2025-01-15 12:00Z' FROM t", "timestamp with time zone|t")
}

package datax_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

const peopleCSV = "id,full name\n1,\n2,\"\"\n3,\"a,b\"\n"

const csvInput = `{"path": "-", "column": ["*"], "header": true}`

func pipeJob(t *testing.T, in, reader, writer string) string {
	t.Helper()
	var out bytes.Buffer
	runJob(t, parseJob(t, jobText("txtfilereader", reader, "txtfilewriter", writer), datax.Options{Strict: true, Stdin: strings.NewReader(in), Stdout: &out}))
	return out.String()
}

func TestEveryFormatKeepsNamesAndNULLsThroughPipesAndSingleFiles(t *testing.T) {
	const csvOutput = `{"path": "-", "fileFormat": "csv", "column": ["*"], "header": true}`
	for format, extra := range map[string]string{"csv": `, "header": true`, "text": `, "header": true, "fieldDelimiter": "\t"`, "orc": "", "parquet": ""} {
		for _, rows := range []string{peopleCSV, "id,full name\n"} {
			keys := fmt.Sprintf(`"fileFormat": %q, "column": ["*"]%s`, format, extra)
			piped := pipeJob(t, rows, csvInput, `{"path": "-", `+keys+`}`)
			if got := pipeJob(t, piped, `{"path": "-", `+keys+`}`, csvOutput); got != rows {
				t.Errorf("%s: got %q, want %q", format, got, rows)
			}
			dir := t.TempDir()
			pipeJob(t, rows, csvInput, fmt.Sprintf(`{"path": %q, "fileName": "one", "singleFile": true, "writeMode": "refresh", %s}`, dir, keys))
			stored, err := os.ReadFile(filepath.Join(dir, "one"))
			systemtest.Must(t, err)
			if entries, _ := os.ReadDir(dir); len(entries) != 1 || string(stored) != piped {
				t.Errorf("%s: got the files %v, with %q in place of %q", format, entries, stored, piped)
			}
		}
	}
}

func TestASkippedHeaderNamesTheColumnsThatAreWritten(t *testing.T) {
	got := pipeJob(t, peopleCSV, `{"path": "-", "column": ["*"], "skipHeader": true}`, `{"path": "-", "fileFormat": "csv", "header": true}`)
	if got != peopleCSV {
		t.Errorf("got %q", got)
	}
}

func TestEveryTableKeepsItsNamesAndTypesInFiles(t *testing.T) {
	db, python := mysqltest.MySQL(t), testenv.Get(t, "PYARROW")
	db.Exec(`CREATE TABLE film (id SMALLINT UNSIGNED PRIMARY KEY, tiny TINYINT, big BIGINT UNSIGNED, rating ENUM('G', 'PG'), extras SET('a', 'b'),
		place GEOMETRY, picture BLOB, made YEAR, length TIME, price DECIMAL(4,2), score FLOAT, seen DATETIME, shop INT)`,
		`INSERT INTO film VALUES (65535, -128, 18446744073709551615, 'PG', 'a,b', POINT(0, 0), x'ff000a', 2006, '-838:59:59', 4.99, 1.5, '2006-02-15 04:34:33', 7)`)
	const read = `import sys, glob, pyarrow.orc as o, pyarrow.parquet as p
f, = glob.glob(sys.argv[1] + "/film/shop=7/part*")
t = o.read_table(f) if f.endswith("orc") else p.ParquetFile(f).read()
print(*[f"{c.name}:{str(c.type).split('[')[0]}={v.hex() if isinstance(v, bytes) else v}" for c, v in zip(t.schema, t.to_pylist()[0].values())], sep="|", end="")`
	const typed = "id:int32=65535|tiny:int8=-128|big:decimal128(20, 0)=18446744073709551615|rating:string=PG|extras:string=a,b|" +
		"place:binary=00000000010100000000000000000000000000000000000000|picture:binary=ff000a|made:int16=2006|length:string=-838:59:59|" +
		"price:decimal128(4, 2)=4.99|score:float=1.5|seen:timestamp=2006-02-15 04:34:33"
	const text = "id;tiny;big;rating;extras;place;picture;made;length;price;score;seen\n" +
		"65535;-128;18446744073709551615;PG;a,b;AAAAAAEBAAAAAAAAAAAAAAAAAAAAAAAAAA==;/wAK;2006;-838:59:59;4.99;1.5;2006-02-15 04:34:33\n"
	source := fmt.Sprintf(`{"username": %q, "password": %q, "column": ["*"], "connection": [{"jdbcUrl": "jdbc:mysql://%s/%s", "eachTable": "*"}]}`, db.User, db.Password, db.Addr, db.Name)
	for plugin, key := range map[string]string{"hdfswriter": `"defaultFS": "file:///", "fileType"`, "txtfilewriter": `"fileFormat"`} {
		for _, format := range []string{"orc", "parquet", "csv", "text"} {
			dir, extra, want := t.TempDir(), "", typed
			if format == "csv" || format == "text" {
				extra, want = `, "header": true, "fieldDelimiter": ";"`, text
			}
			job := parseJob(t, jobText("mysqlreader", source, plugin, fmt.Sprintf(
				`{"path": "%s/@table", "fileName": "part", "writeMode": "refresh", "column": ["*"], "partitionBy": ["shop"], %s: %q%s}`, dir, key, format, extra)), datax.Options{Strict: true})
			job.Job.Verify = true
			runJob(t, job)
			var got []byte
			var err error
			if want == typed {
				got, err = exec.CommandContext(t.Context(), python, "-c", read, dir).CombinedOutput()
			} else if names, _ := filepath.Glob(dir + "/film/shop=7/part*"); len(names) == 1 {
				got, err = os.ReadFile(names[0])
			}
			if err != nil || string(got) != want {
				t.Errorf("%s of %s: got %s (%v)\nwant %s", format, plugin, got, err, want)
			}
		}
	}
}

func TestACollectionGoesToATableAndBack(t *testing.T) {
	db, host := mysqltest.MySQL(t), testenv.Get(t, "MONGO_OPEN")
	collections := mongoDatabase(t, host, db.Name)
	_, err := collections.Collection("c").InsertOne(t.Context(), bson.D{{Key: "_id", Value: "k"}, {Key: "a", Value: bson.A{1, bson.M{"b": nil}}}})
	systemtest.Must(t, err)
	collection := func(name, keys string) string {
		return fmt.Sprintf(`{"address": %q, "dbName": %q, "collectionName": %q, "column": ["*"]%s}`, host, collections.Name(), name, keys)
	}
	table := func(keys string) string {
		return fmt.Sprintf(`{"username": %q, "password": %q, "column": ["*"], "connection": [{"jdbcUrl": "jdbc:mysql://%s/%s", "table": "c"}]%s}`, db.User, db.Password, db.Addr, db.Name, keys)
	}
	runJob(t, parseJob(t, jobText("mongodbreader", collection("c", ""), "mysqlwriter", table(`, "createTable": true`)), datax.Options{Strict: true}))
	wantTable(t, db, "SELECT _id, document FROM c", `k|{"_id":"k","a":[1,{"b":null}]}`)

	db.Exec("CREATE INDEX part ON c (document(9))")
	runJob(t, parseJob(t, jobText("mysqlreader", table(""), "mongodbwriter", collection("back", `, "createTable": true, "writeMode": "refresh"`)), datax.Options{Strict: true}))
	systemtest.Must(t, collections.Collection("back").FindOne(t.Context(), bson.M{"_id": "k", "a.0": 1, "document": nil}).Err())

	db.Exec("ALTER TABLE c RENAME COLUMN document TO body")
	runJob(t, parseJob(t, jobText("mysqlreader", table(""), "mongodbwriter", collection("plain", `, "createTable": true, "writeMode": "refresh"`)), datax.Options{Strict: true}))
	systemtest.Must(t, collections.Collection("plain").FindOne(t.Context(), bson.M{"_id": "k", "body": bson.M{"$type": "string"}}, options.FindOne().SetHint("body_1")).Err())
}

func TestFileModesThatCannotBeHonouredFailTheLoad(t *testing.T) {
	for keys, want := range map[string]string{
		`"path": "out", "writeMode": "mirror"`:                     "choose refresh",
		`"path": "out", "writeMode": "append", "singleFile": true`: "excludes",
		`"path": "-", "partitionBy": ["id"]`:                       "one stream",
	} {
		wantLoadError(t, jobText("txtfilereader", csvInput, "txtfilewriter", `{"fileName": "f", `+keys+`}`), datax.Options{}, want)
	}
}

package datax_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mongo"
)

// Berlin's clocks show 02:30 at this moment, and again an hour later.
const (
	repeatedMoment = "2025-10-26T02:30:00+02:00"
	repeatedClock  = "2025-10-26 02:30:00"
	repeatedInUTC  = "2025-10-26 00:30:00"
)

func textSource(t *testing.T, line, column string) valueStore {
	name := filepath.Join(t.TempDir(), "in.csv")
	systemtest.Must(t, os.WriteFile(name, []byte(line+"\n"), 0o666))
	return valueStore{plugin: "txtfile", reader: fmt.Sprintf(`{"path": %q, "column": [%s]}`, name, column)}
}

// arrowSource has pyarrow write a file for each zone, with the repeated moment. "None" gives a NULL with no zone.
func arrowSource(t *testing.T, fileType, column string, zones ...string) valueStore {
	const script = `import sys, pyarrow as pa, pyarrow.%s as f
for i, zone in enumerate(sys.argv[2:]):
    v = pa.array([None], pa.timestamp('us')) if zone == 'None' else pa.array([1761438600000000], pa.timestamp('us', zone))
    f.write_table(pa.table({'v': v}), sys.argv[1] + '/' + str(i))`
	dir := t.TempDir()
	arguments := append([]string{"-c", fmt.Sprintf(script, fileType), dir}, zones...)
	systemtest.Must(t, exec.CommandContext(t.Context(), testenv.Get(t, "PYARROW"), arguments...).Run())
	return valueStore{plugin: "hdfs", reader: fmt.Sprintf(`{"defaultFS": "file:///", "path": %q, "fileType": %q, "column": [%s]}`, dir, fileType, column)}
}

// sequenceSource has an uncompressed file of one short line under an empty key.
func sequenceSource(t *testing.T, line, column string) valueStore {
	const class = "\x19org.apache.hadoop.io.Text"
	content := []byte("SEQ\x06" + class + class + "\x00\x00\x00\x00\x00\x00" + strings.Repeat("s", 16))
	content = append(content, 0, 0, 0, byte(len(line)+2), 0, 0, 0, 1, 0, byte(len(line)))
	name := filepath.Join(t.TempDir(), "in.seq")
	systemtest.Must(t, os.WriteFile(name, append(content, line...), 0o666))
	return valueStore{plugin: "hdfs", reader: fmt.Sprintf(`{"defaultFS": "file:///", "path": %q, "fileType": "seq", "fieldDelimiter": ",", "column": [%s]}`, name, column)}
}

func streamSource(column string) valueStore {
	return valueStore{plugin: "stream", reader: `{"sliceRecordCount": 1, "column": [{"type": "date", ` + column + `}]}`}
}

func jobInBerlin(t *testing.T, from, to valueStore, transformers string) haul.Job {
	text := jobText(from.plugin+"reader", from.reader, to.plugin+"writer", to.writer)
	text = strings.Replace(text, `"writer":`, `"transformer": [`+transformers+`], "writer":`, 1)
	job := parseJob(t, `{"common": {"column": {"timeZone": "Europe/Berlin"}}, `+text[1:], datax.Options{Vars: to.vars}).Job
	job.Verify = true
	return job
}

func TestDeclaredDateKeepsAnInstantsMoment(t *testing.T) {
	const date, timestamp = `{"index": 0, "type": "date"}`, `{"index": 0, "type": "timestamp"}`
	const dropNull = `{"name": "dx_filter", "parameter": {"columnIndex": 0, "paras": ["=", "null"]}}`
	const asDateTime = `{"name": "expr", "parameter": {"columnIndex": 0, "type": "datetime", "code": "row[0] + duration('0s')"}}`
	_, collection := mongoFixture(t, `{"v": {"$date": "2025-10-26T00:30:00Z"}}`)
	lite := valueStores["sqlite"](t, "DATETIME")
	const insert = "import sys, sqlite3\nwith sqlite3.connect(sys.argv[1]) as db: db.execute('INSERT INTO t VALUES (?)', sys.argv[2:])"
	_, name, _ := strings.Cut(lite.reader, "jdbc:sqlite:")
	name, _, _ = strings.Cut(name, `"`)
	systemtest.Must(t, exec.CommandContext(t.Context(), testenv.Get(t, "PYARROW"), "-c", insert, name, repeatedMoment).Run())

	targets := []valueCase{
		{"mysql", "TIMESTAMP", repeatedInUTC}, {"postgres", "timestamptz", repeatedInUTC + "+00"},
		{"mysql", "DATETIME", repeatedClock}, {"text", "string", repeatedClock},
	}
	everyTarget := append([]valueCase{
		{"postgres", "timestamp", repeatedClock}, {"sqlite", "DATETIME", repeatedClock}, {"clickhouse", "DateTime('UTC')", repeatedInUTC},
		{"mongo", "date", "2025-10-26T00:30:00Z"}, {"orc", "timestamp", repeatedClock + ".000000000"},
		{"parquet", "timestamp with local time zone", repeatedInUTC + ".000000000"},
	}, targets...)
	for name, c := range map[string]struct {
		from         valueStore
		transformers string
		targets      []valueCase
	}{
		"offset":         {textSource(t, repeatedMoment, date), "", everyTarget},
		"Z":              {textSource(t, " 2025-10-26T00:30:00Z", timestamp), "", targets},
		"constant":       {textSource(t, "a", `{"type": "date", "value": "`+repeatedMoment+`"}`), "", targets},
		"parquet":        {arrowSource(t, "parquet", date, "UTC"), "", targets},
		"orc":            {arrowSource(t, "orc", timestamp, "UTC"), "", targets},
		"later file":     {arrowSource(t, "parquet", `"*"`, "None", "UTC"), dropNull, targets},
		"sequence file":  {sequenceSource(t, repeatedMoment, date), "", targets},
		"stream":         {streamSource(`"value": "` + repeatedMoment + `"`), "", targets},
		"stream pattern": {streamSource(`"value": "26.10.2025 00:30 +0000", "dateFormat": "dd.MM.yyyy HH:mm Z"`), "", targets},
		"stream range":   {streamSource(`"random": "` + repeatedMoment + `,2025-10-26T00:30:00Z"`), "", targets},
		"sqlite":         {lite, "", targets},
		"mongo":          {valueStore{plugin: "mongodb", reader: `{` + collection + `, "column": [{"name": "v"}]}`}, "", targets},
		"expr of a date": {textSource(t, repeatedMoment, date), asDateTime, targets},
		"expr":           {arrowSource(t, "parquet", `"*"`, "UTC"), asDateTime, targets},
	} {
		eachValueCase(t, name, c.targets, func(t *testing.T, to valueStore, want string) {
			job := jobInBerlin(t, c.from, to, c.transformers)
			if r, ok := job.Streams[0].Reader.(mongo.Reader); ok {
				r.Columns[0].Kind = haul.KindDateTime
			}
			_, err := haul.Run(t.Context(), job)
			to.want(t, err, want)
		})
	}
}

func TestDeclaredDateLeavesAWallClockToTheTarget(t *testing.T) {
	from := textSource(t, "2025-01-15 20:00:00", `{"index": 0, "type": "date"}`)
	cases := []valueCase{{"mysql west", "TIMESTAMP", "2025-01-16 03:00:00"}, {"postgres", "timestamptz", "2025-01-15 19:00:00+00"}}
	for name, transformers := range map[string]string{"plain": "", "expr": `{"name": "expr", "parameter": {"columnIndex": 0, "code": "row[0]"}}`} {
		eachValueCase(t, name, cases, func(t *testing.T, to valueStore, want string) {
			_, err := haul.Run(t.Context(), jobInBerlin(t, from, to, transformers))
			to.want(t, err, want)
		})
	}
}

func TestExpressionMovesADeclaredDateOnTheJobsClock(t *testing.T) {
	from, to := textSource(t, "2025-10-25T10:00:00Z", `{"index": 0, "type": "date"}`), hiveValueStore(t, "text", "string")
	_, err := haul.Run(t.Context(), jobInBerlin(t, from, to, `{"name": "expr", "parameter": {"columnIndex": 0, "code": "row[0] + duration('24h')"}}`))
	to.want(t, err, "2025-10-26 11:00:00")
}

func TestExpressionComparesATimestampByItsClockOrItsMoment(t *testing.T) {
	from := textSource(t, "2025-01-15 20:00:00", `{"index": 0, "type": "date"}`)
	table := valueStores["mysql west"](t, "TIMESTAMP")
	_, err := haul.Run(t.Context(), jobInBerlin(t, from, table, ""))
	table.want(t, err, "2025-01-16 03:00:00")

	const keep = `{"name": "expr", "parameter": {"keep": "v < date('2025-01-16') && v == date('2025-01-16T04:00:00+01:00')"}}`
	to := hiveValueStore(t, "text", "string")
	_, err = haul.Run(t.Context(), jobInBerlin(t, table, to, keep))
	to.want(t, err, "2025-01-15 20:00:00")
}

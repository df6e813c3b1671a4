package datax_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

func tempFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	systemtest.Must(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

// loadBothWays loads a job as it is, and as a worker does. The two must agree on whether it loads.
func loadBothWays(t *testing.T, text string, options datax.Options) (*datax.File, error) {
	t.Helper()
	path := tempFile(t, "job.json", text)
	file, err := datax.Load(path, options)
	sent, sentErr := datax.Portable(path, options)
	if sentErr == nil {
		_, sentErr = datax.Parse("job.json", sent, datax.Options{Strict: options.Strict})
	}
	if (err == nil) != (sentErr == nil) {
		t.Errorf("%s: got %v here, and %v on a worker", text, err, sentErr)
	}
	return file, err
}

func withWhere(where string) string {
	return readerOf(`"jdbc:mysql://h/d"`, fmt.Sprintf(`"where": %q`, where))
}

func withMongoQuery(query string) string {
	return jobText("mongodbreader", `{"address": "h:1", "dbName": "d", "collectionName": "c", "column": "a", "query": `+query+`}`, "streamwriter", `{}`)
}

func withFileWriter(parameters string) string {
	return jobText("txtfilereader", `{"path": "/in"}`, "txtfilewriter", `{"fileName": "f", "writeMode": "truncate", `+parameters+`}`)
}

func TestAnUnsetVariableStopsTheLoad(t *testing.T) {
	for _, text := range []string{
		withWhere("dt = '${dt}'"), withWhere("dt = '$dt'"), withWhere("dt = $dt"), withWhere("dt = 'p$dt'"), withWhere("dt = '$dt$hh'"),
		withWhere("id IN (SELECT id FROM t_$dt)"), withWhere("a = $q$it's$q$ AND dt = '$dt'"), withWhere("j->'$.$dt' = 1"),
		withWhere("/* it's */ a = '--' AND dt = $dt"), withWhere("a = $$ '$dt' $$"), withWhere("dt = '${dt.minus.1}'"),
		readerOf(`"jdbc:mysql://h/d_$dt"`, ""), strings.Replace(readerOf(`"jdbc:mysql://h/d"`, ""), `"t"`, `["t_$dt"]`, 1),
		readerOf(`"jdbc:mysql://h/d"`, `"${dt}": "x"`),
		withFileWriter(`"path": "/out/day$dt"`), withFileWriter(`"path": "D:\\out\\$dt"`), withFileWriter(`"path": "/out", "fieldDelimiter": "$dt"`),
		withMongoQuery(`"{day: {$gt: '$dt'}}"`), withMongoQuery(`{"day": {"$gt": "$dt"}}`), withMongoQuery(`"{day: '$dt:00'}"`),
	} {
		if _, err := loadBothWays(t, text, datax.Options{}); err == nil || !strings.Contains(err.Error(), "dt") || !strings.Contains(err.Error(), `write \u0024`) {
			t.Errorf("%s: got %v", text, err)
		}
		if _, err := datax.Parse("job.json", []byte(text), datax.Options{Legacy: true}); err != nil {
			t.Errorf("%s, under way: got %v", text, err)
		}
	}
}

func TestOtherDollarSignsAreText(t *testing.T) {
	for _, text := range []string{
		withWhere("a = $1 AND b = '$5'"), withWhere("a = $$text$$"), withWhere("a = $tag$it's text$tag$"), withWhere("j->'$.a[0]' = j->'$[1]'"),
		withWhere("jsonb_path_exists(j, '$.a ? (@ > $min)', v)"), withWhere("id IN (SELECT sid FROM v$session, sys.x$waits, CRONUS$Item)"),
		withWhere("name = 'v$session'"), withWhere(`a REGEXP '^a$|^\\$b$'`), withWhere("1 -- $Id: x $\n/* $dt */"), withWhere("hash = '$2a$10$abc'"),
		withWhere("a = '$trick'"), strings.Replace(withWhere("a = '@b' AND c = '@{d}'"), "@", `\u0024`, 2),
		readerOf(`"jdbc:mysql://h/d"`, `"session": "SET search_path = \"$user\", public"`),
		withMongoQuery(`"{a: {$gt: 1}, '$or': [{\"b.$id\": {\"$in\": [1]}}]}"`), withMongoQuery(`{"$expr": {"$gt": ["$a", "$b"]}}`),
		withMongoQuery(`"{$expr: {$gt: ['$a', '$b']}}"`), withMongoQuery(`{"a": {"$regex": "^x$"}}`),
		withFileWriter(`"path": "/out", "nullFormat": "$null$", "fieldDelimiter": "|$|"`), withFileWriter(`"path": "/out", "header": ["US$price", "in $"]`),
	} {
		if file, err := loadBothWays(t, text, datax.Options{Vars: vars{"trick": "$a ${b}"}}); err != nil || len(file.Warnings) > 0 {
			t.Errorf("%s: got %v, %v", text, file, err)
		}
	}
	for _, text := range []string{
		readerOf(`"jdbc:mysql://h/d"`, `"password": "$ecret"`), readerOf(`"jdbc:mysql://h/d?password=pa$word"`, ""),
		readerOf(`"jdbc:mysql://h/d"`, `"remark": "for ${dt}"`),
	} {
		parseJob(t, text, datax.Options{})
	}
}

func TestAKeyThatWouldNotDecideWhatItWasMeantToStopsTheLoad(t *testing.T) {
	const url = `"jdbc:mysql://h/d"`
	sqlWriter := func(inConnection, more string) string {
		return jobText("mysqlreader", `{"username": "u", "column": "*", "where": "a > 1", "connection": {"jdbcUrl": `+url+`, "table": "s"}}`,
			"mysqlwriter", `{"username": "u", "column": "*", "connection": [{"jdbcUrl": `+url+`, "table": "t", `+inConnection+`}], `+more+`}`)
	}
	for text, want := range map[string]string{
		readerOf(url, `"wehre": "a > 5"`):                   `did you mean "where"`,
		readerOf(url, `"Where": "a > 5", "where": ""`):      `did you mean "where"`,
		readerOf(url+`, "where": "a > 5"`, ""):              `"where" belongs in job.content[0].reader.parameter`,
		readerOf(url, `"querySql": "SELECT 1"`):             `"querySql" belongs in job.content[0].reader.parameter.connection`,
		readerOf(url, `"incremental": {"column": "id"}`):    `"incremental" belongs in job.content[0]`,
		readerOf(url, `"where": "a > 5", "where": "b > 5"`): "repeated",
		sqlWriter("", `"presql": ["TRUNCATE t"]`):           `did you mean "preSql"`,
		sqlWriter("", `"write_mode": "update"`):             `did you mean "writeMode"`,
		sqlWriter(`"preSql": "TRUNCATE t"`, ""):             `"preSql" belongs in`,
		sqlWriter("", `"truncate": true`):                   "no effect here",
		withFileWriter(`"path": "/out", "where": "a > 5"`):  "no effect here",
		withSetting(`{"dryrun": true}`, ""):                 `did you mean "dryRun"`,
		withSetting(`{}`, `"setting": {"dryRun": true}`):    `"setting" belongs in job`,

		// These decide nothing.
		readerOf(url, `"wehre": ""`): "", readerOf(url, `"splitPK": "id"`): "", readerOf(url, `"where": "a", "wehre": "b"`): "",
		readerOf(url, `"where": "a", "where": "a"`): "", readerOf(url, `"writeMode": "insert"`): "",
		sqlWriter("", `"where": "a > 1"`): "", sqlWriter("", `"truncate": false`): "", sqlWriter("", `"table": "t"`): "",
	} {
		file, err := loadBothWays(t, text, datax.Options{})
		if want == "" && (err != nil || len(file.Warnings) != 1) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
		parseJob(t, text, datax.Options{Legacy: true})
	}
}

func TestDataXsOwnCoreFileChangesNothing(t *testing.T) {
	for _, strict := range []bool{false, true} {
		text := withFileWriter(`"path": "/out"`)
		want := parseJob(t, text, datax.Options{Strict: strict})
		got := parseJob(t, text, datax.Options{Strict: strict, Core: filepath.Join("testdata", "core.json")})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestTheSitesSettingsHoldWhereTheJobHasNone(t *testing.T) {
	core := tempFile(t, "core.json", `{"common": {"column": {"timeZone": "Asia/Tokyo", "datetimeFormat": "dd.MM.yyyy HH:mm"}},
		"job": {"setting": {"errorLimit": {"record": 5}, "onDelimiter": "replace", "round": true}}}`)
	dir := t.TempDir()
	text := jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a,b"}, {"type": "date", "value": "2024-03-04 05:06:00"}]}`,
		"txtfilewriter", fmt.Sprintf(`{"path": %q, "fileName": "f", "writeMode": "truncate"}`, dir))
	sent, err := datax.Portable(tempFile(t, "job.json", text), datax.Options{Core: core})
	systemtest.Must(t, err)
	for _, file := range []*datax.File{parseJob(t, text, datax.Options{Core: core, Strict: true}), parseJob(t, string(sent), datax.Options{})} {
		runJob(t, file)
		if got := onlyFile(t, dir); got != "a b,04.03.2024 05:06\n" || file.Job.Zone.String() != "Asia/Tokyo" || file.Job.ErrorLimit.Rows != 5 || len(file.Unanswered) > 0 {
			t.Errorf("got %q from %+v", got, file)
		}
	}

	own := parseJob(t, withSetting(`{"errorLimit": {"percentage": 0.1}}`, `"common": {"column": {"timeZone": "UTC"}}`), datax.Options{Core: core}).Job
	if own.ErrorLimit != (haul.ErrorLimit{Fraction: 0.1}) || own.Zone.String() != "UTC" || own.Notation == nil {
		t.Errorf("got %+v", own)
	}
	wantLoadError(t, text, datax.Options{Core: tempFile(t, "core.json", "{\n\"common\": {\"column\": {\"timeZone\": \"Mars\"}}}")}, "core.json:2:23: common.column.timeZone")
	wantLoadError(t, text, datax.Options{Core: tempFile(t, "core.json", text)}, "without job.content")
	wantLoadError(t, text, datax.Options{Core: "gone.json"}, "gone.json")
}

func TestAJobUnderWayKeepsItsLeniency(t *testing.T) {
	got, _, err := writeWithPlugin(t, "txtfilewriter", `"fieldDelimiter": ","`, datax.Options{Legacy: true}, haul.Row("a,b"))
	if limit := parseJob(t, withSetting("{}", ""), datax.Options{Legacy: true}).Job.ErrorLimit; err != nil || got != "a b\n" || limit.Rows != haul.Unlimited {
		t.Errorf("got %q, %v, %v", got, err, limit)
	}
}

func TestResumingAndSharingSettings(t *testing.T) {
	job := parseJob(t, withSetting(`{"resumeWithinSeconds": 90, "sharedTargets": true}`, ""), datax.Options{Strict: true}).Job
	if job.ResumeWithin.Seconds() != 90 || !job.SharedTargets {
		t.Errorf("got %+v", job)
	}
}

package datax_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/odpstest"
)

func odpsVars(s *odpstest.Server) vars {
	return vars{"odps": s.TunnelEndpoint, "project": s.Name, "accessId": s.AccessID, "accessKey": s.AccessKey}
}

func odpsParameter(more string) string {
	return `{"odpsServer": "${odps}/api", "project": "${project}", "accessId": "${accessId}", "accessKey": "${accessKey}", "table": "t", ` + more + `}`
}

// readODPS returns the sorted lines that odpsreader gives, and the log.
func readODPS(t *testing.T, s *odpstest.Server, strict bool, parameter string) (lines, log string, err error) {
	var out, logged strings.Builder
	file := parseJob(t, jobText("odpsreader", odpsParameter(parameter), "streamwriter", `{"fieldDelimiter": "|"}`),
		datax.Options{Vars: odpsVars(s), Stdout: &out, Strict: strict})
	file.Job.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	_, err = haul.Run(t.Context(), file.Job)
	return strings.Join(slices.Sorted(strings.Lines(out.String())), ""), logged.String(), err
}

func odpsDays(t *testing.T) *odpstest.Server {
	s := odpstest.Start(t, "create table t (id bigint) partitioned by (ds string, hh string)")
	for i, spec := range []string{"ds=20240101,hh=01", "ds=20240101,hh=10", "ds=20240131,hh=01", "ds=20240201,hh=02"} {
		s.Insert("t", spec, odpstest.Row{int64(i)})
	}
	return s
}

func TestODPSReaderChoosesPartitions(t *testing.T) {
	s := odpsDays(t)
	for partition, want := range map[string]string{
		`"ds=202401*,hh=*"`:                  "0|01 1|10 2|01",
		`"*"`:                                "0|01 1|10 2|01 3|02",
		`["HH = '01' / ds='20240101'"]`:      "0|01",
		`"ds=2024.*,hh=0[2-9]"`:              "3|02",
		`["ds=*,hh=01", "ds=20240131,hh=*"]`: "0|01 2|01",
		`["/*query*/ ds >= '20240101' and ds < '20240201'", "/*query*/ hh = 1"]`: "0|01 1|10 2|01",
		`"/*query*/ ds = (select max(ds) from DataXODPSReaderPPR)"`:              "3|02",
		`"ds=1999*,hh=*", "successOnNoPartition": true`:                          "",
	} {
		lines, _, err := readODPS(t, s, false, `"column": ["ID", "hh"], "isCompress": true, "splitMode": "partition", "partition": `+partition)
		if got := strings.Join(strings.Fields(lines), " "); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", partition, got, err, want)
		}
	}
	for partition, want := range map[string]string{
		`[]`:                  `a partition is required; for all of them, write "ds=*,hh=*"`,
		`"ds=20240101"`:       "it must name the levels ds, hh",
		`"ds=1999*,hh=*"`:     "none of its 4 partitions matches",
		`"/*query*/ day = 1"`: "no such column: day",
	} {
		if _, _, err := readODPS(t, s, false, `"column": "*", "partition": `+partition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", partition, err, want)
		}
	}
}

func TestODPSReaderTellsOfAMissingPartition(t *testing.T) {
	s := odpsDays(t)
	const parameter = `"column": ["id", "'x'"], "partition": ["ds=20240201,hh=02", "ds=20240202,hh=02"]`
	if lines, log, err := readODPS(t, s, false, parameter); err != nil || lines != "3|x\n" || !strings.Contains(log, "ds=20240202") {
		t.Errorf("got %q, %v, and the log %q", lines, err, log)
	}
	if _, _, err := readODPS(t, s, true, parameter); err == nil || !strings.Contains(err.Error(), "ds=20240202") {
		t.Errorf("a strict job got %v", err)
	}
}

func TestODPSReaderSpellsNestedValuesAsDataXDoes(t *testing.T) {
	s := odpstest.Start(t, "create table t (a array<bigint>, m map<string,bigint>, st struct<ok:boolean,at:datetime>)")
	s.Insert("t", "", odpstest.Row{[]any{int64(1), nil}, odpstest.Map{Keys: []any{"k"}, Values: []any{int64(2)}}, []any{true, int64(0)}})
	lines, _, err := readODPS(t, s, false, `"column": ["*"]`)
	if want := `[1,null]|{"k":"2"}|{"ok":"true","at":"1970-01-01 08:00:00"}` + "\n"; err != nil || lines != want {
		t.Errorf("got %q, %v, want %q", lines, err, want)
	}
	if _, _, err := readODPS(t, s, false, `"column": ["*"], "partition": "pt=1"`); err == nil || !strings.Contains(err.Error(), "not partitioned") {
		t.Errorf("got %v for a partition of a table that has none", err)
	}
}

func TestODPSReaderSendsItsTokenAndPackageProject(t *testing.T) {
	s, sent := odpsDays(t), make(chan string, 1)
	s.Inject(odpstest.Download, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		sent <- r.Header.Get("authorization-sts-token") + " " + r.URL.Query().Get("curr_project")
		serve(w, r)
	})
	_, _, err := readODPS(t, s, true, `"column": ["id"], "partition": "*", "securityToken": "temporary", "packageAuthorizedProject": "ours"`)
	if err != nil {
		t.Fatal(err)
	}
	if got := <-sent; got != "temporary ours" {
		t.Errorf("sent %q", got)
	}
}

func TestODPSWriter(t *testing.T) {
	old, fresh := odpstest.Row{int64(0), "old"}, odpstest.Row{int64(1), ""}
	type tables = map[string][]odpstest.Row
	const static, dynamic = `"column": ["*"], `, `"column": ["id", "name", "pt"], "truncate": true`
	const date = `, {"type": "date", "value": "2025-01-15 23:30:00"}`
	for _, c := range []struct {
		parameter, level string
		want             tables
	}{
		{static + `"truncate": true, "partition": "pt='a'"`, "", tables{"pt=a": {fresh}}},
		{static + `"truncate": "false", "partition": "pt=a", "emptyAsNull": true`, "", tables{"pt=a": {old, {int64(1), nil}}}},
		{static + `"truncate": false, "partition": "pt=b", "blockSizeInMB": 1, "consistencyCommit": true`, "", tables{"pt=a": {old}, "pt=b": {fresh}}},
		{static + `"truncate": false, "partition": "pt=b", "preSql": ["drop table t", "create table t (id bigint, name string) partitioned by (pt string)"]`,
			"", tables{"pt=b": {fresh}}},
		{static + `"truncate": true, "partition": "pt=b", "postSql": ["drop table t"]`, "", nil},
		{static + `"truncate": true, "supportDynamicPartition": true, "partitionFormatType": "custom",
			"customPartitionColumns": [{"name": "pt", "valueMode": "a"}]`, "", tables{"pt=a": {fresh}}},
		{dynamic, `, {"value": "a"}`, tables{"pt=a": {fresh}}},
		{dynamic, date, tables{"pt=a": {old}, "pt=1736955000000": {fresh}}},
		{dynamic + `, "partitionColumnMapping": [{"name": "PT", "dateFormat": "yyyyMMdd"}]`, date, tables{"pt=a": {old}, "pt=20250115": {fresh}}},
		{dynamic + `, "partitionColumnMapping": [{"name": "pt", "dateFormat": "yyyy"}]`, `, {"value": "2025-01-15"}`, tables{"pt=a": {old}, "pt=2025": {fresh}}},
		{dynamic + `, "partitionColumnMapping": [{"name": "pt", "srcDateFormat": "dd/MM/yyyy", "dateFormat": "yyyyMM"}]`,
			`, {"value": "15/01/2025"}`, tables{"pt=a": {old}, "pt=202501": {fresh}}},
	} {
		s := odpstest.Start(t, "create table t (id bigint, name string) partitioned by (pt string)")
		s.Insert("t", "pt=a", old)
		file := parseJob(t, jobText("streamreader", fmt.Sprintf(`{"sliceRecordCount": 1, "column": [{"value": "1"}, {"value": ""}%s]}`, c.level),
			"odpswriter", odpsParameter(c.parameter)), datax.Options{Vars: odpsVars(s)})
		runJob(t, file)
		if diff := cmp.Diff(c.want, s.Rows("t")); diff != "" || len(file.Warnings) > 0 {
			t.Errorf("%s: %v\n%s", c.parameter, file.Warnings, diff)
		}
	}
}

func TestODPSMistakes(t *testing.T) {
	wantLoadError(t, jobText(
		"odpsreader", odpsParameter(`"column": ["*"], "partition": ["20240101", "ds=(", "/*query*/", "/*query*/ 1; select 2"], "preSql": ["select 1"], "maxRetryTime": 11`),
		"odpswriter", `{"blockSizeInMB": 513, "overLengthRule": "truncate", "calendarType": "japanese"}`), datax.Options{},
		"partition[0]: must be name=value", "partition[1]: error parsing regexp", "partition[2]: needs a condition",
		"partition[3]: must be one condition", "preSql: not supported",
		"maxRetryTime: must be from 1 to 10", "odpsServer: is required", "truncate: is required", "blockSizeInMB: must be at most 512",
		"overLengthRule: not supported", "calendarType: not supported")
}

package datax_test

import (
	"bytes"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// beijingMillis is the DATETIME that shows this reading in DataX's default zone.
func beijingMillis(reading time.Time) int64 { return reading.Add(-8 * time.Hour).UnixMilli() }

func wantODPSLines(t *testing.T, want []string, text string) {
	t.Helper()
	slices.Sort(want)
	got := slices.Sorted(strings.Lines(text))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is %q, want %q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %d lines, want %d", len(got), len(want))
	}
}

func TestODPSToHDFSTextJob(t *testing.T) {
	nameNode := testenv.Get(t, "HDFS")
	s := odpstest.Start(t, "create table events (id bigint, name string, ok boolean, score double, ratio float, at datetime) "+
		"partitioned by (pt string, year string)")
	rows := []odpstest.Row{{int64(math.MinInt64), nil, nil, nil, nil, nil}}
	want := []string{"-9223372036854775808|||||\n"}
	for n := range 35_000 { // enough for three splits
		at := time.Date(2025, 1, 15, 0, 0, n, 123e6, time.UTC)
		rows = append(rows, odpstest.Row{int64(n), fmt.Sprint(`"事件" `, n), n%2 == 0, float64(n) + 0.25, float32(0.1), beijingMillis(at)})
		want = append(want, fmt.Sprintf("%d|\"事件\" %[1]d|%t|%[1]d.25|0.1|%[3]s.123\n", n, n%2 == 0, at.Format(time.DateTime)))
	}
	s.Insert("events", "pt=20250115000000,year=2025", rows...)
	s.Insert("events", "pt=20250115000000,year=20250", rows[0])
	s.Insert("events", "pt=20250116000000,year=2025", rows[0])
	s.Inject(odpstest.Download, odpstest.Halfway(nil))

	folder := systemtest.NewFolder(t, hdfs.Cluster{NameNodes: []string{nameNode}}, hdfstest.Root)
	folder.Write("events/events__earlier", []byte("kept\n"))
	v := odpsVars(s)
	v["fs"], v["dir"] = "hdfs://"+nameNode, folder.Path
	job := loadJob(t, "odps-to-hdfs-text.json", v)
	runJob(t, job)

	var got []byte
	for name := range folder.Sizes("events") {
		got = append(got, folder.Read("events/"+name)...)
	}
	wantODPSLines(t, append(want, "kept\n"), string(got))
	if downloads := s.Calls(odpstest.Download); downloads < 4 || len(job.Warnings) > 0 {
		t.Errorf("%d downloads for three channels and a break, and the warnings %v", downloads, job.Warnings)
	}
}

func TestODPSToKerberosORCJob(t *testing.T) {
	python, cluster := testenv.Get(t, "PYARROW"), hdfstest.Secure(t)
	s := odpstest.Start(t, "create table customers (born_on date, unread string, seen_at datetime, nickname string, customer_id bigint)")
	rows := []odpstest.Row{
		{nil, nil, nil, nil, int64(math.MaxInt64)},
		{int64(-719162), nil, beijingMillis(time.Date(1969, 12, 31, 23, 59, 58, 5e8, time.UTC)), "", int64(-1)},
		{int64(2932896), nil, int64(0), "a|b", int64(-2)},
	}
	want := []string{
		"9223372036854775807;None;None;None\n", "-1;;1969-12-31 23:59:58.500000;0001-01-01\n", "-2;a|b;1970-01-01 08:00:00;9999-12-31\n",
	}
	for n := range 12_000 {
		seen, born := time.Date(2025, 1, 15, 0, n, 0, 7e6, time.UTC), time.Unix(0, 0).UTC().AddDate(0, 0, n-6000)
		rows = append(rows, odpstest.Row{int64(n - 6000), "x", beijingMillis(seen), fmt.Sprint("客户🚚", n), int64(n)})
		want = append(want, fmt.Sprintf("%d;客户🚚%[1]d;%s.007000;%s\n", n, seen.Format(time.DateTime), born.Format(time.DateOnly)))
	}
	s.Insert("customers", "", rows...)

	folder, login := systemtest.NewFolder(t, cluster.System, hdfstest.Root), cluster.System.Kerberos
	systemtest.Must(t, folder.Conn.MkdirAll(t.Context(), folder.Join("customers")))
	v := odpsVars(s)
	v["fs"], v["dir"], v["keytab"], v["principal"] = "hdfs://"+cluster.System.NameNodes[0], folder.Path, login.Keytab, login.Principal
	v["datanode"] = "127.0.0.1:0" // only a DataNode reads it
	job, err := datax.Load(filepath.Join("testdata", "jobs", "odps-to-kerberos-orc.json"), datax.Options{
		Vars: v,
		LookupEnv: func(name string) (string, bool) {
			value, ok := vars{"KRB5_CONFIG": login.Config}[name]
			return value, ok
		},
	})
	systemtest.Must(t, err)
	runJob(t, job)
	if len(job.Warnings) > 0 {
		t.Error(job.Warnings)
	}

	const script = `
import io, sys, pyarrow.orc
table = pyarrow.orc.read_table(io.BytesIO(sys.stdin.buffer.read()))
schema = [f"{field.name} {field.type}" for field in table.schema]
assert schema == ["col1 int64", "col2 string", "col3 timestamp[ns]", "col4 date32[day]"], schema
for row in table.to_pylist():
    print(*row.values(), sep=";")`
	var got []byte
	for name := range folder.Sizes("customers") {
		command := exec.CommandContext(t.Context(), python, "-X", "utf8", "-c", script)
		command.Stdin, command.Stderr = bytes.NewReader(folder.Read("customers/"+name)), t.Output()
		printed, err := command.Output()
		systemtest.Must(t, err)
		got = append(got, printed...)
	}
	wantODPSLines(t, want, string(got))
}

package odps_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/odps"
)

// The TestProject tests run on the live service when its variables are set.

const sampleColumns = "(id bigint not null, n bigint, d double, b boolean, s string, bin binary, de decimal(38,10), " +
	"day date, dt datetime, ts timestamp, ntz timestamp_ntz)"

func sample() haultest.Table {
	return haultest.Sample(
		haul.Column{Name: "n", Kind: haul.KindLong}, haul.Column{Name: "d", Kind: haul.KindDouble}, haul.Column{Name: "b", Kind: haul.KindBool},
		haul.Column{Name: "s", Kind: haul.KindString}, haul.Column{Name: "bin", Kind: haul.KindBytes},
		haul.Column{Name: "de", Kind: haul.KindDecimal, Precision: 38, Scale: 10}, haul.Column{Name: "day", Kind: haul.KindDate},
		haul.Column{Name: "dt", Kind: haul.KindInstant, Scale: 3}, haul.Column{Name: "ts", Kind: haul.KindInstant, Scale: 9},
		haul.Column{Name: "ntz", Kind: haul.KindDateTime, Scale: 9})
}

func TestProjectReaderConforms(t *testing.T) {
	o := newOfficial(odpstest.LiveOrStart(t))
	table, data := o.create(t, sampleColumns), sample()
	must(t, o.upload(table, data.Records))
	t.Run("plain", func(t *testing.T) {
		haultest.Reader(t, odps.Reader{Service: o.service(), Table: table}, data, haultest.Versioned())
	})
	t.Run("compressed", func(t *testing.T) {
		haultest.Reader(t, odps.Reader{Service: o.service(), Table: table, Compress: true}, data)
	})
}

func TestProjectWriterConforms(t *testing.T) {
	project := odpstest.LiveOrStart(t)
	o, fake := newOfficial(project), project.Fake
	for name, mode := range map[string]odps.Mode{"append": odps.Append, "overwrite": odps.Overwrite} {
		t.Run(name, func(t *testing.T) {
			haultest.Writer(t, func(t *testing.T, _ haul.Schema) haultest.Target {
				table := o.create(t, sampleColumns)
				log := o.create(t, "(id bigint)")
				// Small blocks, so that an aborted attempt has uploaded some.
				w := odps.Writer{Service: o.service(), Table: table, Mode: mode, BlockBytes: 64 << 10}
				target := haultest.Target{
					Writer:   w,
					ReadBack: func(context.Context) ([]haul.Record, error) { return o.download(table, "") },
					WithColumns: func(list []string) haul.Writer {
						w := w
						w.Columns = list
						return w
					},
					WithStatements: func(before, after []string) haul.Writer {
						w := w
						w.Before, w.After = before, after
						return w
					},
					Log:     func(entry int) string { return fmt.Sprintf("insert into %s values (%d)", log, entry) },
					ReadLog: func(context.Context) ([]haul.Record, error) { return o.download(log, "") },
					Limited: []string{"de", "dt"},
					Typed:   []string{"dt"},
				}
				if mode == odps.Overwrite {
					target.WithColumns = nil // its runs do not add up
				}
				if fake != nil {
					target.LoseStaging = func(context.Context) error {
						fake.ExpireSessions()
						return nil
					}
				}
				return target
			}, sample(), haultest.Versioned())
		})
	}
}

func TestProjectOverwritingTwiceLeavesOneRow(t *testing.T) {
	o := newOfficial(odpstest.LiveOrStart(t))
	w := odps.Writer{Service: o.service(), Table: o.create(t, "(id bigint)"), Mode: odps.Overwrite}
	must(t, write(t, w, haul.Row(1)))
	must(t, write(t, w, haul.Row(1)))
	o.want(t, w.Table, "", haul.Row(1))

	w.Mode = odps.Append
	must(t, write(t, w, haul.Row(1)))
	o.want(t, w.Table, "", haul.Row(1), haul.Row(1))
}

func TestProjectCreatesAndOverwritesPartitions(t *testing.T) {
	o := newOfficial(odpstest.LiveOrStart(t))
	table := o.create(t, "(id bigint) partitioned by (dt string, region string)")
	w := odps.Writer{Service: o.service(), Table: table, Mode: odps.Overwrite}
	must(t, write(t, w, haul.Row(1, "d1", "eu"), haul.Row(2, "d1", "us"), haul.Row(3, "d2", "eu"), haul.Row(4, "d1", "eu")))
	o.want(t, table, "dt=d1,region=eu", haul.Row(1), haul.Row(4))

	w.Partition = "dt=d1"
	must(t, write(t, w, haul.Row(5, "eu"), haul.Row(6, "asia")))
	w.Partition = " REGION = 'eu' / dt=d2"
	must(t, write(t, w, haul.Row(7)))
	w.Partition = "dt=d3,region=eu"
	must(t, write(t, w, haul.Row(8)))
	wantRead(t, odps.Reader{Service: o.service(), Table: table, Columns: []string{"id", "dt", "region"}},
		haul.Row(5, "d1", "eu"), haul.Row(2, "d1", "us"), haul.Row(6, "d1", "asia"), haul.Row(7, "d2", "eu"), haul.Row(8, "d3", "eu"))
}

func TestProjectKeepsFarDatesInAnyZone(t *testing.T) {
	o := newOfficial(odpstest.LiveOrStart(t))
	dates := []haul.Record{{day(9999, 12, 31)}, {day(1, 1, 1)}, {day(1969, 12, 31)}}
	for _, hours := range []int{8, -8} {
		table := o.create(t, "(day date)")
		_, err := haul.Run(t.Context(), haul.Job{
			Reader: source(dates...), Writer: odps.Writer{Service: o.service(), Table: table}, Zone: time.FixedZone("", hours*3600),
		})
		must(t, err)
		o.want(t, table, "", dates...)
		wantRead(t, odps.Reader{Service: o.service(), Table: table}, dates...)
	}
}

// everyType is the rows that PyODPS uploads and expects.
func everyType(t *testing.T) []haul.Record {
	parse := func(kind haul.Kind, text string) haul.Value {
		v, err := haul.Parse(kind, []byte(text), time.UTC)
		must(t, err)
		return v
	}
	return []haul.Record{
		haul.Row(1, 127, 32767, math.MaxInt32, int64(math.MaxInt64), 1.5, 0.1, true,
			parse(haul.KindDecimal, "99999999999999999999.999999999999999999"), "a\tb\n\"数据\" 🚚", "abcd", "数据库", []byte{0, 0xff},
			day(9999, 12, 31), parse(haul.KindInstant, "2025-01-15 08:30:00.123"), parse(haul.KindInstant, "2025-01-15 08:30:00.123456789"),
			parse(haul.KindDateTime, "2024-02-29 23:59:59.000000001"), `{"k": [1, null]}`,
			`[1,null,-9223372036854775807]`, `{"x":[0.5,null],"y":null}`, `{"name":"Li \"Lei\"","born":"1969-12-31","ok":false,"raw":"AQI="}`),
		haul.Row(2, -128, -32768, math.MinInt32, int64(-math.MaxInt64), -0.25, math.Inf(-1), false,
			parse(haul.KindDecimal, "-0.0005"), "", "数据数据", "", []byte{},
			day(1, 1, 1), time.Unix(-2, 0), time.Unix(-2, 0), parse(haul.KindDateTime, "1970-01-01 00:00:00"), `"text"`,
			`[]`, `{}`, `{"name":null,"born":null,"ok":null,"raw":null}`),
		append(haul.Row(3), make(haul.Record, 20)...),
	}
}

func TestProjectReadsWhatPyODPSWrote(t *testing.T) {
	o := newOfficial(odpstest.LiveOrStart(t))
	table := o.create(t, odpstest.EveryType)
	must(t, o.PyODPS(t, "upload", table, "pt=a", "raw"))
	wantRead(t, odps.Reader{Service: o.service(), Table: table}, everyType(t)...)
}

func TestProjectWritesWhatPyODPSReads(t *testing.T) {
	o := newOfficial(odpstest.LiveOrStart(t))
	table := o.create(t, odpstest.EveryType)
	must(t, write(t, odps.Writer{Service: o.service(), Table: table, Partition: "pt=a"}, everyType(t)...))
	wantRead(t, odps.Reader{Service: o.service(), Table: table}, everyType(t)...)
	must(t, o.PyODPS(t, "compare", table, "pt=a", "raw"))
}

// The way to the live service, down to finding its tunnel, is walked with a stand-in at the end of it.
func TestCredentialsLeadEveryClientToTheirProject(t *testing.T) {
	s := odpstest.Start(t)
	for name, value := range map[string]string{
		"ENDPOINT": s.Endpoint, "TUNNEL": "", "PROJECT": s.Name, "ACCESS_ID": s.AccessID, "ACCESS_KEY": s.AccessKey,
	} {
		t.Setenv("HAUL_TEST_ODPS_"+name, value)
	}
	t.Run("Go SDK", TestProjectOverwritingTwiceLeavesOneRow)
	t.Run("PyODPS", TestProjectWritesWhatPyODPSReads)
	if s.Calls(odpstest.FindTunnel) == 0 || s.Calls(odpstest.Commit) == 0 {
		t.Error("the tests did not use the project that the variables name")
	}
}

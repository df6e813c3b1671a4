package orc

import (
	"bytes"
	"path/filepath"
	"testing"
	"time"

	pb "github.com/scritchley/orc/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/formattest"
)

func columnOf(kind haul.Kind, texts ...string) haultest.Table {
	table := oneColumn(kind)
	for _, text := range texts {
		table.Records = append(table.Records, haul.Record{parsed(kind, text)})
	}
	return table
}

func TestTimestampsAreReadOnTheirWritersClock(t *testing.T) {
	t.Parallel()
	noons := columnOf(haul.KindDateTime, "2024-01-01 12:00:00", "2024-07-01 12:00:00").Records
	var data []byte
	for _, zone := range []string{"Asia/Shanghai", "America/Los_Angeles", "Etc/GMT-8"} {
		path := filepath.Join(t.TempDir(), "zone.orc")
		python(t, "PYORC", "pushdown.py", "zone", zone, path)
		data = formattest.Load(t, path)
		sameRows(t, decode(t, data), noons)
	}
	// Only Java spells a zone this way. The two names mean the same, and are as long.
	sameRows(t, decode(t, replace(t, data, "Etc/GMT-8", "GMT+08:00")), noons)
	formattest.Refuses(t, Format{}, replace(t, data, "Etc/GMT-8", "Mars/Base"), `unknown time zone "Mars/Base"`)
}

func TestTheJobsZoneShiftsNoWallClock(t *testing.T) {
	t.Parallel()
	schema := haul.Schema{{Name: "date", Kind: haul.KindDate}, {Name: "wall", Kind: haul.KindDateTime}, {Name: "instant", Kind: haul.KindDateTime}}
	date, noon := parsed(haul.KindDate, "2024-01-01"), parsed(haul.KindDateTime, "2024-01-01 12:00:00")
	task := haul.Task{Load: haul.Load{Schema: schema}, Tally: &formattest.Rows{}}
	task.Zone = must(time.LoadLocation("Asia/Shanghai"))
	var out bytes.Buffer
	e := must(Format{}.NewEncoder(&out, task))
	if err := e.Encode([]haul.Record{{date, noon, haul.Instant(time.Date(2024, 1, 1, 4, 0, 0, 0, time.UTC))}}); err != nil || e.Close() != nil {
		t.Fatal(err)
	}
	want := []haul.Record{{date, noon, noon}}
	sameRows(t, decode(t, out.Bytes()), want)
	sameRows(t, parseRows(t, schema, pyarrow(t, "read", save(t, out.Bytes()))), want)
}

func TestFarDatesAreExact(t *testing.T) {
	t.Parallel()
	times := columnOf(haul.KindDateTime, "0001-01-01 00:00:00", "1582-10-10 01:02:03.5", "9999-12-31 23:59:59.999999999")
	sameRows(t, decode(t, encode(t, Format{}, times)), times.Records)
	dates := columnOf(haul.KindDate, "0001-01-01", "1582-10-10", "1969-12-31", "9999-12-31")
	data := encode(t, Format{}, dates)
	sameRows(t, decode(t, data), dates.Records)
	sameRows(t, parseRows(t, dates.Schema, pyarrow(t, "read", save(t, data))), dates.Records)
}

func TestOldJavaFilesCountDaysByTheJulianCalendar(t *testing.T) {
	data := encode(t, Format{Compression: None}, columnOf(haul.KindDate, "1000-01-06", "1582-10-14", "1582-10-15"))
	data = editTail(t, data, func(_ *pb.PostScript, f *pb.Footer) { f.Writer, f.XXX_unrecognized = nil, nil })
	sameRows(t, decode(t, data), columnOf(haul.KindDate, "1000-01-01", "1582-10-04", "1582-10-15").Records)
}

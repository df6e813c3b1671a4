package orc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// rising has values that grow with the row's number, so that filters can skip, and NULLs in its
// second and fourth row groups only.
func rising(rows int) (Format, haultest.Table) {
	f := Format{Columns: []Column{
		{"id", "bigint"}, {"tiny", "tinyint"}, {"int", "int"}, {"float", "float"}, {"double", "double"},
		{"money", "decimal(17,2)"}, {"wide", "decimal(38,10)"}, {"unique", "string"}, {"repeated", "varchar(9)"}, {"char", "char(6)"},
		{"binary", "binary"}, {"bool", "boolean"}, {"date", "date"}, {"timestamp", "timestamp"},
	}}
	table := haultest.Table{Schema: make(haul.Schema, len(f.Columns))}
	for i := range rows {
		n := i - rows/2
		record := haul.Row(i, n/200, n*7, float32(n)/4, float64(n)/3,
			fmt.Sprintf("%d.25", n), fmt.Sprintf("%d00000000000000000001.0000000001", i+1), fmt.Sprintf("数%030d", i), fmt.Sprint("k", i/9000), fmt.Sprint("c", i/9000),
			[]byte{byte(i)}, i > 15000 && i%3 == 0, haul.Date(time.Unix(int64(n)*secondsPerDay, 0).UTC()), haul.DateTime(time.UnixMilli(17e11+int64(n)*1250).UTC()))
		if i/groupRows%2 == 1 && i%7 == 0 {
			clear(record[1:])
		}
		table.Records = append(table.Records, record)
	}
	return f, table
}

func TestApacheORCFiltersAndSeeksByOurIndexAndStatistics(t *testing.T) {
	t.Parallel()
	const rows = 35_000
	f, table := rising(rows)
	f.Compression, f.StripeBytes = None, 1500<<10
	plain := save(t, encode(t, f, table))
	f.Compression, f.StripeBytes = Zlib, 0
	reports := json.NewDecoder(bytes.NewReader(python(t, "PYORC", "pushdown.py", "probe", plain, save(t, encode(t, f, table)))))
	for _, stripes := range []int{2, 1} {
		var got struct {
			Rows, Stripes int
			Faults        []string
		}
		if err := reports.Decode(&got); err != nil || got.Rows != rows || got.Stripes != stripes || len(got.Faults) > 0 {
			t.Errorf("got %+v, %v, want %d rows in %d stripes", got, err, rows, stripes)
		}
	}
}

func TestBoundsOfLongTextAreShortAndStillEncloseIt(t *testing.T) {
	for _, unit := range []string{"a", "数", "\U0010FFFF", "\uD7FF"} {
		text := strings.Repeat(unit, 2*maxBoundSize)
		var s statistics
		s.addText([]byte(text))
		s.count++
		bounds := s.message(hivetype.Type{}).GetStringStatistics()
		if low, high := bounds.GetMinimum(), bounds.GetMaximum(); low > text || high < text || max(len(low), len(high)) > maxBoundSize+1 {
			t.Errorf("%q: the bounds are %.9q and %.9q, of %d and %d bytes", unit, low, high, len(low), len(high))
		}
	}
}

func TestNaNHidesNoRowFromFilters(t *testing.T) {
	var s statistics
	for _, f := range []float64{1, math.NaN(), 2} {
		s.addDouble(f)
		s.count++
	}
	if b := s.message(hivetype.Type{Kind: hivetype.Double}).GetDoubleStatistics(); !math.IsInf(b.GetMinimum(), -1) || !math.IsInf(b.GetMaximum(), 1) {
		t.Errorf("the bounds are %v", b)
	}
}

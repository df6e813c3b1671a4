package record_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul/record"
)

func TestNotationWritesAndReadsByItsPatterns(t *testing.T) {
	zone, moment := time.FixedZone("", 8*3600), time.Date(2024, 1, 2, 20, 20, 30, 5e8, time.UTC)
	european := record.Spellings{DateTime: "dd.MM.yyyy HH:mm", Date: "dd.MM.yyyy", Time: "HHmmss", Extra: []string{"MMM d, yyyy X"}}
	for _, c := range []struct {
		spellings record.Spellings
		value     any
		kind      record.Kind
		want      string
	}{
		{european, record.DateTime(moment), record.KindString, "02.01.2024 20:20"},
		{european, moment, record.KindString, "03.01.2024 04:20"},
		{european, record.Date(moment), record.KindString, "02.01.2024"},
		{european, 61 * time.Second, record.KindString, "000101"},
		{european, 25 * time.Hour, record.KindString, "only a time of day"},
		{european, nil, record.KindString, "NULL"},
		{european, " 02.01.2024 20:20", record.KindInstant, "2024-01-02T12:20:00Z"},
		{european, "02.01.2024", record.KindDate, "2024-01-02"},
		{european, "102030", record.KindTime, "10:20:30"},
		{european, "Jan 2, 2024 Z", record.KindDateTime, "2024-01-02 08:00:00"},
		{european, "2024-01-02T10:20:30.5", record.KindDateTime, "2024-01-02 10:20:30.5"},
		{european, "31.02.2024", record.KindDate, "no such day"},
		{european, "02.01.2024", record.KindString, "02.01.2024"},
		{record.Spellings{Date: "yyyy-dd-MM"}, "2024-02-01", record.KindDate, "2024-01-02"},
		{record.Spellings{Date: "yyyy-dd-MM"}, "2024-01-13", record.KindDate, "as yyyy-dd-MM, there is no such day"},
		{record.Spellings{Date: "yyyyMMdd"}, record.DateTime(moment), record.KindString, "2024-01-02 20:20:30.5"},
		{record.Spellings{Date: "yyyyMMdd"}, "100:00:00", record.KindTime, "100:00:00"},
		{record.Spellings{DateTime: "HH:mmXXX"}, record.DateTime(moment), record.KindString, "20:20+08:00"},
	} {
		n, err := record.NewNotation(c.spellings)
		if err != nil {
			t.Fatal(err)
		}
		got, err := n.Apply(record.Row(c.value)[0], c.kind, zone)
		if err == nil {
			got, err = got.Convert(c.kind, zone)
		}
		if err == nil && got.String() != c.want || err != nil && (c.want[0] < 'a' || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%v as %s: got %v, %v, want %s", c.value, c.kind, got, err, c.want)
		}
	}
}

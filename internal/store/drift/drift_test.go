package drift_test

import (
	"testing"

	"github.com/rowhaul/haul/internal/store/drift"
	"github.com/rowhaul/haul/record"
)

func TestWiderHoldsBothColumns(t *testing.T) {
	type column = record.Column
	integer := func(bits int, unsigned bool) column {
		return column{Kind: record.KindLong, Bits: bits, Unsigned: unsigned}
	}
	decimal := func(precision, scale int) column {
		return column{Kind: record.KindDecimal, Precision: precision, Scale: scale}
	}
	text := func(length int64) column { return column{Kind: record.KindString, Length: length} }
	for _, c := range []struct{ from, to, want column }{
		{integer(16, false), integer(32, false), integer(32, false)},
		{integer(32, true), integer(32, false), integer(33, false)},
		{integer(8, false), integer(16, true), integer(17, false)},
		{integer(0, false), integer(0, false), integer(0, false)},
		{decimal(4, 2), decimal(6, 1), decimal(7, 2)},
		{decimal(9, 0), integer(32, false), integer(32, false)},
		{decimal(10, 0), integer(32, false), decimal(10, 0)},
		{decimal(0, 0), decimal(6, 1), decimal(6, 1)},
		{text(9), text(2), text(9)},
		{text(9), text(0), text(0)},
		{text(0), text(2), text(2)},
		{text(3), integer(32, false), integer(32, false)},
		{column{Kind: record.KindString, Length: 3, Native: record.Native{Store: "mysql", Column: "a", Type: "varchar(3)"}}, integer(32, false), text(13)},
		{column{Kind: record.KindString, Native: record.Native{Store: "postgres", Column: "a", Type: "text"}}, text(2), text(0)},
	} {
		if got, wider := drift.Wider(c.from, c.to); got != c.want || wider != (c.want != c.to) {
			t.Errorf("%+v into %+v gives %+v, %t", c.from, c.to, got, wider)
		}
	}
	for n, want := range map[int64]bool{127: false, 128: true, -128: false, -129: true} {
		if drift.Outgrows(record.Long(n), integer(8, false)) != want {
			t.Errorf("%d is judged wrongly", n)
		}
	}
}

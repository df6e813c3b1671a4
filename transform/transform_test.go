package transform_test

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/transform"
	"github.com/rowhaul/haul/writer"
)

func Example() {
	members := reader.Memory(
		haul.Schema{{Name: "phone", Kind: haul.KindString}, {Name: "age", Kind: haul.KindLong}},
		haul.Row("13812345678", 30), haul.Row("13987654321", 12),
	)
	var out writer.Memory
	report, err := haul.Run(context.Background(), haul.Job{Reader: members, Writer: &out, Transforms: []haul.Transform{
		transform.DropIf("age", "<", "18"),
		transform.Replace("phone", 3, 4, "****"),
	}})
	fmt.Println(out.Records(), report.Filtered, err)
	// Output: [[138****5678 30]] 1 <nil>
}

// outcome tells what the transform makes of a row of one value.
func outcome(t *testing.T, step haul.Transform, value any) string {
	t.Helper()
	row := haul.Row(value)
	var out writer.Memory
	var reason string
	report, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Memory(haul.Schema{{Name: "c", Kind: row[0].Kind()}}, row), Transforms: []haul.Transform{step}, Writer: &out,
		Zone:     time.FixedZone("", 8*3600),
		OnReject: func(r haul.Rejection) error { reason = r.Column + ": " + r.Reason; return nil },
	})
	switch {
	case errors.Is(err, haul.ErrErrorLimit):
		return "bad " + reason
	case err != nil:
		return "refused: " + err.Error()
	case report.Filtered == 1:
		return "dropped"
	}
	return "=" + out.Records()[0][0].String()
}

func decimal(text string) haul.Value {
	v, err := haul.Decimal(text)
	if err != nil {
		panic(err)
	}
	return v
}

func TestTransforms(t *testing.T) {
	noon := time.Date(2024, 1, 2, 12, 0, 0, 0, time.UTC)
	for i, c := range []struct {
		step  haul.Transform
		value any
		want  string // a prefix, unless it begins with =
	}{
		{transform.Substr(0, 1, 2), "abcd", "=bc"},
		{transform.Substr("C", 1, math.MaxInt), "你好世界", "=好世界"},
		{transform.Substr(0, 4, 1), "abcd", "="},
		{transform.Substr(0, 5, 1), "abcd", "bad c: its text has 4 characters"},
		{transform.Substr(0, 0, 3), "😀ab", "=😀a"},
		{transform.Substr(0, 0, 2), "a😀b", "=a"},
		{transform.Substr(0, 2, 2), "a😀b", "=😀b"},
		{transform.Substr(0, 0, 2), nil, "=NULL"},
		{transform.Substr(0, 0, 2), 12345, "=12"},
		{transform.Substr(0, 11, 2), noon, "=20"},
		{transform.Substr(0, 0, 1), []byte{0xff}, "bad c: cannot convert"},
		{transform.Substr(0, -1, 1), "a", "refused: transform 1: a start or length is negative"},
		{transform.Substr(1, 0, 1), "a", "refused: transform 1: there is no column 1"},
		{transform.Substr("d", 0, 1), "a", `refused: transform 1: there is no column "d": the columns are c`},
		{transform.Replace(0, 1, 9, "*"), "abcd", "=a*"},
		{transform.Replace(0, 4, 0, "!"), "abcd", "=abcd!"},
		{transform.PadLeft(0, 6, "xyz"), "ab", "=xyzxab"},
		{transform.PadRight(0, 3, "好"), nil, "=好好好"},
		{transform.PadLeft(0, 2, "0"), "abc", "=ab"},
		{transform.PadLeft(0, 2, "0"), "a😀", "=a"},
		{transform.PadLeft(0, 2, ""), "a", "refused"},
		{transform.Digest(0, md5.New), "abc", "=900150983cd24fb0d6963f7d28e17f72"},
		{transform.Digest(0, md5.New), nil, "=d41d8cd98f00b204e9800998ecf8427e"},

		{transform.Date(0, "yyyyMMdd"), 20250115, "=2025-01-15"},
		{transform.Date(0, "yyyyMMdd"), decimal("20250115"), "=2025-01-15"},
		{transform.Date(0, "yyyyMMdd"), 2025115, "bad c"},
		{transform.Date(0, "yyyyMMdd"), 1704067200, "bad c"},
		{transform.Date(0, "yyyyMMdd"), nil, "=NULL"},
		{transform.Date(0, "yyMMdd"), 50115, "=2005-01-15"},
		{transform.Date(0, "yyyyMMddHHmmss"), int64(20250115103000), "=2025-01-15 10:30:00"},
		{transform.Date(0, "dd/MM/yyyy"), "02/01/2025", "=2025-01-02"},
		{transform.Date(0, "seconds"), 1704067200, "=2024-01-01T00:00:00Z"},
		{transform.Date(0, "seconds"), "1704067200.25", "=2024-01-01T00:00:00.25Z"},
		{transform.Date(0, "seconds"), -0.5, "=1969-12-31T23:59:59.5Z"},
		{transform.Date(0, "seconds"), int64(1704067200000), "bad c: 1704067200000 seconds from 1970 is outside"},
		{transform.Date(0, "seconds"), int64(math.MaxInt64), "bad c"},
		{transform.Date(0, "milliseconds"), -1, "=1969-12-31T23:59:59.999Z"},
		{transform.Date(0, "milliseconds"), 1.5, "=1970-01-01T00:00:00.0015Z"},
		{transform.Date(0, "nanoseconds"), int64(1704067200000000001), "=2024-01-01T00:00:00.000000001Z"},
		{transform.Date(0, "nanoseconds"), 1.5, "bad c"},
		{transform.Date(0, "days"), 20103, "=2025-01-15"},
		{transform.Date(0, "days"), 20250115, "bad c"},
		{transform.Date(0, "days"), 1.5, "bad c"},
		{transform.Date(0, "second"), 1, "refused"},

		{transform.DropIf(0, ">", "9"), 10, "dropped"},
		{transform.DropIf(0, ">", "9"), "10", "dropped"},
		{transform.DropIf(0, "<", "18"), "100", "=100"},
		{transform.DropIf(0, "<", "18"), "9", "dropped"},
		{transform.DropIf(0, "<", "2025"), "2024-12-31", "dropped"},
		{transform.DropIf(0, "=", "7"), "007", "=007"},
		{transform.DropIf(0, "=", "1"), true, "dropped"},
		{transform.DropIf(0, "<", "20240103"), haul.Date(noon), "dropped"},
		{transform.DropIf(0, "<", "1704168000"), haul.Date(noon), "refused: transform 1: the filter on c: the unit of 1704168000"},
		{transform.DropIf(0, "=", "1704196800000"), record.ZonedDateTime(noon), "dropped"},
		{transform.DropIf(0, "=", "2024-01-02T12:00:00Z"), record.ZonedDateTime(noon), "dropped"},
		{transform.DropIf(0, "=", "2024-01-02 12:00:00"), record.ZonedDateTime(noon), "dropped"},
		{transform.DropIf(0, ">", "9"), nil, "=NULL"},
		{transform.DropIf(0, "!=", "9"), nil, "dropped"},
		{transform.DropIf(0, "=", "NULL"), nil, "dropped"},
		{transform.DropIf(0, "=", "null"), 5, "=5"},
		{transform.DropIf(0, "!=", "null"), 5, "dropped"},
		{transform.DropIf(0, "=", "9007199254740993"), 9007199254740992, "=9007199254740992"},
		{transform.DropIf(0, ">=", "0.10000000000000000001"), decimal("0.1"), "=0.1"},
		{transform.DropIf(0, "==", "1.5"), decimal("1.50"), "dropped"},
		{transform.DropIf(0, "<", "1"), math.NaN(), "=NaN"},
		{transform.DropIf(0, "<=", "0.5"), 0.5, "dropped"},
		{transform.DropIf(0, "=", "true"), true, "dropped"},
		{transform.DropIf(0, "<", "，"), "😀", "dropped"},
		{transform.DropIf(0, ">", "10:00:00"), 11 * time.Hour, "dropped"},
		{transform.DropIf(0, "=", "1704168000000"), haul.DateTime(noon), "dropped"},
		{transform.DropIf(0, "=", "2024-01-02 20:00:00"), noon, "dropped"},
		{transform.DropIf(0, "<", "2024-01-02 00:00:01"), haul.Date(noon), "dropped"},
		{transform.DropIf(0, "LIKE", "a|b"), "ab", "=ab"},
		{transform.DropIf(0, "like", "a.*"), "ab", "dropped"},
		{transform.DropIf(0, "not like", ".*"), nil, "dropped"},
		{transform.DropIf(0, "like", "a)|(b"), "a", "refused"},
		{transform.DropIf(0, "~", "a"), "a", "refused"},
		{transform.DropIf(0, ">", "many"), 1, `refused: transform 1: the filter on c: cannot convert "many"`},

		{transform.Keep(func(r haul.Record) bool { return !r[0].IsNull() }), nil, "dropped"},
		{transform.Map(0, haul.KindLong, func(v haul.Value) (haul.Value, error) { return v, nil }), "1.5", "bad c: cannot convert"},
		{transform.Func(func(haul.Record) (haul.Record, error) { return nil, haul.BadRow("c", errors.New("no")) }), 1, "bad c: no"},
		{transform.Reshape(haul.Schema{{Name: "a"}, {Name: "b"}}, func(r haul.Record) (haul.Record, error) { return haul.Row("new", r[0]), nil }), 1, "=new"},
		{transform.Chain(transform.PadLeft(0, 3, "0"), transform.DropIf(0, "=", "007"), transform.Substr(0, 9, 1)), 7, "dropped"},
	} {
		got := outcome(t, c.step, c.value)
		if got != c.want && (c.want[0] == '=' || !strings.HasPrefix(got, c.want)) {
			t.Errorf("case %d, on %v: got %q, want %q", i, c.value, got, c.want)
		}
	}
}

func TestRejectedRowIsShownAsItWasRead(t *testing.T) {
	var got haul.Record
	_, err := haul.Run(t.Context(), haul.Job{
		Reader:     reader.Memory(haul.Schema{{Name: "c"}}, haul.Row("abc")),
		Transforms: []haul.Transform{transform.Substr(0, 0, 1), transform.Substr(0, 2, 1)},
		Writer:     writer.Discard{},
		OnReject:   func(r haul.Rejection) error { got = r.Record; return nil },
	})
	if !errors.Is(err, haul.ErrErrorLimit) || len(got) != 1 || got[0].String() != "abc" {
		t.Errorf("got %v and error %v", got, err)
	}
}

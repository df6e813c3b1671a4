package expr_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/transform/expr"
	"github.com/rowhaul/haul/writer"
)

func Example() {
	orders := reader.Memory(
		haul.Schema{{Name: "price", Kind: haul.KindDecimal}, {Name: "quantity", Kind: haul.KindLong}},
		haul.Row("19.90", 3), haul.Row("5.00", 0),
	)
	var out writer.Memory
	_, err := haul.Run(context.Background(), haul.Job{Reader: orders, Writer: &out, Transforms: []haul.Transform{
		expr.Keep(`quantity > 0`),
		expr.Set("total", haul.KindDecimal, `round(price * quantity * 1.06, 2)`),
	}})
	fmt.Println(out.Schema().Names(), out.Records(), err)
	// Output: [price quantity total] [[19.90 3 63.28]] <nil>
}

func outcome(t *testing.T, step haul.Transform) string {
	t.Helper()
	schema := haul.Schema{
		{Name: "big", Kind: haul.KindLong}, {Name: "money", Kind: haul.KindDecimal}, {Name: "none", Kind: haul.KindLong},
		{Name: "count", Kind: haul.KindLong}, {Name: "at", Kind: haul.KindDateTime}, {Name: "full name", Kind: haul.KindString},
	}
	row := haul.Row(math.MaxInt64, "99999999999999.90", nil, 7, "2024-01-02 23:30:00", "李 Lei")
	var out writer.Memory
	var reason string
	report, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Memory(schema, row), Transforms: []haul.Transform{step}, Writer: &out, Zone: time.FixedZone("GMT+8", 8*3600),
		OnReject: func(r haul.Rejection) error { reason = r.Reason; return nil },
	})
	switch {
	case errors.Is(err, haul.ErrErrorLimit):
		return "bad: " + reason
	case err != nil:
		return "refused: " + err.Error()
	case report.Filtered == 1:
		return "dropped"
	}
	record := out.Records()[0]
	return record[len(record)-1].String()
}

func TestSet(t *testing.T) {
	for code, want := range map[string]string{
		`big + 1`:                             "9223372036854775808",
		`-big - 2`:                            "-9223372036854775809",
		`big * 2`:                             "18446744073709551614",
		`count * 2 - 1`:                       "13",
		`count / 2`:                           "3.5",
		`count % 4`:                           "3",
		`money + 0.09`:                        "99999999999999.99",
		`-money`:                              "-99999999999999.90",
		`money / 3`:                           "33333333333333.3000000000000000",
		`string(money) + "元"`:                 "99999999999999.90元",
		`round(decimal("2.345"), 2)`:          "2.35",
		`round(2.5)`:                          "3",
		`float(decimal(1) / 4)`:               "0.25",
		`money in [1, 99999999999999.9]`:      "true",
		`count not in 1..5`:                   "true",
		`money > 99999999999999`:              "true",
		`none + 1`:                            "NULL",
		`none ?? 0`:                           "0",
		`none == nil`:                         "true",
		`none < 1 || none >= 1`:               "false",
		`count > 5 ? "many" : "few"`:          "many",
		`upper(row[5])`:                       "李 LEI",
		`$env["full name"]`:                   "李 Lei",
		`at + duration("1h")`:                 "2024-01-03 00:30:00",
		`at == date("2024-01-02 23:30:00")`:   "true",
		`at.Format("20060102")`:               "20240102",
		`len(filter(row, # != nil))`:          "5",
		`count / 0`:                           "bad: at 1:7 of the expression: division by zero",
		`[1]`:                                 "bad: no kind holds a []interface {}",
		`cuont + 1`:                           "refused: transform 1: at 1:1 of the expression: unknown name cuont; the columns are big, money, none, count, at, full name",
		`let twice = count * 2; twice + none`: "NULL",
	} {
		if got := outcome(t, expr.Set("new", haul.KindString, code)); got != want {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}

func TestSetKeepsTheColumnsKind(t *testing.T) {
	if got := outcome(t, expr.Set(3, haul.KindNull, `count / 2`)); !strings.Contains(got, "its fraction would be lost") {
		t.Errorf("got %q, want a bad row", got)
	}
}

func TestKeep(t *testing.T) {
	for code, want := range map[string]string{
		`count == 7`: "李 Lei", `count != 7`: "dropped", `none`: "dropped", `count`: "bad: the condition gave a int, not true or false",
	} {
		if got := outcome(t, expr.Keep(code)); got != want {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}

func TestValidate(t *testing.T) {
	if err := expr.Validate(`anything + 1`); err != nil {
		t.Error(err)
	}
	if err := expr.Validate(`1 +`); err == nil || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q, want an error of one line", err)
	}
}

func TestAColumnOfBitsStaysBinary(t *testing.T) {
	schema := haul.Schema{{Name: "b", Kind: haul.KindString, Native: record.Native{Store: "postgres", Type: "bit(4)"}}}
	_, apply, err := expr.Set("b", haul.KindNull, `b ?? "0011"`).Bind(schema, haul.Env{Zone: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	for want, v := range map[int64]haul.Value{5: record.BitString([]byte("0101")), 3: haul.Null()} {
		row, err := apply(haul.Record{v})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := row[0].Long(); got != want {
			t.Errorf("got %d, %v, want %d", got, err, want)
		}
	}
}

package expr_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/transform/expr"
	"github.com/rowhaul/haul/writer"
)

// evaluate returns the text of code's value for a row with every kind, in a job at GMT+8.
func evaluate(t *testing.T, code string) string {
	t.Helper()
	moment := time.Date(2025, 1, 15, 20, 0, 0, 0, time.UTC)
	var schema haul.Schema
	var row haul.Record
	add := func(name string, kind haul.Kind, value any) {
		schema, row = append(schema, haul.Column{Name: name, Kind: kind, Zoned: name == "stamp"}), append(row, haul.Row(value)...)
	}
	add("id", haul.KindLong, 1)
	add("ten", haul.KindString, "10")
	add("two", haul.KindLong, 2)
	add("big", haul.KindLong, 1234567890123456789)
	add("money", haul.KindDecimal, "3.00")
	add("ratio", haul.KindDouble, 0.1)
	add("yes", haul.KindBool, true)
	add("word", haul.KindString, "n/a")
	add("empty", haul.KindString, "")
	add("raw", haul.KindBytes, []byte("ab"))
	add("day", haul.KindDate, "2025-01-15")
	add("clock", haul.KindTime, "10:30:00")
	add("at", haul.KindDateTime, "2025-01-15 10:30:00")
	add("moment", haul.KindInstant, moment)
	add("stamp", haul.KindDateTime, record.ZonedDateTime(moment))
	add("date", haul.KindDate, "2025-01-15")
	add("open", haul.KindNull, 1)
	add("null", haul.KindLong, nil)
	var out writer.Memory
	var reason string
	_, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Memory(schema, row), Writer: &out, Zone: time.FixedZone("GMT+8", 8*3600),
		Transforms: []haul.Transform{expr.Set("new", haul.KindString, code)},
		OnReject:   func(r haul.Rejection) error { reason = r.Reason; return nil },
	})
	if errors.Is(err, haul.ErrErrorLimit) {
		return "bad: " + reason
	} else if err != nil {
		return "refused: " + err.Error()
	}
	return out.Records()[0][len(row)].String()
}

func TestComparisonsAcrossKinds(t *testing.T) {
	for want, codes := range map[string][]string{
		"true": {
			`id == "1"`, `"1.0" == id`, `id != "2"`, `row[1] == 10`, `ten > 9`, `9 < ten`, `ten in [9, 10]`, `ten in 9..11`, `open == "1"`,
			`big == "1234567890123456789"`, `money == "3"`, `money in 1..5`, `ratio == "0.1"`, `id in split("1,2", ",")`, `id in {"1": "a"}`,
			`id == true`, `yes == 1`, `yes == "true"`, `yes != "0"`, `raw == "ab"`, `raw in ["ab"]`, `clock == "10:30:00"`, `clock < "11:00:00"`,
			`day == "2025-01-15"`, `day >= "2025/1/15"`, `day == 20250115`, `day in ["2025-01-14", "2025-01-15"]`, `at > "2025-01-15"`,
			`at == "2025-01-15T02:30:00Z"`, `moment == "2025-01-16 04:00:00"`, `moment == 1736971200000`,
			`stamp == "2025-01-15 20:00:00"`, `stamp == "2025-01-16T04:00:00+08:00"`, `at.Month() == 1`, `at.Weekday() in [3, 4]`,
			`[id, day] == ["1", "2025-01-15"]`, `{a: id} == {a: "1"}`, `word in [1, "n/a"]`, `empty != 10`, `id != ""`, `null != "1"`, `null in [nil]`,
			`string(day) == "2025-01-15"`, `"a" in {a: 1}`, `ten[0] == 49`,
		},
		"false": {
			`day != "2025-01-15"`, `at == "2025-01-15"`, `ten not in [9, 10]`, `ten != 10`, `id != true`, `big == "1234567890123456788"`,
			`ten == "10.0"`, `empty == 0`, `null == "1"`, `null in [1]`, `id in []`, `[id] == [1, 2]`, `{a: nil} == {b: nil}`, `id in null`,
		},
		"bad: ": {
			`word == 10`, `word != 10`, `word in [1, 2]`, `word == day`, `word == true`, `two == true`, `empty < 10`, `open == "one"`,
			`ten[0] == "1"`, `id == split("1", ",")`, `"x" in day`, `day == 2025-01-15`, `at.Month() == "January"`,
		},
		"refused: ": {
			`id == "one"`, `row[0] != "one"`, `$env["id"] == "one"`, `day == "15/01/2025"`, `day in ["2025-01-15", "2025-13-01"]`, `day == true`,
			`yes == 2`, `"maybe" == yes`, `moment > 1736971200`, `clock == 5`, `clock == day`, `id == [1]`, `id not in ["one"]`,
		},
	} {
		for _, code := range codes {
			got := evaluate(t, code)
			if !strings.HasPrefix(got, want) || strings.HasSuffix(want, " ") && !strings.Contains(got, "cannot compare") {
				t.Errorf("%s: got %q, want %q", code, got, want)
			}
		}
	}
}

func TestConversionsKeepTheValue(t *testing.T) {
	for code, want := range map[string]string{
		`string(day)`:                   "2025-01-15",
		`string(day + duration("1h"))`:  "2025-01-15 01:00:00",
		`string(at)`:                    "2025-01-15 10:30:00",
		`string(moment)`:                "2025-01-16 04:00:00",
		`string(stamp)`:                 "2025-01-15 20:00:00",
		`string(clock)`:                 "10:30:00",
		`string(raw)`:                   "ab",
		`string(null)`:                  "NULL",
		`string(money) + string(ratio)`: "3.000.1",
		`string(at.Month())`:            "January",
		`int(big / 10)`:                 "123456789012345678",
		`int(-2.7) + int(ten)`:          "8",
		`int(1e30)`:                     "bad: ",
		`sum([big, big, money])`:        "2469135780246913581.00",
		`sum(1..8, big)`:                "9876543120987654312",
		`sum([])`:                       "0",
	} {
		if got := evaluate(t, code); got != want && (want != "bad: " || !strings.HasPrefix(got, want)) {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}

func TestAFunctionIsNoColumn(t *testing.T) {
	for code, want := range map[string]string{
		`type == "a"`: "refused: ", `count != nil`: "refused: ", `now`: "refused: ",
		`let n = 1; n + id`: "2", `date != nil`: "true", `{count: 1}.count`: "1",
	} {
		if got := evaluate(t, code); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}

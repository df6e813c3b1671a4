package tables_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/store/tables"
)

var all = strings.Fields("orders log_2 log_1 Users !odd a.b haul_markers_v1 haul_stage_v1_ab _haul1_x haul_trucks")

func TestChoose(t *testing.T) {
	for wanted, want := range map[string]string{
		"*":                       "!odd Users a.b haul_trucks log_1 log_2 orders",
		"orders log_? log_1":      "orders log_1 log_2",
		"!log_* * !users !!odd":   "a.b haul_trucks orders",
		"o* !tmp_* !log_1":        "orders",
		"users view !odd":         "Users view !odd",
		"orders view !view":       "orders",
		"haul_markers_v1":         "haul_markers_v1",
		"o* !haul_locks_v1 !*_v1": "orders",
	} {
		if got, _, err := tables.Choose(all, strings.Fields(wanted)); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, %v; want %s", wanted, got, err, want)
		}
	}
	for wanted, want := range map[string]string{
		"":           "name some tables",
		"!orders":    "name some tables",
		"x*":         `matches "x*"`,
		"haul_m*":    `matches "haul_m*"`,
		"* !ordrs":   `no table "ordrs" to exclude`,
		"* !LOG_*":   "heed letter case",
		"log_* !lo*": "every table is excluded",
	} {
		if got, _, err := tables.Choose(all, strings.Fields(wanted)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want the error %s", wanted, got, err, want)
		}
	}
}

func FuzzChoose(f *testing.F) {
	f.Add("*", "log_?")
	f.Add("[\xff*", `\*`)
	f.Fuzz(func(t *testing.T, wanted, unwanted string) {
		chosen, excluded, _ := tables.Choose(all, []string{wanted, tables.Not + unwanted})
		if slices.ContainsFunc(chosen, func(table string) bool { return excluded[table] }) {
			t.Errorf("%q has one of %v", chosen, excluded)
		}
	})
}

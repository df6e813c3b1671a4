package pipe

import (
	"testing"
	"testing/synctest"

	"github.com/rowhaul/haul/connector"
)

func TestNamesOfOneTargetsDays(t *testing.T) {
	for name, want := range map[string]string{
		"/ods/orders/dt=2025-01-15/part":                    "/ods/orders/dt=*/part",
		"/ods/orders/20250115/03/part":                      "/ods/orders/*/part",
		"/ods/orders/year=2025/month=1/day=15/hour=03/part": "/ods/orders/year=*/part",
		"/ods/orders/ts=2025-01-15 03%3A30%3A00":            "/ods/orders/ts=*",
		"dw.orders_202501":                                  "dw.orders_*",
		"dw.orders_20250115_20250116":                       "dw.orders_*_*",
		"dw.orders_2025011503":                              "dw.orders_*",
		"dw.orders_v2":                                      "dw.orders_v2",
		"dw.orders_120250":                                  "dw.orders_120250",
		"dw.orders_20259999":                                "dw.orders_20259999",
	} {
		if got := undated(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestANumberFarFromTodayIsNoMonth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // it is the year 2000
		for names, want := range map[[2]string]bool{
			{"orders_200001", "orders_200002"}:                 true,
			{"orders_2000", "orders_2001"}:                     true,
			{"orders_20190228", "orders_20190301"}:             true,
			{"/2041/x/dt=2019-02-28", "/2041/x/dt=2019-03-01"}: true,
			{"/2041/x/dt=2019-02-28", "/2042/x/dt=2019-03-01"}: false,
			{"orders_201902", "orders_201903"}:                 false,
		} {
			if got := SamePlaces([]connector.Place{{Name: names[0]}}, []connector.Place{{Name: names[1]}}); got != want {
				t.Errorf("%s: got %t", names, got)
			}
		}
	})
}

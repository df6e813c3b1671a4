package metrics_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/metrics"
)

func TestCountersFollowProgressAndNeverFall(t *testing.T) {
	collector, calls := metrics.New(), 0
	first := collector.Instrument("orders", haul.Job{OnProgress: func(haul.Progress) { calls++ }})
	second := collector.Instrument("orders", haul.Job{})
	read := func(rows int64) haul.Progress {
		return haul.Progress{Stats: haul.Stats{Counts: haul.Counts{Read: rows}}}
	}
	first.OnProgress(read(60))
	second.OnProgress(read(1000))
	first.OnProgress(read(10)) // a split is redone
	first.OnProgress(haul.Progress{Splits: 8, Committed: 9, Stats: haul.Stats{
		Counts:  haul.Counts{Read: 100, Written: 2, Rejected: 3, Filtered: 4, Ignored: 5, Bytes: 6},
		Retries: 7, WaitForReader: time.Second / 2, WaitForWriter: 2 * time.Second, WaitForLimiter: 3 * time.Second,
	}})

	registry, page := prometheus.NewPedanticRegistry(), httptest.NewRecorder()
	registry.MustRegister(collector)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	var samples []string
	for line := range strings.Lines(page.Body.String()) {
		if !strings.HasPrefix(line, "#") {
			samples = append(samples, line)
		}
	}
	if got := strings.Join(samples, ""); got != want || calls != 3 {
		t.Errorf("after %d calls, got\n%swant\n%s", calls, got, want)
	}
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

const want = `haul_bytes_total{name="orders"} 6
haul_retries_total{name="orders"} 7
haul_rows_filtered_total{name="orders"} 4
haul_rows_ignored_total{name="orders"} 5
haul_rows_read_total{name="orders"} 1100
haul_rows_rejected_total{name="orders"} 3
haul_rows_unchanged_total{name="orders"} 0
haul_rows_written_total{name="orders"} 2
haul_splits_committed_total{name="orders"} 9
haul_splits_total{name="orders"} 8
haul_wait_seconds_total{for="limiter",name="orders"} 3
haul_wait_seconds_total{for="reader",name="orders"} 0.5
haul_wait_seconds_total{for="writer",name="orders"} 2
`

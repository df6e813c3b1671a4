package mirror

import (
	"flag"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

var (
	benchRows    = flag.Int("rows", 3_000_000, "the size of the benchmark's table")
	benchWorkers = flag.Int("workers", 2, "the workers of the benchmark's jobs")
)

// Each turn changes 0.1% of the source's rows, and brings one target up to date by a refresh and another by a mirror:
//
//	go test ./internal/test/mirror -run '^$' -bench . -benchtime 3x
func BenchmarkMirrorAgainstRefresh(b *testing.B) {
	for _, store := range servers {
		b.Run(store.name, func(b *testing.B) {
			s := store.open(b)
			s.orders(*benchRows, "refreshed", "mirrored")
			s.exec("INSERT INTO refreshed SELECT * FROM source", "INSERT INTO mirrored SELECT * FROM source")
			run := func(mode table.Mode, target string) haul.Report {
				s.exec(s.analyze + target)
				report, err := haul.Run(b.Context(), haul.Job{Reader: s.reader("source"), Writer: s.writer(mode, target), Workers: *benchWorkers})
				if err != nil {
					b.Fatal(err)
				}
				return report
			}
			var refresh, mirror time.Duration
			var nights, written int64
			for b.Loop() {
				if nights++; nights > 9 {
					b.Fatal("give -benchtime 9x at most")
				}
				s.change(int(nights))
				report := run(table.Mirror, "mirrored")
				mirror, written = mirror+report.Elapsed, written+report.Written+report.Deleted
				refresh += run(table.Refresh, "refreshed").Elapsed
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(mirror.Seconds()/float64(nights), "mirror-s")
			b.ReportMetric(refresh.Seconds()/float64(nights), "refresh-s")
			b.ReportMetric(mirror.Seconds()/refresh.Seconds(), "mirror/refresh")
			b.ReportMetric(float64(written/nights), "rows-changed")
		})
	}
}

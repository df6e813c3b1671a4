package systemtest_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/reader"
)

func TestEverySystemRefreshesASingleFileAndPartitions(t *testing.T) {
	onEverySystem(t, func(t *testing.T, system file.System, f systemtest.Folder) {
		schema := haul.Schema{{Name: "day", Kind: haul.KindString}, {Name: "n", Kind: haul.KindLong}}
		for _, day := range []string{"a", "b"} {
			for _, w := range []file.Writer{
				{Dir: f.Join("one"), Name: "one.txt", Single: true},
				{Dir: f.Join("many"), Partitions: []file.Partition{{Name: "day"}}},
			} {
				w.FS, w.Mode, w.Format = system, file.Refresh, text.Format{}
				_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(schema, haul.Row(day, 1)), Writer: w, Verify: true})
				systemtest.Must(t, err)
			}
		}
		if got := string(f.Read("one/one.txt")); got != "b\t1\n" || len(f.Sizes("one")) != 1 {
			t.Errorf("got %q among %v", got, f.Sizes("one"))
		}
		if got := slices.Collect(maps.Keys(f.Sizes("many"))); !slices.Equal(got, []string{"day=b"}) {
			t.Errorf("got the partitions %v", got)
		}
	})
}

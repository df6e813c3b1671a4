package orc

import (
	"cmp"
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func TestStripesThatCrossHDFSBlocksAreAllRead(t *testing.T) {
	cluster := hdfs.Cluster{NameNodes: []string{testenv.Get(t, "HDFS")}, BlockBytes: 1 << 20}
	table, dir := orders(200_000), systemtest.NewFolder(t, cluster, "/tmp/orc-test").Join("orders")
	files := file.Writer{FS: cluster, Dir: dir, Name: "orders", Format: Format{StripeBytes: 700 << 10}}
	if _, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(table.Schema, table.Records...), Writer: files, Workers: 1}); err != nil {
		t.Fatal(err)
	}
	var rows writer.Memory
	if _, err := haul.Run(t.Context(), haul.Job{Reader: file.Reader{FS: cluster, Paths: []string{dir}, Format: Format{}}, Writer: &rows, Workers: 3}); err != nil {
		t.Fatal(err)
	}
	got := rows.Records()
	slices.SortFunc(got, func(a, b haul.Record) int { return cmp.Compare(must(a[0].Long()), must(b[0].Long())) })
	sameRows(t, got, table.Records)
}

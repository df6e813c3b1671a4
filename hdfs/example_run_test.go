package hdfs_test

import (
	"os"
	"testing"

	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestExample(t *testing.T) {
	cluster := plain(t)
	table := folderOn(t, cluster)
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("orders", 0o700))
	must(t, os.WriteFile("orders/a.csv", []byte("id,total\n1,9.50\n2,20\n"), 0o600))
	t.Setenv("NAMENODE", cluster.NameNodes[0])
	t.Setenv("ORDERS_DIR", table.Path)
	testenv.RunExample(t, Example, "2 rows\n")
	if got := names(table, "dt=2025-01-15"); len(got) != 1 {
		t.Errorf("the partition holds %q, want one file", got)
	}
}

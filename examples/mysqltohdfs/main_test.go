package main

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/writer"
)

func TestCopyOrders(t *testing.T) {
	nameNode, db := testenv.Get(t, "HDFS"), mysqltest.MySQL(t)
	db.Exec("CREATE TABLE orders (id INT PRIMARY KEY, amount DECIMAL(12,2))", "INSERT INTO orders VALUES (1, 10.5), (2, NULL)")
	dir := "/tmp/" + db.Name
	if _, err := copyOrders(t.Context(), db.DSN, nameNode, dir); err != nil {
		t.Fatal(err)
	}
	var out writer.Memory
	written := file.Reader{FS: hdfs.Cluster{NameNodes: []string{nameNode}}, Paths: []string{dir + "/*.gz"}, Format: text.Format{}}
	if _, err := haul.Run(t.Context(), haul.Job{Reader: written, Writer: &out}); err != nil || fmt.Sprint(out.Records()) != "[[1 10.50] [2 NULL]]" {
		t.Errorf("got %v and error %v", out.Records(), err)
	}
}

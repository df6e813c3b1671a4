package temporal

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
)

func TestAMirrorWritesAndDeletesOnlyWhatDiffers(t *testing.T) {
	c, db := newCluster(t), mysqltest.MySQL(t)
	db.Orders(3000)
	db.Exec("CREATE TABLE target LIKE orders", "INSERT INTO target SELECT * FROM orders WHERE order_id % 1000 <> 1",
		"UPDATE orders SET order_status = 'lost' WHERE order_id % 1000 = 2", "DELETE FROM orders WHERE order_id % 1000 = 3")
	_, report, err := c.run(haul.Job{
		Reader: mysql.Reader{DSN: db.DSN, Table: "orders"}, Writer: mysql.Writer{DSN: db.DSN, Table: "target", Mode: mysql.Mirror},
		Workers: 2, SplitRows: 1000, Verify: true,
	})
	must(t, err)
	if report.Written != 6 || report.Unchanged != 2991 || report.Deleted != 3 {
		t.Errorf("got %+v", report.Counts)
	}
	if db.Value("SELECT * FROM target ORDER BY 1") != db.Value("SELECT * FROM orders ORDER BY 1") {
		t.Error("the target differs from the source")
	}
}

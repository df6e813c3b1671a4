package sqldb_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/sqldb"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", "file:/example?vfs=memdb")
	if err == nil {
		_, err = db.ExecContext(ctx, "CREATE TABLE orders AS SELECT 1 AS id UNION SELECT 2; CREATE TABLE archive (id INT)")
	}
	if err != nil {
		log.Fatal(err)
	}
	report, err := haul.Run(ctx, haul.Job{
		Reader: sqldb.Reader{DB: db, Table: "orders"},
		Writer: sqldb.Writer{DB: db, Table: "archive"},
	})
	fmt.Println(report.Written, err, db.Close())
	// Output: 2 <nil> <nil>
}

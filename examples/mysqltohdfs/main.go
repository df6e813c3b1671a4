// Mysqltohdfs copies the table orders to gzip text on HDFS:
//
//	MYSQL_DSN='user:password@tcp(host:3306)/shop' go run ./examples/mysqltohdfs namenode:8020 /warehouse/orders
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/mysql"
)

func copyOrders(ctx context.Context, dsn, nameNode, dir string) (haul.Report, error) {
	return haul.Run(ctx, haul.Job{
		Reader: mysql.Reader{DSN: dsn, Table: "orders"},
		Writer: file.Writer{
			FS:     hdfs.Cluster{NameNodes: []string{nameNode}},
			Dir:    dir,
			Mode:   file.Overwrite,
			Format: text.Format{Compression: compress.Gzip},
		},
		Workers: 4,
	})
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: mysqltohdfs NAMENODE FOLDER")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	report, err := copyOrders(ctx, os.Getenv("MYSQL_DSN"), os.Args[1], os.Args[2])
	stop()
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("copied %d rows in %v", report.Written, report.Elapsed)
}

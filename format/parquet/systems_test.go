package parquet_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func TestRoundTripOnEveryFileSystem(t *testing.T) {
	table, f := orders(5000), parquet.Format{RowGroupBytes: 32 << 10}
	for name, place := range map[string]func(*testing.T) (file.System, string){
		"local": func(t *testing.T) (file.System, string) { return file.Local{}, t.TempDir() },
		"FTP":   func(t *testing.T) (file.System, string) { return ftptest.FTP(t), ftptest.Root },
		"SFTP":  func(t *testing.T) (file.System, string) { return ftptest.SFTP(t), ftptest.Root },
		"HDFS": func(t *testing.T) (file.System, string) {
			return hdfs.Cluster{NameNodes: []string{testenv.Get(t, "HDFS")}}, hdfstest.Root
		},
	} {
		t.Run(name, func(t *testing.T) {
			system, parent := place(t)
			dir := systemtest.NewFolder(t, system, parent).Path
			var got writer.Memory
			for _, job := range []haul.Job{
				{Reader: reader.Memory(table.Schema, table.Records...), Writer: file.Writer{FS: system, Dir: dir, Format: f}, Workers: 2},
				{Reader: file.Reader{FS: system, Paths: []string{dir}, Format: f}, Writer: &got, Workers: 2},
			} {
				_, err := haul.Run(t.Context(), job)
				check(t, err)
			}
			check(t, table.Diff(got.Records()))
		})
	}
}

func TestReaderConforms(t *testing.T) {
	table, path := orders(5000), filepath.Join(t.TempDir(), "orders.parquet")
	check(t, os.WriteFile(path, write(t, parquet.Format{RowGroupBytes: 32 << 10}, table), 0o600))
	haultest.Reader(t, file.Reader{Paths: []string{path}, Format: parquet.Format{}}, table)
}

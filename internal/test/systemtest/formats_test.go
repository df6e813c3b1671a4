package systemtest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/orc"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/format/rcfile"
	"github.com/rowhaul/haul/format/seqfile"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func onEverySystem(t *testing.T, test func(*testing.T, file.System, systemtest.Folder)) {
	for name, find := range map[string]func(*testing.T) (system file.System, root string){
		"Local": func(t *testing.T) (file.System, string) { return file.Local{}, t.TempDir() },
		"FTP":   func(t *testing.T) (file.System, string) { return ftptest.FTP(t), ftptest.Root },
		"SFTP":  func(t *testing.T) (file.System, string) { return ftptest.SFTP(t), ftptest.Root },
		"HDFS": func(t *testing.T) (file.System, string) {
			// Small blocks, so that stripes and row groups lie across them.
			return hdfs.Cluster{NameNodes: []string{testenv.Get(t, "HDFS")}, BlockBytes: 128 << 10}, hdfstest.Root
		},
	} {
		t.Run(name, func(t *testing.T) {
			system, root := find(t)
			test(t, system, systemtest.NewFolder(t, system, root))
		})
	}
}

func TestEveryFormatOnEveryFileSystem(t *testing.T) {
	onEverySystem(t, func(t *testing.T, system file.System, f systemtest.Folder) {
		writesAndReadsBack(t, system, f)
		readsHadoopsSamples(t, system, f)
	})
}

func writesAndReadsBack(t *testing.T, system file.System, f systemtest.Folder) {
	table := haultest.Sample(
		haul.Column{Name: "name", Kind: haul.KindString}, haul.Column{Name: "ratio", Kind: haul.KindDouble},
		haul.Column{Name: "total", Kind: haul.KindDecimal, Precision: 38, Scale: 10}, haul.Column{Name: "day", Kind: haul.KindDate})
	var columns []file.Column
	for i, column := range table.Schema {
		columns = append(columns, file.Column{Index: i, Kind: column.Kind})
	}
	escaped, zipped := text.Format{Collision: text.Escape}, csv.Format{Header: true, Compression: compress.Gzip}
	for name, c := range map[string]struct {
		reader format.Reader
		writer format.Writer
	}{
		"Text":    {escaped, escaped},
		"GzipCSV": {zipped, zipped},
		"ORC":     {orc.Format{}, orc.Format{Compression: orc.None, StripeBytes: 64 << 10}},
		"Parquet": {parquet.Format{}, parquet.Format{RowGroupBytes: 64 << 10}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := haul.Run(t.Context(), haul.Job{
				Reader: reader.Memory(table.Schema, table.Records...),
				Writer: file.Writer{FS: system, Dir: f.Join(name), Format: c.writer},
				Verify: true,
			})
			systemtest.Must(t, err)
			wantRows(t, file.Reader{FS: system, Paths: []string{f.Join(name)}, Format: c.reader, Columns: columns}, table)
		})
	}
}

func readsHadoopsSamples(t *testing.T, system file.System, f systemtest.Folder) {
	var table haultest.Table // the first and the third column of Samples.java
	for row := range 120 {
		table.Records = append(table.Records, haul.Row(fmt.Sprint(row), "same"))
	}
	table.Records[7][1] = haul.String(strings.Repeat("long ", 300))
	for name, sampleFormat := range map[string]format.Reader{"block-snappy.seq": seqfile.Format{}, "gzip.rc": rcfile.Format{}} {
		t.Run(name, func(t *testing.T) {
			content, err := os.ReadFile(filepath.Join("..", "..", "..", "format", "internal", "hadoopio", "testdata", name))
			systemtest.Must(t, err)
			systemtest.Must(t, systemtest.WriteFile(t.Context(), f.Conn, f.Join(name), content))
			wantRows(t, file.Reader{FS: system, Paths: []string{f.Join(name)}, Format: sampleFormat, Columns: []file.Column{{Index: 0}, {Index: 2}}}, table)
		})
	}
}

func wantRows(t *testing.T, r file.Reader, want haultest.Table) {
	t.Helper()
	var got writer.Memory
	_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: &got, Workers: 3})
	systemtest.Must(t, err)
	systemtest.Must(t, want.Diff(got.Records()))
}

package file_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func TestLocalKeepsTheFileSystemContract(t *testing.T) { systemtest.Run(t, file.Local{}, t.TempDir()) }

func TestReaderAndWriterConform(t *testing.T) {
	var columns []haul.Column
	for kind := haul.KindLong; kind <= haul.KindInstant; kind++ {
		columns = append(columns, haul.Column{Name: kind.String(), Kind: kind, Scale: 9})
	}
	table := haultest.Sample(columns...)

	for name, f := range map[string]interface {
		format.Reader
		format.Writer
	}{
		"escaped text": text.Format{Delimiter: "╬", Collision: text.Escape},
		"CSV":          csv.Format{Header: true},
		"gzip CSV":     csv.Format{Compression: compress.Gzip, Encoding: "GB18030"},
	} {
		readerOf := func(dir string) file.Reader {
			r := file.Reader{Paths: []string{dir}, Format: f, AllowEmpty: true}
			for i, column := range table.Schema {
				r.Columns = append(r.Columns, file.Column{Index: i, Kind: column.Kind, Base64: column.Kind == haul.KindBytes})
			}
			return r
		}
		t.Run(name+" reader", func(t *testing.T) {
			dir := t.TempDir()
			_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(table.Schema, table.Records...), Writer: file.Writer{Dir: dir, Format: f}})
			must(t, err)
			haultest.Reader(t, readerOf(dir), table, haultest.Versioned())
		})
		t.Run(name+" writer", func(t *testing.T) {
			haultest.Writer(t, func(t *testing.T, _ haul.Schema) haultest.Target {
				dir := t.TempDir()
				return haultest.Target{
					Writer: file.Writer{Dir: dir, Format: f, RollBytes: 200_000},
					ReadBack: func(ctx context.Context) ([]haul.Record, error) {
						var got writer.Memory
						_, err := haul.Run(ctx, haul.Job{Reader: readerOf(dir), Writer: &got})
						return got.Records(), err
					},
					LoseStaging: func(context.Context) error {
						staged, err := filepath.Glob(filepath.Join(dir, ".haul-staging-*", "*"))
						for _, name := range staged {
							err = errors.Join(err, os.Remove(name))
						}
						return err
					},
				}
			}, table, haultest.Versioned())
		})
	}
}

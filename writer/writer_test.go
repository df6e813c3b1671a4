package writer_test

import (
	"context"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func sample() haultest.Table {
	return haultest.Sample(haul.Column{Name: "text", Kind: haul.KindString}, haul.Column{Name: "blob", Kind: haul.KindBytes})
}

func TestMemoryConforms(t *testing.T) {
	haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
		out := new(writer.Memory)
		return haultest.Target{Writer: out, ReadBack: func(context.Context) ([]haul.Record, error) { return out.Records(), nil }}
	}, sample())
}

func TestAMirroringMemoryConforms(t *testing.T) {
	haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
		out := &writer.Memory{MirrorBy: []string{"id"}}
		return haultest.Target{Writer: out, Mirror: out, ReadBack: func(context.Context) ([]haul.Record, error) { return out.Records(), nil }}
	}, sample())
}

func TestFuncConforms(t *testing.T) {
	haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
		var kept []haul.Record
		return haultest.Target{
			Writer:   writer.Func(func(_ context.Context, record haul.Record) error { kept = append(kept, record); return nil }),
			ReadBack: func(context.Context) ([]haul.Record, error) { return kept, nil },
		}
	}, sample())
}

func TestPrintConforms(t *testing.T) {
	haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
		var text strings.Builder
		return haultest.Target{Writer: &writer.Print{To: &text}, ReadBack: func(context.Context) (records []haul.Record, _ error) {
			for line := range strings.FieldsSeq(text.String()) {
				records = append(records, haul.Row(line))
			}
			return records, nil
		}}
	}, haultest.Sample())
}

func TestMemoryKeepsTheSourcesOrder(t *testing.T) {
	table := sample()
	var out writer.Memory
	_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(table.Schema, table.Records...), Writer: &out, Workers: 6})
	if err != nil || !reflect.DeepEqual(out.Records(), table.Records) {
		t.Errorf("the rows are out of order, or the run failed: %v", err)
	}
}

func ExamplePrint() {
	rows := reader.Memory(haul.Schema{{Name: "id"}, {Name: "name"}}, haul.Row(1, "Li"), haul.Row(2, nil))
	if _, err := haul.Run(context.Background(), haul.Job{Reader: rows, Writer: &writer.Print{To: os.Stdout, Delimiter: " | "}}); err != nil {
		panic(err)
	}
	// Output:
	// 1 | Li
	// 2 | NULL
}

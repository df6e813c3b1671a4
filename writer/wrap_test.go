package writer_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

type countingSink struct {
	haul.Sink
	rows *atomic.Int64
}

func (s countingSink) Write(ctx context.Context, batch []haul.Record) error {
	s.rows.Add(int64(len(batch)))
	return s.Sink.Write(ctx, batch)
}

func ExampleWrap() {
	var rows atomic.Int64
	counted := writer.Wrap(new(writer.Memory), func(_ haul.Task, sink haul.Sink) haul.Sink { return countingSink{sink, &rows} })
	source := reader.Memory(haul.Schema{{Name: "id", Kind: haul.KindLong}}, haul.Row(1), haul.Row(2))
	report, err := haul.Run(context.Background(), haul.Job{Reader: source, Writer: counted, Verify: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows.Load(), report.Streams[0].Verified)
	// Output: 2 true
}

func same(_ haul.Task, sink haul.Sink) haul.Sink { return sink }

func TestWrapConforms(t *testing.T) {
	haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
		out := new(writer.Memory)
		return haultest.Target{Writer: writer.Wrap(out, same), ReadBack: func(context.Context) ([]haul.Record, error) { return out.Records(), nil }}
	}, sample())
}

func TestWrapHasTheAbilitiesOfItsWriterAndNoMore(t *testing.T) {
	type (
		plain     struct{ writer.Discard }
		verifying struct {
			plain
			haul.Verifier
		}
		finding struct {
			verifying
			haul.KeyFinder
		}
	)
	abilities := func(w haul.Writer) string {
		can := connector.WriterAbilitiesOf(w)
		return fmt.Sprint(can.Resumer != nil, can.Verifier != nil, can.KeyFinder != nil, can.Traits())
	}
	for _, w := range []haul.Writer{plain{}, verifying{}, finding{}, struct {
		plain
		haul.Resumer
	}{}, struct {
		verifying
		haul.Resumer
	}{}, struct {
		finding
		haul.Resumer
	}{}} {
		started, err := writer.Wrap(w, same).(haul.WriterStarter).StartWriter(t.Context(), haul.Env{})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := abilities(started), abilities(w); got != want {
			t.Errorf("%T: got %s, want %s", w, got, want)
		}
	}
}

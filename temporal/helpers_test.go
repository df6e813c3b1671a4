package temporal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"google.golang.org/protobuf/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is a task queue of one test's own, on the test server.
type cluster struct {
	t      testing.TB
	client client.Client
	queue  string
}

func newCluster(t testing.TB) *cluster {
	t.Helper()
	c, err := client.DialContext(t.Context(), client.Options{
		HostPort: testenv.Get(t, "TEMPORAL"), Identity: "test", Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	must(t, err)
	t.Cleanup(c.Close)
	return &cluster{t, c, rand.Text()}
}

// worker starts one that knows the job "copy", and runs that many steps at once.
func (c *cluster) worker(slots int, build func() haul.Job) (stop func()) {
	return c.workerWith(slots, func(w worker.Registry) { Register(w, copyJob(build)) })
}

func copyJob(build func() haul.Job) Job[struct{}] {
	return Job[struct{}]{Name: "copy", Build: func(context.Context, struct{}) (haul.Job, error) { return build(), nil }}
}

func (c *cluster) workerWith(slots int, register func(worker.Registry)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	w := worker.New(c.client, c.queue, worker.Options{
		MaxConcurrentActivityExecutionSize: slots, MaxHeartbeatThrottleInterval: time.Second / 2,
		BackgroundActivityContext: ctx, WorkerStopTimeout: time.Minute, DeadlockDetectionTimeout: time.Minute,
	})
	register(w)
	must(c.t, w.Start())
	stop = sync.OnceFunc(func() {
		cancel()
		w.Stop()
	})
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) start() *Run {
	c.t.Helper()
	run, err := copyJob(nil).Start(c.t.Context(), c.client, client.StartWorkflowOptions{ID: rand.Text(), TaskQueue: c.queue}, struct{}{})
	must(c.t, err)
	return run
}

// run copies the job on two workers.
func (c *cluster) run(job haul.Job) (*Run, haul.Report, error) {
	for range 2 {
		defer c.worker(4, func() haul.Job { return job })()
	}
	run := c.start()
	report, err := run.Wait(c.t.Context())
	return run, report, err
}

// histories returns that of a workflow, and then those of its children.
func (c *cluster) histories(id string) []*history.History {
	all := []*history.History{{}}
	for events := c.client.GetWorkflowHistory(c.t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		must(c.t, err)
		all[0].Events = append(all[0].Events, event)
		if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
			all = append(all, c.histories(child.GetWorkflowExecution().GetWorkflowId())...)
		}
	}
	return all
}

var packedPattern = regexp.MustCompile(`H4sI[\w+/=]+`)

// stored returns all that Temporal holds of a run, with the compressed parts unpacked.
func (c *cluster) stored(run *Run) string {
	var text strings.Builder
	for _, h := range c.histories(run.ID()) {
		encoded, err := proto.Marshal(h)
		must(c.t, err)
		text.Write(encoded)
	}
	for _, quoted := range packedPattern.FindAllString(text.String(), -1) {
		var p packed[json.RawMessage]
		must(c.t, json.Unmarshal([]byte(`"`+quoted+`"`), &p))
		content, err := p.unpack()
		must(c.t, err)
		text.Write(content)
	}
	return text.String()
}

var people = haul.Schema{{Name: "id", Kind: haul.KindLong}, {Name: "name", Kind: haul.KindString}, {Name: "age", Kind: haul.KindLong}}

// private is in every row.
const private = "Ms Private"

// source has a bad row at the start of every badEvery, unless that is 0.
func source(rows, badEvery int64) haul.Reader {
	return reader.Generate(people, rows, func(row int64, r haul.Record) {
		r[0], r[1], r[2] = haul.Long(row), haul.String(fmt.Sprint(private, row)), haul.Long(row%90)
		if badEvery > 0 && row%badEvery == 0 {
			r[2] = r[1]
		}
	})
}

// target is memory that all of a test's workers share, as they would a server.
type target struct {
	writer.Memory
	maxSinks int
	// onOpen, if set, comes before each sink.
	onOpen func(context.Context, haul.Task) error

	published, rolledBack, forgotten atomic.Int32
}

type memoryRun interface {
	haul.WriteCloser
	haul.Publisher
	haul.Resumer
	haul.Verifier
}

type startedTarget struct {
	memoryRun
	target *target
}

func (w *target) StartWriter(ctx context.Context, _ haul.Env) (haul.WriteCloser, error) {
	started, err := w.Memory.StartWriter(ctx, haul.Env{})
	return startedTarget{started.(memoryRun), w}, err
}

func (w startedTarget) WriterTraits() haul.WriterTraits {
	return haul.WriterTraits{Atomic: true, MaxSinks: w.target.maxSinks}
}

func (w startedTarget) Comparison(context.Context, haul.Load) (haul.Comparison, error) {
	return haul.Comparison{Key: []int{0}}, nil
}

func (w startedTarget) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	if w.target.onOpen != nil {
		if err := w.target.onOpen(ctx, task); err != nil {
			return nil, err
		}
	}
	return w.memoryRun.Open(ctx, task)
}

func (w startedTarget) Publish(ctx context.Context, load haul.Load, receipts []haul.Receipt) error {
	w.target.published.Add(1)
	return w.memoryRun.Publish(ctx, load, receipts)
}

func (w startedTarget) Rollback(ctx context.Context, load haul.Load) error {
	w.target.rolledBack.Add(1)
	return w.memoryRun.Rollback(ctx, load)
}

func (w startedTarget) Forget(ctx context.Context, load haul.Load) error {
	w.target.forgotten.Add(1)
	return w.memoryRun.Forget(ctx, load)
}

// wantPublished requires the source's first rows, each once and in order.
func (w *target) wantPublished(t *testing.T, rows int) {
	t.Helper()
	records := w.Records()
	for i, record := range records {
		if id, _ := record[0].Long(); id != int64(i) {
			t.Fatalf("row %d is %v", i, record)
		}
	}
	if len(records) != rows || w.published.Load() != 1 || w.rolledBack.Load() != 0 || w.forgotten.Load() != 1 {
		t.Errorf("%d rows, want %d; %s", len(records), rows, w.endings())
	}
}

func (w *target) wantRolledBack(t *testing.T) {
	t.Helper()
	if w.published.Load() != 0 || w.rolledBack.Load() != 1 || w.forgotten.Load() != 1 {
		t.Error(w.endings())
	}
}

func (w *target) endings() string {
	return fmt.Sprintf("published %d times, rolled back %d, forgotten %d", w.published.Load(), w.rolledBack.Load(), w.forgotten.Load())
}

// hangAt makes the first attempt at that split wait for its cancellation, and closes reached.
func (w *target) hangAt(split int) (reached <-chan struct{}) {
	var first sync.Once
	hanging := make(chan struct{})
	w.onOpen = func(ctx context.Context, task haul.Task) (err error) {
		if task.Split.Index == split {
			first.Do(func() {
				close(hanging)
				<-ctx.Done()
				err = context.Cause(ctx)
			})
		}
		return err
	}
	return hanging
}

package temporal

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rowhaul/haul"
)

var record = flag.String("record", "", "add histories with this `prefix` to testdata")

// TestRunningJobsReplay fails on a change that would break the jobs that an earlier release began.
// Keep the old histories, put the change behind workflow.GetVersion, and add new ones with -record.
func TestRunningJobsReplay(t *testing.T) {
	if *record != "" {
		recordHistories(t)
	}
	paths, err := filepath.Glob("testdata/*.json.gz")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no histories", err)
	}
	for _, path := range paths {
		f, err := os.Open(path)
		must(t, err)
		r, err := gzip.NewReader(f)
		must(t, err)
		h, err := client.HistoryFromJSON(r, client.HistoryJSONOptions{})
		must(t, errors.Join(err, f.Close()))

		replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
		must(t, err)
		replayer.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: jobWorkflow})
		replayer.RegisterWorkflowWithOptions(runPage, workflow.RegisterOptions{Name: pageWorkflow})
		original := workflow.Execution{ID: h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowId()}
		logger := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
		if err := replayer.ReplayWorkflowHistoryWithOptions(logger, h, worker.ReplayWorkflowHistoryOptions{OriginalExecution: original}); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func recordHistories(t *testing.T) {
	keep := func(name string, c *cluster, run *Run) {
		for i, h := range c.histories(run.ID()) {
			writeHistory(t, fmt.Sprintf("testdata/%s-%s-%d.json.gz", *record, name, i), h)
		}
	}
	for name, job := range map[string]haul.Job{
		"published": {Workers: 3, SplitRows: 1000, Verify: true, Streams: []haul.Stream{
			{Reader: source(3000, 0), Writer: &target{maxSinks: 1}},
			{Reader: source(3000, 0), Writer: new(target)},
		}},
		"bad-rows": {Reader: source(4000, 1000), Writer: new(target), Workers: 4, SplitRows: 1000, ErrorLimit: haul.ErrorLimit{Rows: 1}},
		"refused":  {},
		"ordered":  new(schema).ordered(),
	} {
		c := newCluster(t)
		run, _, _ := c.run(job)
		keep(name, c, run)
	}

	c, to := newCluster(t), new(target)
	reached := to.hangAt(1)
	c.worker(1, func() haul.Job { return haul.Job{Reader: source(3000, 0), Writer: to, SplitRows: 1000} })
	run := c.start()
	<-reached
	must(t, run.Cancel(t.Context()))
	_, _ = run.Wait(t.Context())
	keep("cancelled", c, run)
}

func writeHistory(t *testing.T, path string, h *history.History) {
	encoded, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h)
	must(t, err)
	host, err := os.Hostname()
	must(t, err)
	compressed, err := pack(json.RawMessage(bytes.ReplaceAll(encoded, []byte(host+":"), []byte("host:"))))
	must(t, errors.Join(err, os.WriteFile(path, compressed, 0o666)))
}

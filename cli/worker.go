package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.temporal.io/sdk/worker"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/temporal"
)

const (
	// jobFileName and jobFileVersion are in the histories of running jobs.
	jobFileName    = "datax"
	jobFileVersion = 2

	// stopTimeout lets a worker's splits abort, and be handed back, before it exits.
	stopTimeout = time.Minute

	minConcealed = 5
)

var errRemoteDryRun = errors.New("a dry run needs no workers: use haul check --connect on one of their machines")

// jobFile is what a client tells the workers.
type jobFile struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Text is the result of datax.Portable.
	Text   string `json:"text"`
	Strict bool   `json:"strict,omitempty"`
	Verify bool   `json:"verify,omitempty"`
}

type workerFlags struct {
	temporalFlags
	queue, rejects, metrics string
	slots                   int
	logLevel                slog.Level
}

func (c Command) workerCommand() *cobra.Command {
	var f workerFlags
	command := &cobra.Command{
		Use:   "worker --temporal HOST:PORT [flags]",
		Short: "Copy splits of the jobs that haul run --temporal starts",
		Long: "Copy splits of the jobs that haul run --temporal starts, until interrupted. Whoever may start a job\n" +
			"can use this process's environment variables and files.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if f.slots < 1 {
				return errors.New("--slots must be at least 1")
			}
			if err := f.require(); err != nil {
				return err
			}
			if err := c.work(command.Context(), f); err != nil {
				return c.fail(err)
			}
			return nil
		},
	}
	f.register(command, func(flags *pflag.FlagSet) { registerTaskQueue(flags, &f.queue) })
	command.Flags().IntVar(&f.slots, "slots", runtime.GOMAXPROCS(0), "run up to `N` splits at once")
	command.Flags().StringVar(&f.rejects, "rejects", ".", "write bad rows to RUN.rejects.jsonl in `DIR`")
	registerMetrics(command, &f.metrics)
	registerLogLevel(command, &f.logLevel)
	return command
}

func (c Command) work(ctx context.Context, f workerFlags) error {
	logger := slog.New(slog.NewTextHandler(c.Stderr, &slog.HandlerOptions{Level: f.logLevel}))
	if err := os.MkdirAll(f.rejects, 0o700); err != nil {
		return fmt.Errorf("--rejects: %w", err)
	}
	counters, err := serveMetrics(f.metrics, logger)
	if err != nil {
		return err
	}
	defer counters.close()
	connected, err := c.dialTemporal(ctx, f.temporalFlags, logger)
	if err != nil {
		return err
	}
	defer connected.Close()

	rejects := &rejectFolder{dir: f.rejects}
	w := worker.New(connected, f.queue, worker.Options{
		MaxConcurrentActivityExecutionSize: f.slots,
		// Progress travels in heartbeats, and a cancellation in their answers.
		MaxHeartbeatThrottleInterval: time.Second / 2,
		BackgroundActivityContext:    ctx,
		WorkerStopTimeout:            stopTimeout,
	})
	temporal.Register(w, temporal.Job[jobFile]{Name: jobFileName, Build: func(_ context.Context, given jobFile) (haul.Job, error) {
		job, err := c.buildJob(given)
		job.Logger = logger.With("job", given.Name)
		keepBadRows(&job, rejects.add)
		return counters.watch(given.Name, job), err
	}})
	interrupted := make(chan any)
	defer context.AfterFunc(ctx, func() { close(interrupted) })()
	return errors.Join(w.Run(interrupted), rejects.close())
}

func (c Command) buildJob(given jobFile) (haul.Job, error) {
	if given.Version < 1 || given.Version > jobFileVersion {
		return haul.Job{}, fmt.Errorf("the job was sent in version %d, and this worker reads version %d", given.Version, jobFileVersion)
	}
	options, err := c.options(loadFlags{strict: given.Strict})
	if err != nil {
		return haul.Job{}, err
	}
	options.Legacy = given.Version == 1
	file, err := datax.Parse(given.Name, []byte(given.Text), options)
	switch {
	case err != nil:
		return haul.Job{}, errors.New("on a worker: " + c.conceal(err.Error(), given.Text))
	case file.DryRun:
		return haul.Job{}, errRemoteDryRun
	}
	file.Job.Verify = given.Verify
	return file.Job, nil
}

var envReference = regexp.MustCompile(`\$\{env:(\w+)\}`)

// conceal puts the references back into a text that Temporal will store, since a variable in the
// wrong place may be a password. Short values stay, as they would match any number or word.
func (c Command) conceal(text, job string) string {
	references := map[string]string{}
	for _, match := range envReference.FindAllStringSubmatch(job, -1) {
		value, _ := c.LookupEnv(match[1])
		references[value] = match[0]
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(references), func(a, b string) int { return len(b) - len(a) }) {
		if quoted := strconv.Quote(value); len(value) >= minConcealed {
			pairs = append(pairs, quoted[1:len(quoted)-1], references[value], value, references[value])
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// rejectFolder has a file for each run, of which the last used stays open.
type rejectFolder struct {
	dir string

	mu   sync.Mutex
	run  string
	file *rejectFile
}

func rejectFileOf(run string) string { return run + ".rejects.jsonl" }

func (f *rejectFolder) add(r haul.Rejection, cursor string) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil || f.run != r.RunID {
		if err := f.closeFile(); err != nil {
			return err
		}
		if f.file, err = openRejects(filepath.Join(f.dir, rejectFileOf(r.RunID)), "", time.Time{}, true); err != nil {
			return err
		}
		f.run = r.RunID
	}
	return f.file.add(r, cursor)
}

func (f *rejectFolder) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closeFile()
}

func (f *rejectFolder) closeFile() (err error) {
	if f.file != nil {
		_, err = f.file.close()
		f.file = nil
	}
	return err
}

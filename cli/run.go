package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/state"
)

// runFlags are those of both haul run and haul datax.
type runFlags struct {
	safetyFlags
	rejects, report, speed, metrics string
}

func (f *runFlags) register(command *cobra.Command) {
	f.safetyFlags.register(command)
	registerMetrics(command, &f.metrics)
	command.Flags().StringVar(&f.speed, "speed-file", "", `take the rate limit from `+"`FILE`"+` while it exists, as in {"record": 1000, "byte": 0}`)
	command.Flags().StringVar(&f.rejects, "rejects", "", "write bad rows to `FILE` as JSON Lines (default JOB.TIME.rejects.jsonl here, made only if needed)")
	registerReport(command, &f.report)
}

func registerReport(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "report", "", "write the outcome to `FILE` as JSON, also after a failure; - is standard output")
}

func (f runFlags) check(job string) error {
	switch {
	case sameFile(f.rejects, job) || sameFile(f.report, job):
		return errors.New("--rejects and --report must not name the job file")
	case sameFile(f.rejects, f.report):
		return errors.New("--rejects and --report name the same file")
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return a != "" && a == b
	}
	return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

// launchFlags are those of both haul run and haul copy.
type launchFlags struct {
	runFlags
	remote   remoteFlags
	logLevel slog.Level
}

func (f *launchFlags) register(command *cobra.Command) {
	f.runFlags.register(command)
	f.remote.register(command)
	registerLogLevel(command, &f.logLevel)
}

func (c Command) runCommand() *cobra.Command {
	var (
		load  loadFlags
		flags launchFlags
	)
	command := &cobra.Command{
		Use:   "run [flags] JOB",
		Short: "Run a job file",
		Long:  "Run a job file. Progress, warnings and the summary go to standard error.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options, err := c.options(load)
			if err = errors.Join(err, flags.check(args[0]), flags.remote.check(command)); err != nil {
				return err
			}
			return c.launch(command.Context(), givenJob{name: args[0], options: options}, flags)
		},
	}
	load.register(command)
	flags.register(command)
	return command
}

// launch runs a job here or on workers, and shows it.
func (c Command) launch(ctx context.Context, job givenJob, flags launchFlags) error {
	if flags.remote.address != "" {
		return c.runRemotely(ctx, job, flags)
	}
	console := newConsole(c.Stderr)
	r := run{
		name: job.name, flags: flags.runFlags, stdout: c.Stdout, load: job.load, line: job.line,
		logger: slog.New(slog.NewTextHandler(console, &slog.HandlerOptions{Level: flags.logLevel})),
		watch:  console.watch,
	}
	result := r.do(ctx)
	console.summarize(result)
	if result.err != nil {
		return c.fail(result.err)
	}
	return nil
}

func registerLogLevel(command *cobra.Command, level *slog.Level) {
	command.Flags().TextVar(level, "log-level", slog.LevelInfo, "log at this `LEVEL`: debug, info, warn or error")
}

// run is one execution of a job file, as both haul run and haul datax make it.
type run struct {
	name   string
	load   func() (*datax.File, error)
	line   *copyLine // nil for a job file
	flags  runFlags
	stdout io.Writer
	logger *slog.Logger
	// watch shows the file's warnings, and attaches the display of progress to its job.
	watch func(*datax.File)
	// elsewhere, if set, runs the job in place of this process.
	elsewhere func(context.Context, *outcome)
}

// outcome is what came of a run.
type outcome struct {
	haul.Report
	file       *datax.File // nil if it did not load
	rejectFile string      // empty if no row was rejected
	cancelled  bool
	err        error
}

func (r run) do(ctx context.Context) outcome {
	// Opened first, so that no earlier run's report outlives a failure of this one.
	report, err := openReport(r.flags.report, r.stdout)
	if err != nil {
		return outcome{err: err}
	}
	var result outcome
	if result.file, result.err = r.load(); result.err == nil {
		r.execute(ctx, &result)
		result.err = r.line.reword(r.flags.explain(result.err, r.line == nil))
	}
	result.cancelled = result.err != nil && (ctx.Err() != nil || r.elsewhere != nil && errors.Is(result.err, context.Canceled))
	if err := report.write(result); err != nil {
		// A failure here would invite a rerun that doubles the rows.
		r.logger.Error("could not write the report", "error", err)
	}
	return result
}

func (r run) execute(ctx context.Context, result *outcome) {
	if r.elsewhere != nil {
		r.elsewhere(ctx, result)
		return
	}
	file := result.file
	file.Job.Logger = r.logger
	r.flags.apply(&file.Job)
	if file.DryRun {
		r.watch(file)
		_, result.err = plan(ctx, file.Job)
		return
	}
	counters, err := serveMetrics(r.flags.metrics, r.logger)
	if err != nil {
		result.err = err
		return
	}
	defer counters.close()
	rejects, err := openRunsRejects(r.flags.rejects, r.name, file.Job.State != nil, r.line, r.logger)
	if err != nil {
		result.err = err
		return
	}
	keepBadRows(&file.Job, rejects.add)
	r.watch(file)
	file.Job = counters.watch(r.name, file.Job)
	if r.flags.speed != "" {
		defer followSpeed(ctx, r.flags.speed, &file.Job, r.logger)()
	}
	result.Report, result.err = haul.Run(ctx, file.Job)
	if result.rejectFile, err = rejects.close(); err != nil {
		r.logger.Error("could not finish the file of bad rows", "error", err)
	}
}

// keepBadRows gives add each of a job's bad rows, with the cursor of its stream if that has one.
func keepBadRows(job *haul.Job, add func(bad haul.Rejection, cursor string) error) {
	var cursors sync.Map
	job.Streams = pipe.Visit(job.Streams, func(s *haul.Stream) { cursors.Store(s.Name, s.Incremental.Column) })
	job.OnReject = func(bad haul.Rejection) error {
		found, _ := cursors.Load(bad.Stream)
		cursor, _ := found.(string)
		return add(bad, cursor)
	}
}

// plan checks a job against its stores, and changes nothing.
func plan(ctx context.Context, job haul.Job) (haul.Plan, error) {
	var hasCursor atomic.Bool // that of one among many tables shows only as the job starts
	job.Streams = pipe.Visit(job.Streams, func(s *haul.Stream) { hasCursor.CompareAndSwap(false, s.Incremental.Column != "") })
	session, err := haul.Start(ctx, job)
	if err != nil && job.State == nil && hasCursor.Load() {
		job.State = new(state.Memory) // which plans the first load
		session, err = haul.Start(ctx, job)
	}
	if err != nil {
		return haul.Plan{}, err
	}
	planned, err := session.Plan(ctx)
	return planned, errors.Join(err, session.Close(ctx))
}

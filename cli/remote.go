package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/temporal"
)

// remoteFlags are those of haul run --temporal.
type remoteFlags struct {
	temporalFlags
	queue     string
	lostAfter time.Duration
}

func (f *remoteFlags) register(command *cobra.Command) {
	f.temporalFlags.register(command, func(flags *pflag.FlagSet) {
		registerTaskQueue(flags, &f.queue)
		flags.DurationVar(&f.lostAfter, "lost-after", 30*time.Second, "give a split to another worker when its own has been silent for this `TIME`")
	})
}

// check refuses the flags that would be ignored.
func (f remoteFlags) check(command *cobra.Command) (err error) {
	given := command.Flags().Changed
	switch {
	case !given("temporal"):
		f.all.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s needs --temporal", flag.Name)
			}
		})
		return err
	case given("state"):
		return errors.New("--state does not go with --temporal, which keeps the run's state itself")
	case given("rejects"):
		return errors.New("--rejects does not go with --temporal: bad rows stay with the workers, so give it to haul worker")
	case given("speed-file"):
		return errors.New("--speed-file does not go with --temporal: the limit is the job file's")
	}
	return f.require()
}

// follower shows a job that workers run.
type follower struct {
	Command
	temporalFlags
	name, report, metrics string
	logLevel              slog.Level
	line                  *copyLine
	// load gives the warnings to show, and find gives the run.
	load func() (*datax.File, error)
	find func(context.Context, client.Client, *slog.Logger) (*temporal.Run, error)
}

func (c Command) runRemotely(ctx context.Context, job givenJob, flags launchFlags) error {
	sent := jobFile{Version: jobFileVersion, Name: filepath.Base(job.name), Strict: job.options.Strict, Verify: flags.verify}
	f := follower{Command: c, temporalFlags: flags.remote.temporalFlags, name: job.name, line: job.line, report: flags.report, metrics: flags.metrics, logLevel: flags.logLevel}
	f.load = func() (*datax.File, error) {
		text, err := job.portable()
		if err != nil {
			return nil, err
		}
		sent.Text = string(text)
		return loadWithoutEnv(job, sent.Text)
	}
	f.find = func(ctx context.Context, connected client.Client, logger *slog.Logger) (*temporal.Run, error) {
		return submit(ctx, connected, sent, flags.remote, logger)
	}
	return f.do(ctx)
}

// loadWithoutEnv checks a job file whose environment is the workers'. If it does not load with
// stand-ins for that, only a worker can tell whether it is wrong.
func loadWithoutEnv(job givenJob, text string) (*datax.File, error) {
	job.options.LookupEnv = func(name string) (string, bool) { return "1", strings.Contains(text, "${env:"+name+"}") }
	file, err := job.load()
	problem, _ := errors.AsType[datax.Problem](err)
	switch {
	case err != nil && problem.Variable == "" && strings.Contains(text, "${env:"):
		doubt := datax.Problem{File: job.name, Warning: true, Message: "it cannot be checked without the workers' environment, where haul check shows its warnings"}
		return &datax.File{Warnings: []datax.Problem{doubt}}, nil
	case err != nil:
		return nil, err
	case file.DryRun:
		return nil, errRemoteDryRun
	}
	return file, nil
}

// submit starts the job, unless it is running already.
func submit(ctx context.Context, connected client.Client, sent jobFile, remote remoteFlags, logger *slog.Logger) (*temporal.Run, error) {
	if queue, err := connected.DescribeTaskQueue(ctx, remote.queue, enums.TASK_QUEUE_TYPE_WORKFLOW); err == nil && len(queue.GetPollers()) == 0 {
		logger.Warn("the job will wait for a haul worker, as none has been seen", "task-queue", remote.queue)
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	// An interrupt must not hide a job that has started.
	ctx = context.WithoutCancel(ctx)
	named := sent
	named.Version = 1 // so that the same command finds a job that an earlier release has started
	id := fmt.Sprintf("haul-%.50s-%.8x", jobName(sent.Name), sha256.Sum256(fmt.Appendf(nil, "%q %#v", remote.queue, named)))
	options := client.StartWorkflowOptions{ID: id, TaskQueue: remote.queue, WorkflowExecutionErrorWhenAlreadyStarted: true}
	started, err := temporal.Job[jobFile]{Name: jobFileName, LostAfter: remote.lostAfter}.Start(ctx, connected, options, sent)
	if _, running := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); running {
		logger.Info("this job is running already, so attaching to it", "id", id)
		return temporal.Attach(ctx, connected, id)
	}
	if err == nil {
		logger.Info("started the job; haul attach finds it again", "id", id)
	}
	return started, err
}

func (c Command) attachCommand() *cobra.Command {
	f := follower{Command: c, load: func() (*datax.File, error) { return new(datax.File), nil }}
	command := &cobra.Command{
		Use:   "attach --temporal HOST:PORT [flags] ID",
		Short: "Follow a job that haul run --temporal started",
		Long:  "Show the progress and the outcome of a job that is running or has ended. An interrupt cancels it.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.require(); err != nil {
				return err
			}
			f.find = func(ctx context.Context, connected client.Client, _ *slog.Logger) (*temporal.Run, error) {
				return temporal.Attach(ctx, connected, args[0])
			}
			return f.do(command.Context())
		},
	}
	f.register(command, func(*pflag.FlagSet) {})
	registerReport(command, &f.report)
	return command
}

func (f follower) do(ctx context.Context) error {
	console := newConsole(f.Stderr)
	logger := slog.New(slog.NewTextHandler(console, &slog.HandlerOptions{Level: f.logLevel}))
	r := run{flags: runFlags{report: f.report}, load: f.load, line: f.line, stdout: f.Stdout, logger: logger}
	r.elsewhere = func(ctx context.Context, result *outcome) {
		console.watch(result.file)
		result.err = f.follow(ctx, result, logger)
	}
	result := r.do(ctx)
	console.summarize(result)
	if result.err != nil {
		return f.fail(result.err)
	}
	return nil
}

func (f follower) follow(ctx context.Context, result *outcome, logger *slog.Logger) error {
	counters, err := serveMetrics(f.metrics, logger)
	if err != nil {
		return err
	}
	defer counters.close()
	connected, err := f.dialTemporal(ctx, f.temporalFlags, logger)
	if err != nil {
		return err
	}
	defer connected.Close()
	found, err := f.find(ctx, connected, logger)
	if err != nil {
		return err
	}

	waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWaiting()
	defer context.AfterFunc(ctx, func() {
		logger.Info("cancelling the job, which takes a worker; a second interrupt only stops the waiting")
		if err := found.Cancel(waiting); err != nil && waiting.Err() == nil {
			logger.Error("could not cancel the job; a second interrupt leaves it running", "error", err)
		}
	})()
	job := counters.watch(f.name, result.file.Job)
	result.Report, err = found.Watch(waiting, job.ProgressInterval, job.OnProgress)
	if result.Rejected > 0 {
		result.rejectFile = rejectFileOf(result.RunID) + " on the workers"
	}
	return err
}

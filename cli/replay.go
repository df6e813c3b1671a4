package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
)

// replay loads the rows of a reject file.
type replay struct {
	Command
	load           jobFlags
	flags          runFlags
	run, repeats   string
	again, dropped bool
	state          string
	logLevel       slog.Level

	path  string
	lines []rejectLine
	// sourceless means that only TARGET was given, so that the lines must name their columns.
	sourceless bool
	line       *copyLine // nil for a job file
	out        *console
}

func (c Command) replayCommand() *cobra.Command {
	r := replay{Command: c}
	command := &cobra.Command{
		Use:   "replay [flags] {JOB | [SOURCE] TARGET} REJECTS",
		Short: "Load a mended file of bad rows",
		Long: "Load the rows of a reject file into the target of the job or the copy that wrote it. Rows are added, or merged by key:\n" +
			"nothing is deleted, and no preSql or postSql runs. Those that are still bad go to a new file, and the exit code is then 1.\n" +
			"REJECTS.replayed notes what was loaded, so that the same command adds nothing twice.",
		Args: cobra.RangeArgs(2, 3),
		RunE: func(command *cobra.Command, args []string) error {
			r.path = args[len(args)-1]
			switch {
			case !slices.Contains([]string{"", "once", "all"}, r.repeats):
				return errors.New("--repeats must be once or all")
			case strings.Contains(r.path, "://"):
				return errors.New("the last argument must be the file of bad rows")
			case sameFile(r.flags.rejects, r.path) || sameFile(r.flags.report, r.path):
				return errors.New("--rejects and --report must not name the file that is replayed")
			}
			if err := r.flags.check(args[0]); err != nil {
				return err
			}
			return r.do(command.Context(), args[:len(args)-1])
		},
	}
	flags := command.Flags()
	flags.StringVar(&r.flags.rejects, "rejects", "", "write the rows that are still bad to `FILE` (default replay.TIME.rejects.jsonl here, made only if needed)")
	flags.StringVar(&r.run, "run", "", "of a file with several runs, load the one with this `ID`, or all")
	flags.StringVar(&r.repeats, "repeats", "", "load `once` the rows that are listed alike and have no key, or all of them")
	flags.BoolVar(&r.again, "again", false, "load the rows although an earlier replay may have")
	flags.BoolVar(&r.dropped, "dropped", false, "load an incremental load's rows, which haul state --drop-owed has given up")
	flags.StringVar(&r.state, "state", "", "with --dropped: see that the state in `DIR` owes none of the rows")
	registerReport(command, &r.flags.report)
	registerLogLevel(command, &r.logLevel)
	r.load.register(command)
	return command
}

func (r *replay) do(ctx context.Context, args []string) error {
	r.out = newConsole(r.Stderr)
	logger := slog.New(slog.NewTextHandler(r.out, &slog.HandlerOptions{Level: r.logLevel}))
	var fault error
	if r.lines, fault = readRejectLines(r.path); fault == nil {
		fault = r.chooseRun()
	}
	jobs, err := r.jobs(args)
	if err != nil {
		return err
	}
	r.line = jobs[0].line
	execution := run{flags: r.flags, stdout: r.Stdout, logger: logger, line: jobs[0].line}
	execution.load = func() (*datax.File, error) {
		if fault != nil {
			return nil, fault
		}
		return r.loadJobs(jobs)
	}
	execution.elsewhere = func(ctx context.Context, result *outcome) {
		result.file.Job.Logger = logger
		r.out.watch(result.file)
		result.err = r.execute(ctx, result)
	}
	result := execution.do(ctx)
	for _, stream := range result.Streams {
		printf(r.out, "  %s\n", streamText(stream))
	}
	if result.err != nil {
		return r.fail(result.err)
	}
	printf(r.out, "Replayed %s.\n", count(result.Written, "row"))
	return nil
}

// chooseRun asks which rows are meant, since a later run may have copied those of an earlier one.
func (r *replay) chooseRun() error {
	var runs []string
	for _, line := range r.lines {
		if !slices.Contains(runs, line.RunID) {
			runs = append(runs, line.RunID)
		}
	}
	switch {
	case r.run == "all" || r.run == "" && len(runs) < 2:
	case r.run == "":
		return fmt.Errorf("%s has the bad rows of %d runs: give --run %s for the last, or --run all", r.path, len(runs), runs[len(runs)-1])
	case !slices.Contains(runs, r.run):
		return fmt.Errorf("%s has no row of the run %s", r.path, r.run)
	default:
		r.lines = slices.DeleteFunc(r.lines, func(line rejectLine) bool { return line.RunID != r.run })
	}
	return nil
}

// jobs returns one job, or for TARGET alone one for each stream of the file. Its error is one of usage.
func (r *replay) jobs(args []string) ([]givenJob, error) {
	flags := *r.load.copy
	if r.sourceless = len(args) == 1 && (schemePattern.MatchString(args[0]) && strings.Contains(args[0], "://") || sqliteExtension.MatchString(args[0])); !r.sourceless {
		job, err := r.givenJob(r.load, args)
		return []givenJob{job}, err
	}
	if err := flags.refuse("needs SOURCE too", "tables", "exclude"); err != nil {
		return nil, err
	}
	var jobs []givenJob
	names, lines := byStream(r.lines)
	if len(names) == 0 {
		names = []string{"none"} // to check the command line all the same
	}
	for _, name := range names {
		own := flags
		if !own.into.given {
			own.into.text = "*"
		}
		if name != "" {
			own.into = once{strings.ReplaceAll(own.into.text, "*", strings.ReplaceAll(name, ".", `\.`)), true}
		}
		if name == "" && !own.into.given && lines[name][0].table != "" {
			own.into = once{strings.ReplaceAll(lines[name][0].table, ".", `\.`), true}
		}
		load := r.load
		load.copy = &own
		job, err := r.givenJob(load, []string{"-", args[0]})
		if err != nil {
			return nil, err
		}
		// What these get depends on the source's own types.
		if to := job.line.target.store; to.holdsFiles() || to == storeMongo {
			return nil, errors.New("for files and MongoDB, give SOURCE too")
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (r *replay) loadJobs(jobs []givenJob) (whole *datax.File, _ error) {
	names, _ := byStream(r.lines)
	for i, job := range jobs {
		job.options.Replay = true
		file, err := job.load()
		if err != nil {
			return nil, err
		}
		if r.sourceless && i < len(names) {
			file.Job.Streams[0].Name = names[i]
		}
		if whole == nil {
			whole = file
		} else {
			whole.Job.Streams = append(whole.Job.Streams, file.Job.Streams...)
		}
	}
	if whole.DryRun {
		return nil, errors.New("the job is a dry run, which loads nothing")
	}
	return whole, nil
}

// byStream groups the lines, and names their streams in the file's order.
func byStream(lines []rejectLine) (names []string, grouped map[string][]rejectLine) {
	grouped = map[string][]rejectLine{}
	for _, line := range lines {
		if grouped[line.Stream] == nil {
			names = append(names, line.Stream)
		}
		grouped[line.Stream] = append(grouped[line.Stream], line)
	}
	return names, grouped
}

func (r *replay) execute(ctx context.Context, result *outcome) error {
	job := result.file.Job
	job.RunID = time.Now().UTC().Format("20060102_150405_") + strings.ToLower(rand.Text()[:13])
	book, err := openLedger(r.path + ".replayed")
	if err != nil {
		return err
	}
	streams, err := r.prepare(ctx, job, book)
	if err != nil {
		return err
	}
	rejects, err := openRunsRejects(r.flags.rejects, "replay", false, r.line, job.Logger)
	if err != nil {
		return err
	}
	err = r.write(ctx, job, streams, book, rejects, &result.Report)
	var closeErr error
	result.rejectFile, closeErr = rejects.close()
	if err = errors.Join(err, closeErr); err == nil && result.Rejected > 0 {
		err = fmt.Errorf("%s replayed, and %d still bad: mend and replay %s", count(result.Written, "row"), result.Rejected, result.rejectFile)
	}
	return err
}

func (r *replay) write(ctx context.Context, job haul.Job, streams []*replayStream, book *ledger, rejects *rejectFile, report *haul.Report) (err error) {
	job.Streams, job.RequireEmpty, job.ErrorLimit = nil, false, haul.ErrorLimit{Rows: int64(len(r.lines))}
	named := map[string]*replayStream{}
	for _, s := range streams {
		for _, bad := range s.stillBad {
			if err := rejects.add(bad, s.cursor); err != nil {
				return err
			}
		}
		if len(s.rows) > 0 {
			named[s.Name], job.Streams = s, append(job.Streams, haul.Stream{Name: s.Name, Reader: s, Writer: s.Writer, Round: s.Round})
			book.begin(s)
		}
	}
	job.OnReject = func(bad haul.Rejection) error {
		s := named[bad.Stream]
		return rejects.add(s.placed(bad), s.cursor)
	}
	if len(job.Streams) > 0 {
		if err := book.save(); err != nil {
			return err
		}
		*report, err = haul.Run(ctx, job)
		for _, s := range named {
			at := slices.IndexFunc(report.Streams, func(r haul.StreamReport) bool { return r.Name == s.Name })
			var did haul.StreamReport
			if at >= 0 {
				did = report.Streams[at]
			}
			book.end(s, did)
		}
		err = errors.Join(err, book.save())
	}
	for _, s := range streams {
		report.Read += int64(len(s.stillBad)) + s.filtered
		report.Rejected += int64(len(s.stillBad))
		report.Filtered += s.filtered
	}
	return err
}

package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/state"
)

// safetyFlags are the guarantees that a run can be asked for.
type safetyFlags struct {
	state  string
	verify bool
}

func (f *safetyFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.state, "state", "", "keep the job's state in `DIR`, so that the same command goes on after a failure or a crash")
	command.Flags().BoolVar(&f.verify, "verify", false, "read back what was written, and fail if it differs")
}

func (f safetyFlags) apply(job *haul.Job) {
	job.Verify = f.verify
	if f.state != "" {
		job.State = state.Dir(f.state)
	}
}

// explain says how to go on after a failure.
func (f safetyFlags) explain(err error, inJobFile bool) error {
	switch {
	case errors.Is(err, haul.ErrJobChanged):
		return fmt.Errorf("%w; undo the change to finish that run, or give it up with haul abandon --state %s", err, f.state)
	case !inJobFile:
	case errors.Is(err, haul.ErrInexact):
		return fmt.Errorf(`%w; to round such values, add "round": true to job.setting; to leave such rows out, add %s`, err, errorLimitLine)
	case errors.Is(err, haul.ErrErrorLimit):
		return fmt.Errorf("%w; to leave such rows out, raise the limit in job.setting, or add %s if it has none", err, errorLimitLine)
	}
	return err
}

const errorLimitLine = `"errorLimit": {"record": 100}`

func (c Command) abandonCommand() *cobra.Command {
	var (
		load jobFlags
		dir  string
	)
	command := &cobra.Command{
		Use:   "abandon --state DIR [flags] [JOB | SOURCE TARGET]",
		Short: "Give up a job's unfinished run",
		Long: "Give up the unfinished run that a state folder holds, so that the next run starts anew. Watermarks are kept, and\n" +
			"rows committed to a table stay there. Given the job and its variables, it also removes what the run staged.",
		Args: cobra.MaximumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			given, err := c.givenJob(load, args)
			if err = errors.Join(err, needState(dir)); err != nil {
				return err
			}
			var job haul.Job
			if len(args) > 0 {
				file, err := given.load()
				if err != nil {
					return c.fail(fmt.Errorf("%w\nwithout the job file, haul abandon works from the state alone", err))
				}
				job = file.Job
			}
			job.State, job.Logger = state.Dir(dir), slog.New(slog.NewTextHandler(c.Stderr, nil))
			switch found, err := haul.Abandon(command.Context(), job); {
			case err != nil:
				return c.fail(err)
			case found:
				printf(c.Stderr, "The run was given up. Rows committed to a table stay there.\n")
			default:
				printf(c.Stderr, "%s holds no unfinished run.\n", dir)
			}
			return nil
		},
	}
	load.register(command)
	registerState(command, &dir)
	return command
}

func registerState(command *cobra.Command, dir *string) {
	command.Flags().StringVar(dir, "state", "", "the `DIR` that haul run was given")
}

func needState(dir string) error {
	if dir == "" {
		return errors.New("name the state folder with --state")
	}
	return nil
}

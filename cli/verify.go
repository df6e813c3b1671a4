package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/rowhaul/haul"
)

func (c Command) verifyCommand() *cobra.Command {
	var (
		load     jobFlags
		rejects  string
		how      haul.VerifyOptions
		logLevel slog.Level
	)
	command := &cobra.Command{
		Use:   "verify [flags] JOB | SOURCE TARGET",
		Short: "Compare a job's target with its source",
		Long:  "Read a job's source and its target, and compare them. It changes nothing. The exit code is 1 if they differ.",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			job, err := c.givenJob(load, args)
			if err != nil {
				return err
			}
			file, err := job.load()
			if err == nil && rejects != "" {
				how.Rejected, err = readRejects(rejects)
			}
			if err != nil {
				return c.fail(err)
			}
			for _, warning := range file.Warnings {
				printf(c.Stderr, "%v\n", warning)
			}
			file.Job.Logger = slog.New(slog.NewTextHandler(c.Stderr, &slog.HandlerOptions{Level: logLevel}))
			report, err := haul.Verify(command.Context(), file.Job, how)
			for _, stream := range report.Streams {
				if stream.Verified {
					printf(c.Stdout, "%s\n", verifiedText(stream))
				}
			}
			if err != nil {
				return c.fail(job.line.reword(err))
			}
			return nil
		},
	}
	load.register(command)
	command.Flags().StringVar(&rejects, "rejects", "", "do not expect the bad rows that the run wrote to `FILE`")
	command.Flags().BoolVar(&how.ByKey, "keys", false, "look only at the source's keys, in a target that holds other rows too")
	registerLogLevel(command, &logLevel)
	// So that the line of a nightly copy works as it is.
	command.Flags().String("state", "", "has no effect: the whole source is compared, whatever `DIR` holds")
	command.Flags().Bool("verify", false, "has no effect")
	return command
}

func verifiedText(s haul.StreamReport) string {
	text := "the target holds the source's " + count(s.Written, "row")
	if s.Name != "" {
		text = s.Name + ": " + text
	}
	if s.Rejected > 0 {
		text += ", and lacks " + count(s.Rejected, "bad row")
	}
	return text
}

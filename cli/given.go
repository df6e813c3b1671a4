package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rowhaul/haul/datax"
)

// givenJob is a job file, or the one that SOURCE and TARGET stand for.
type givenJob struct {
	name    string
	options datax.Options
	// line and text are nil for a file.
	line *copyLine
	text []byte
}

func (j givenJob) load() (*datax.File, error) {
	if j.line == nil {
		return datax.Load(j.name, j.options)
	}
	file, err := datax.Parse(j.name, j.text, j.options)
	return file, j.line.reword(err)
}

func (j givenJob) portable() ([]byte, error) {
	if j.line == nil {
		return datax.Portable(j.name, j.options)
	}
	return datax.PortableText(j.name, j.text, j.options)
}

// jobFlags are those of a command that takes a job file, or else SOURCE and TARGET.
type jobFlags struct {
	file loadFlags
	copy *copyFlags
}

func (f *jobFlags) register(command *cobra.Command) {
	f.file.register(command)
	f.copy = new(copyFlags)
	f.copy.register(command.Flags())
	f.copy.all.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	explain := command.FlagErrorFunc()
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if name, ok := strings.CutPrefix(err.Error(), "unknown flag: --"); ok && (Command{}).copyCommand().Flags().Lookup(name) != nil {
			return fmt.Errorf("--%s is for the copy itself: leave it out of %s", name, command.CommandPath())
		}
		return explain(command, err)
	})
	command.Long += "\nIn place of JOB, it takes the SOURCE, TARGET and flags of haul copy."
}

var errURLForJob = errors.New("give a job file, or both SOURCE and TARGET")

// givenJob returns the job of one argument or two. Its error is one of usage.
func (c Command) givenJob(f jobFlags, args []string) (givenJob, error) {
	if len(args) == 2 {
		if len(f.file.params) > 0 || f.file.encoding != "" {
			return givenJob{}, errors.New("-p and --encoding are for a job file")
		}
		return c.copyJob(f.copy, f.file.core, args[0], args[1])
	}
	job := givenJob{name: strings.Join(args, "")}
	if strings.Contains(job.name, "://") { // it may hold a password
		return job, errURLForJob
	}
	var err error
	job.options, err = c.options(f.file)
	return job, errors.Join(err, f.copy.refuse("is for SOURCE and TARGET, and not for a job file"))
}

// copyJob makes the job file of a command line, and sees that it loads. Its error is one of usage.
func (c Command) copyJob(f *copyFlags, core, source, target string) (job givenJob, err error) {
	if job.line, err = f.line(source, target, c.LookupEnv); err != nil {
		return job, err
	}
	if job.options, err = c.options(loadFlags{core: core}); err != nil {
		return job, err
	}
	job.options.LookupEnv = func(name string) (string, bool) {
		for _, s := range job.line.typedPasswords() {
			if name == s.passwordVariable() {
				return s.password, true
			}
		}
		return c.LookupEnv(name)
	}
	job.name = "copy"
	if job.text, err = job.line.job.text(); err == nil {
		_, err = job.load()
	}
	return job, err
}

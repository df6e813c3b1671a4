// Package cli is the haul command. A program of a few lines builds it with plugins of its own:
//
//	func main() {
//		cli.Command{Readers: map[string]datax.ReaderPlugin{"ledgerreader": ledgerReader}}.Main()
//	}
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // job files name zones, and the host may have no database of them

	"github.com/spf13/cobra"

	"github.com/rowhaul/haul/datax"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// gcPercent keeps the heap close to the buffers, which are recycled: there is little garbage, so collections are few.
const gcPercent = 40

// Command is the haul command. Its zero value is the stock one, in the process's own environment.
type Command struct {
	// Readers, Writers and Transformers add plugins to job files, or replace built-in ones, by name.
	Readers      map[string]datax.ReaderPlugin
	Writers      map[string]datax.WriterPlugin
	Transformers map[string]datax.TransformerPlugin

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	LookupEnv      func(name string) (string, bool)
}

// Main runs the process's command line and exits. A first interrupt cancels the job and lets it
// clean up; a second ends the process at once.
func (c Command) Main() {
	if _, set := os.LookupEnv("GOGC"); !set {
		debug.SetGCPercent(gcPercent)
	}
	// A closed pipe then fails a write, and the job rolls back.
	signal.Ignore(syscall.SIGPIPE)
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() {
		signal.Ignore(syscall.SIGHUP) // a terminal that closes may send it twice
		stop()
	})
	os.Exit(c.Run(ctx, os.Args[1:]...))
}

// Run runs a command line, given without the program's name, and returns the exit code:
// 0 for success, 1 for failure and 2 for wrong usage.
func (c Command) Run(ctx context.Context, args ...string) int {
	if c.Stdout == nil {
		c.Stdout = os.Stdout
	}
	if c.Stderr == nil {
		c.Stderr = os.Stderr
	}
	if c.LookupEnv == nil {
		c.LookupEnv = os.LookupEnv
	}
	root := c.root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the process's own
	root.SetOut(c.Stdout)
	root.SetErr(c.Stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	printf(c.Stderr, "haul: %v\nSee %s --help.\n", err, command.CommandPath())
	return exitUsage
}

func (c Command) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "haul",
		Short:         "Copy tables and files between stores, in one line or as DataX job files say",
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name a command, such as copy, run or check")
		},
	}
	for _, takesJob := range []*cobra.Command{c.runCommand(), c.checkCommand(), c.verifyCommand(), c.abandonCommand(), c.ddlCommand(), c.dataxCommand()} {
		takesJob.ValidArgsFunction = cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt)
		root.AddCommand(takesJob)
	}
	root.AddCommand(c.copyCommand(), c.replayCommand(), c.templateCommand(), c.workerCommand(), c.attachCommand(), c.stateCommand(), c.versionCommand())
	return root
}

// exit ends a command that has already said why. Any other error is wrong usage.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

func (c Command) fail(err error) error {
	printf(c.Stderr, "haul: %v\n", err)
	return exit(exitFailure)
}

// printf writes for people. A job's outcome does not depend on anyone listening.
func printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

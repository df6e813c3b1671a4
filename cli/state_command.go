package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/state"
)

// owedRowsShown keeps the text short. The JSON has all.
const owedRowsShown = 10

func (c Command) stateCommand() *cobra.Command {
	var (
		dir    string
		asJSON bool
		edit   haul.WatermarkEdit
	)
	command := &cobra.Command{
		Use:   "state [flags] DIR",
		Short: "Show a state, or change its marks",
		Long:  "Show what a state folder holds: an unfinished run, and the watermarks of incremental loads. It needs no job file.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if (len(args) == 0) == (dir == "") {
				return errors.New("name one state folder")
			} else if len(args) > 0 {
				dir = args[0]
			}
			_, err := os.Stat(dir) // a misspelt folder must not pass for an empty state
			if err == nil && edit != (haul.WatermarkEdit{Stream: edit.Stream}) {
				err = haul.EditWatermarks(command.Context(), state.Dir(dir), edit)
			}
			var info haul.StateInfo
			if err == nil {
				info, err = haul.InspectState(command.Context(), state.Dir(dir))
			}
			if err == nil && asJSON {
				err = json.NewEncoder(c.Stdout).Encode(info)
			} else if err == nil {
				printState(c.Stdout, info)
			}
			if err != nil {
				return c.fail(err)
			}
			return nil
		},
	}
	registerState(command, &dir)
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.StringVar(&edit.Stream, "stream", "", "change only the watermark of the stream with this `NAME`")
	flags.StringVar(&edit.Rewind, "rewind", "", "have the next run copy again from this `VALUE` of the cursor, or from the start with start")
	flags.BoolVar(&edit.Deleted, "deleted", false, "with --rewind: the target's rows from there on, and those with no cursor, have been deleted")
	flags.BoolVar(&edit.Moved, "moved", false, "the source or the target has another server or name now, and is still the same")
	flags.BoolVar(&edit.DropOwed, "drop-owed", false, "give up the bad rows that have not arrived")
	return command
}

func printState(w io.Writer, info haul.StateInfo) {
	if run := info.Run; run == nil {
		printf(w, "No run is unfinished.\n")
	} else {
		printf(w, "Run %s is unfinished: %s, with %d of %s committed.\n", run.ID, run.Phase, run.Committed, count(int64(run.Splits), "split"))
		printWhere(w, "began", run.Started, run.Targets)
	}
	for _, m := range info.Watermarks {
		if m.Stream != "" {
			printf(w, "Stream %s: ", m.Stream)
		}
		printf(w, "The next run reads %s from %s.\n", m.Column, cmp.Or(m.From, "the start"))
		if m.High != "" {
			printf(w, "  highest copied: %s\n", m.High)
		}
		printWhere(w, "set", m.At, m.Targets)
		if m.Surplus {
			printf(w, "  The target may hold rows from there on, so a run that would double them is refused.\n")
		}
		if m.Owed > 0 {
			printf(w, "  owed: %s\n", count(m.Owed, "bad row"))
		}
		for _, row := range m.OwedRows[:min(len(m.OwedRows), owedRowsShown)] {
			printf(w, "    %s\n", row)
		}
		if len(m.OwedRows) > owedRowsShown {
			printf(w, "    and more, which --json lists\n")
		}
	}
}

func printWhere(w io.Writer, event string, when time.Time, targets []connector.Place) {
	if !when.IsZero() {
		printf(w, "  %s: %s\n", event, when.Format(time.RFC3339))
	}
	for _, target := range targets {
		if target.Address != "" {
			target.Name += " on " + target.Address
		}
		printf(w, "  target: %s\n", target.Name)
	}
}

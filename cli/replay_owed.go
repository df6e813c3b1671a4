package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/state"
)

// checkOwed refuses rows that an incremental load would add a second time. Striking them off its
// state would not prevent that: a row that is mended near the watermark counts as a changed one.
func (r *replay) checkOwed(ctx context.Context, s *replayStream, lines []rejectLine) error {
	s.cursor = s.Incremental.Column
	for _, line := range lines {
		s.cursor = cmp.Or(s.cursor, line.cursor)
	}
	drop := "haul state --drop-owed " + cmp.Or(r.state, "DIR")
	switch {
	case s.cursor == "":
		return nil
	case !r.dropped && s.merges:
		printf(r.out, "The incremental load still owes these rows. Mend them in the source too, or run %s.\n", drop)
		return nil
	case !r.dropped:
		return fmt.Errorf("these rows are owed by an incremental load, whose next run copies them once they are mended in the source, "+
			"so a replay could double them: mend the source; or if it will stay as it is, run %s and add --dropped", drop)
	case r.state == "":
		return nil
	}
	if _, err := os.Stat(r.state); err != nil { // a misspelt folder must not pass for an empty state
		return err
	}
	info, err := haul.InspectState(ctx, state.Dir(r.state))
	if err != nil {
		return err
	}
	if info.Run != nil {
		return fmt.Errorf("%s holds an unfinished run, which may yet owe these rows: finish it first", r.state)
	}
	for _, mark := range info.Watermarks {
		if mark.Stream == s.Name && mark.Owed > 0 {
			return fmt.Errorf("the state still owes %s: run %s first", count(mark.Owed, "bad row"), drop)
		}
	}
	return nil
}

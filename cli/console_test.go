package cli

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
)

func TestBarFitsTheTerminalAndMakesRoomForLogs(t *testing.T) {
	var screen strings.Builder
	c := &console{out: &screen, columns: 41}
	c.drawBar(haul.Progress{Fraction: 0.5, Elapsed: time.Second, Stats: haul.Stats{Counts: haul.Counts{Read: 1234}}})
	printf(c, "a log line\n")
	if want := "\r[==========          ]  50%  1,234 rows \r" + strings.Repeat(" ", 40) + "\ra log line\n"; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}

func TestTheConsoleTellsWhatIsLeftAndWhatToDo(t *testing.T) {
	var screen strings.Builder
	c := &console{out: &screen}
	printf(c, "%s\n", progressText(haul.Progress{Fraction: 0.25, Remaining: 90 * time.Second}))
	mirrored := haul.Stats{Counts: haul.Counts{Read: 9, Written: 2, Unchanged: 7, Deleted: 1}}
	c.summarize(outcome{file: new(datax.File), Report: haul.Report{Stats: mirrored, Streams: []haul.StreamReport{{Stats: mirrored}}}})
	for _, retryable := range []bool{true, false} {
		c.summarize(outcome{file: new(datax.File), err: errors.New("lost"), Report: haul.Report{Retryable: retryable, Streams: []haul.StreamReport{{Incomplete: []string{"dw.t"}}}}})
	}
	for _, want := range []string{
		" 25%  1m30s left", "Copied 2 rows, deleted 1 and found 7 unchanged", "written 2, unchanged 7, deleted 1", "INCOMPLETE: dw.t", "A retry can help", "A retry alone will not",
	} {
		if !strings.Contains(screen.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &screen)
		}
	}
}

func TestDataXUnits(t *testing.T) {
	got := strings.Join([]string{dataxSize(1023), dataxSize(1536), dataxSize(3 << 30), dataxTime(0), dataxTime(1234567 * time.Millisecond)}, " ")
	if want := "1023B 1.50KB 3.00GB 0.000s 1,234.567s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

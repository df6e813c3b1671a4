package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
)

const (
	barInterval  = 200 * time.Millisecond
	lineInterval = 10 * time.Second
	barWidth     = 20
)

// console shows a run to people: with a bar on a terminal, and in plain lines elsewhere.
type console struct {
	mu       sync.Mutex
	out      io.Writer
	columns  int // of the terminal, or 0
	barShown int // characters
}

func newConsole(out io.Writer) *console {
	c := &console{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		width, _, _ := term.GetSize(int(file.Fd())) // 0 if the terminal does not say
		c.columns = cmp.Or(width, 80)
	}
	return c
}

// Write wipes the bar first. The next tick draws it again.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.barShown > 0 {
		printf(c.out, "\r%*s\r", c.barShown, "")
		c.barShown = 0
	}
	return c.out.Write(p)
}

func (c *console) watch(file *datax.File) {
	for _, warning := range file.Warnings {
		printf(c, "%v\n", warning)
	}
	if c.columns > 0 {
		file.Job.OnProgress, file.Job.ProgressInterval = c.drawBar, barInterval
		return
	}
	file.Job.ProgressInterval = lineInterval
	file.Job.OnProgress = func(p haul.Progress) { printf(c, "%s\n", progressText(p)) }
}

func (c *console) drawBar(p haul.Progress) {
	bar := fmt.Sprintf("[%-*s] %s", barWidth, strings.Repeat("=", int(p.Fraction*barWidth)), progressText(p))
	bar = bar[:min(len(bar), c.columns-1)] // a wrapped line could not be wiped
	c.mu.Lock()
	defer c.mu.Unlock()
	printf(c.out, "\r%-*s", c.barShown, bar)
	c.barShown = len(bar)
}

func progressText(p haul.Progress) string {
	text := fmt.Sprintf("%3d%%  ", int(p.Fraction*100))
	if p.Remaining > 0 { // early, since a narrow terminal cuts the end
		text += max(p.Remaining.Round(time.Second), time.Second).String() + " left  "
	}
	text += count(p.Read, "row") + "  " + speed(p.Counts, p.Elapsed)
	if p.Rejected > 0 {
		text += "  " + humanize.Comma(p.Rejected) + " rejected"
	}
	return text + "  " + p.Elapsed.Round(time.Second).String()
}

func speed(c haul.Counts, elapsed time.Duration) string {
	seconds := max(elapsed, time.Millisecond).Seconds()
	return fmt.Sprintf("%s rows/s, %s/s", humanize.Comma(int64(float64(c.Read)/seconds)), humanize.Bytes(uint64(float64(c.Bytes)/seconds)))
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func (c *console) summarize(result outcome) {
	switch {
	case result.status() == "checked":
		printf(c, "Dry run passed: nothing was copied.\n")
		return
	case len(result.Streams) == 0: // it ended before any row was read
		if result.Retryable {
			printf(c, "%s\n", retryText(result))
		}
		return
	case result.err == nil && result.Unchanged+result.Deleted > 0:
		printf(c, "Copied %s, deleted %s and found %s unchanged in %v (%s).\n", count(result.Written, "row"),
			humanize.Comma(result.Deleted), humanize.Comma(result.Unchanged), rounded(result.Elapsed), speed(result.Counts, result.Elapsed))
	case result.err == nil:
		printf(c, "Copied %s in %v (%s).\n", count(result.Written, "row"), rounded(result.Elapsed), speed(result.Counts, result.Elapsed))
	default:
		kept := "Rows committed to a table stay there; staged ones do not."
		if result.file.Job.State != nil && !errors.Is(result.err, haul.ErrSuperseded) && !errors.Is(result.err, haul.ErrSourceChanged) {
			kept = "Its work is kept, and the same command goes on from there."
		}
		printf(c, "The job %s after %v. %s\n", map[bool]string{false: "failed", true: "was cancelled"}[result.cancelled], rounded(result.Elapsed), kept)
	}
	for _, stream := range result.Streams {
		printf(c, "  %s\n", streamText(stream))
	}
	printf(c, "  waited %v for the reader, %v for the writer, %v for the rate limit\n",
		rounded(result.WaitForReader), rounded(result.WaitForWriter), rounded(result.WaitForLimiter))
	for _, line := range changes(result) {
		printf(c, "%s\n", line)
	}
	if result.err != nil && !result.cancelled {
		printf(c, "%s\n", retryText(result))
	}
}

func retryText(result outcome) string {
	if result.Retryable {
		return "A retry can help: the cause may pass, and the same command doubles no row."
	}
	return "A retry alone will not help, or could double rows: see the error first."
}

func streamText(s haul.StreamReport) string {
	text := fmt.Sprintf("read %s, written %s", humanize.Comma(s.Read), humanize.Comma(s.Written))
	if s.Name != "" {
		text = s.Name + ": " + text
	}
	for _, other := range []struct {
		name string
		rows int64
	}{{"rejected", s.Rejected}, {"filtered", s.Filtered}, {"ignored", s.Ignored}, {"unchanged", s.Unchanged}, {"deleted", s.Deleted}} {
		if other.rows > 0 {
			text += fmt.Sprintf(", %s %s", other.name, humanize.Comma(other.rows))
		}
	}
	text += fmt.Sprintf("; %d of %s committed", s.Committed, count(int64(s.Splits), "split"))
	if s.Resumed > 0 {
		text += fmt.Sprintf(", %d by an earlier run", s.Resumed)
	}
	if s.Retries > 0 {
		text += ", " + count(int64(s.Retries), "redo attempt")
	}
	if s.Splits > 1 && !s.Snapshot {
		text += ", not read as one snapshot"
	}
	if s.Owed > 0 {
		text += "; " + count(s.Owed, "bad row") + " still owed"
	}
	if s.Verified {
		text += "; verified"
	}
	if len(s.Incomplete) > 0 {
		text += "; INCOMPLETE: " + strings.Join(s.Incomplete, ", ")
	}
	return text
}

// changes tells of every row and value that did not arrive as it was.
func changes(result outcome) []string {
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(result.Notes)) {
		lines = append(lines, fmt.Sprintf("warning: %s: %s", what, humanize.Comma(result.Notes[what])))
	}
	if result.rejectFile != "" {
		lines = append(lines, fmt.Sprintf("WARNING: %s NOT COPIED; see %s", count(result.Rejected, "bad row"), result.rejectFile))
	} else if result.Rejected > 0 {
		lines = append(lines, fmt.Sprintf("WARNING: %s NOT COPIED; see the earlier run's file of bad rows", count(result.Rejected, "bad row")))
	}
	return lines
}

func rounded(d time.Duration) time.Duration {
	if d < time.Minute {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}

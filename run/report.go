package run

import (
	"time"

	"github.com/rowhaul/haul/record"
)

// Counts is where the rows went. After a successful run,
// Read = Written + Rejected + Filtered + Ignored + Unchanged, and a redone split counts once.
type Counts struct {
	Read     int64 `json:"read"`
	Written  int64 `json:"written"`
	Rejected int64 `json:"rejected"` // bad rows
	Filtered int64 `json:"filtered"` // dropped by a transform
	Ignored  int64 `json:"ignored"`  // left out by the writer, as the user asked
	// Unchanged counts the rows that a mirror's target had already, and Deleted those that only it had.
	Unchanged int64 `json:"unchanged,omitempty"`
	Deleted   int64 `json:"deleted,omitempty"`
	// Bytes is the size of the values handed to the writer: the length of strings, bytes and
	// decimals, 1 for a bool, 0 for NULL and 8 for the rest.
	Bytes int64 `json:"bytes"`
}

func (c *Counts) add(d Counts) {
	c.Read += d.Read
	c.Written += d.Written
	c.Rejected += d.Rejected
	c.Filtered += d.Filtered
	c.Ignored += d.Ignored
	c.Unchanged += d.Unchanged
	c.Deleted += d.Deleted
	c.Bytes += d.Bytes
}

// Stats is what happened in a split, a stream or a run. Times are summed over the workers.
type Stats struct {
	Counts
	// Notes counts values that connectors changed on purpose; see [connector.Auditor].
	Notes   map[string]int64 `json:"notes,omitempty"`
	Retries int              `json:"retries"`
	// Resumed counts the splits that an earlier process had committed. Their rows are in the counts.
	Resumed int `json:"resumed"`
	// WaitForReader is how long writers had nothing to write. If it is the largest, the source is the bottleneck.
	WaitForReader time.Duration `json:"waitForReaderNanos"`
	// WaitForWriter is how long readers were held up by a full queue.
	WaitForWriter time.Duration `json:"waitForWriterNanos"`
	// WaitForLimiter is how long readers were held up by the rate limit.
	WaitForLimiter time.Duration `json:"waitForLimiterNanos"`
}

// Add adds d to s.
func (s *Stats) Add(d Stats) {
	s.add(d.Counts)
	for what, count := range d.Notes {
		s.Note(what, count)
	}
	s.Retries += d.Retries
	s.Resumed += d.Resumed
	s.WaitForReader += d.WaitForReader
	s.WaitForWriter += d.WaitForWriter
	s.WaitForLimiter += d.WaitForLimiter
}

// Note adds to one of the Notes.
func (s *Stats) Note(what string, count int64) {
	if count == 0 {
		return
	}
	if s.Notes == nil {
		s.Notes = map[string]int64{}
	}
	s.Notes[what] += count
}

// Report is the outcome of a run, successful or not. After a failure, Written counts the splits
// that committed: they are still in a table, while staged files were removed unless the run is resumable.
type Report struct {
	RunID   string        `json:"runId"`
	Started time.Time     `json:"started"`
	Elapsed time.Duration `json:"elapsedNanos"`
	Stats
	Streams []StreamReport `json:"streams"`
	// Retryable says of a failure that its cause may pass, and that running the same job again doubles no row.
	Retryable bool `json:"retryable"`
}

// StreamReport is one stream's part of a [Report].
type StreamReport struct {
	Name string `json:"name,omitempty"`
	Stats
	Splits    int `json:"splits"`
	Committed int `json:"committed"` // splits
	// Snapshot says that the reader showed all splits the source at one moment, those that were redone too.
	// It is never so in a resumed run.
	Snapshot bool `json:"snapshot"`
	// Published says that the target is complete.
	Published bool `json:"published"`
	// Verified says that the target was read back, and holds what it should.
	Verified bool `json:"verified"`
	// Owed counts the bad rows, of this increment and earlier ones, that later runs will try again.
	Owed int64 `json:"owed,omitempty"`
	// Incomplete names the targets that a failed run may have left empty or partly loaded.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Progress is the state of a run so far. It includes splits that have not committed yet, so its
// counts fall back when one is redone.
type Progress struct {
	Stats
	Elapsed   time.Duration `json:"elapsedNanos"`
	Splits    int           `json:"splits"`
	Committed int           `json:"committed"` // splits
	// Fraction estimates how much is done, from 0 to 1.
	Fraction float64 `json:"fraction"`
	// Remaining estimates how long the splits that are left will take. It is zero while that is unknown.
	Remaining time.Duration `json:"remainingNanos"`
}

// Rejection is a bad row.
type Rejection struct {
	RunID  string `json:"runId"`
	Stream string `json:"stream,omitempty"`
	Split  string `json:"split"`
	// Stage is "reader", "transform" or "writer".
	Stage string `json:"stage"`
	// Column is empty if no one column is at fault.
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Record is the row as that stage saw it. A reader may know only its raw text.
	Record record.Record `json:"record"`
	// Columns names the values of Record, if they are known. A line of text may have more or fewer than it should.
	Columns []string `json:"columns,omitempty"`
}

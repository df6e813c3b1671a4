package haul

import (
	"log/slog"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/run"
)

// Job says what to copy and how. Only Reader and Writer are required, and the zero values are
// strict: one bad row fails the run.
type Job struct {
	Reader     Reader
	Transforms []Transform
	Writer     Writer
	// Incremental, if it names a column, copies only what is new since the last run. It needs State.
	Incremental Incremental

	// Round lets values lose the digits, fractions and times of day that their columns lack, and counts
	// them in the report. By default they make bad rows. It holds for all streams.
	Round bool

	// Streams takes the place of the fields above, for several copies that share the workers
	// and limits. All are checked before any target is changed.
	Streams []Stream
	// SharedTargets lets rows that the source keeps apart merge by key in a target: those of several streams
	// or shards, or whose keys become one there. By default that is refused, since one would take the other's place.
	SharedTargets bool
	// RequireEmpty refuses to add rows to a target that has some, unless an earlier increment of the job has put them there.
	RequireEmpty bool
	// AllowEmpty lets a source with no rows delete all those of a mirror's target.
	AllowEmpty bool

	// Workers is how many splits run at once, up to 1024. The default is 1.
	// Within each split, reading overlaps writing.
	Workers int
	// Limiter caps the rate of the whole job. Nil means no cap.
	Limiter *Limiter
	// ErrorLimit says how many bad rows the job may leave out.
	ErrorLimit ErrorLimit
	// Retry says how splits are redone after a [Retryable] error.
	Retry Retry
	// StallTimeout is how long the reader may go without giving a row, and one call to a sink may
	// last. The default is an hour; a negative value means no bound. It also bounds each call to
	// a connector before and after the splits, such as Publish, where the default is a day.
	StallTimeout time.Duration

	// SplitRows asks for splits of about this many rows at most. The default is a million in a
	// resumable run, which bounds what is redone, and otherwise whatever suits the writer.
	SplitRows int64

	// State makes the run resumable: after a failure or a crash, running the same job with the same
	// store copies what is missing, and each row arrives once. Connectors that cannot promise this
	// are refused before anything is changed. Package state has the stores.
	State StateStore
	// ResumeWithin is how long after its start a run is resumed, by default 12 hours. The rows of an
	// older one are out of date: it starts anew where that doubles nothing, and is otherwise refused.
	ResumeWithin time.Duration
	// Fingerprint stands for whatever shapes the rows and cannot be seen in the connectors, such as
	// the version of a transform's code. A run is not resumed if it has changed.
	Fingerprint string
	// Resumable is for callers of [Start] who keep the plan and the results themselves. State implies it.
	Resumable bool
	// Distributed is for callers of [Start] who run the steps on several machines. It implies Resumable,
	// and what cannot span machines is refused.
	Distributed bool
	// Verify reads back what was written, and fails the run with [ErrMismatch] if it differs.
	Verify bool

	// OnReject gets each bad row once, one call at a time, and may keep it. An error from it fails the run.
	// In a resumable run, a split that is redone after a crash or a failed commit may report its rows again.
	OnReject func(Rejection) error
	// OnProgress is called every ProgressInterval (by default a second) and at the end, one call at a time.
	OnProgress       func(Progress)
	ProgressInterval time.Duration

	// Zone is where instants meet wall clocks. The default is UTC.
	Zone *time.Location
	// Notation says how strings stand for dates and bytes. By default, as in [Value.Convert].
	Notation *Notation
	// Logger gets retries, warnings and, at debug level, each split. By default nothing is logged.
	Logger *slog.Logger
	// RunID names the run in staged files and logs: up to 64 letters, digits and underscores.
	// By default each run gets a new one. Processes that share one run give the same.
	// With State it must be empty.
	RunID string
}

// The parts of a [Job].
type (
	// Stream is one copy, from a reader to a writer.
	Stream = connector.Stream
	// Transform changes or drops records between a reader and a writer.
	Transform = connector.Transform
	// Incremental makes each run copy only the rows that are new since the last one.
	Incremental = connector.Incremental
	// StateStore keeps a job's checkpoints and watermarks between processes.
	StateStore = connector.StateStore
	// ErrorLimit says how many bad rows a job may leave out. Its zero value allows none.
	ErrorLimit = run.ErrorLimit
	// Retry says how often a split is redone, and after what pauses.
	Retry = run.Retry
	// Rate is a limit on the rows and bytes that are read in a second.
	Rate = run.Rate
	// Limiter holds all workers to one [Rate]. Jobs may share one.
	Limiter = run.Limiter
)

// Unlimited as an [ErrorLimit]'s Rows allows any number of bad rows, unless they leave nothing to write.
const Unlimited = run.Unlimited

// NewLimiter returns a limiter set to r.
func NewLimiter(r Rate) *Limiter { return run.NewLimiter(r) }

package haul

import "github.com/rowhaul/haul/connector"

// What a source implements and is given. Package connector has the contracts, and more abilities.
type (
	// Reader is a source of records: Schema describes them, and Read emits those of one split.
	Reader = connector.Reader
	// Emitter takes what a [Reader] reads.
	Emitter = connector.Emitter
	// Auditor hears of every row that does not pass through as it is.
	Auditor = connector.Auditor
	// Splitter is a [Reader] that can be read in parallel.
	Splitter = connector.Splitter
	// SplitRequest is advice to a [Splitter].
	SplitRequest = connector.SplitRequest
	// Split is a part of a source: the unit of parallelism, commit and retry.
	Split = connector.Split
	// ReaderStarter is a [Reader] that needs a pool or a snapshot while it runs.
	ReaderStarter = connector.ReaderStarter
	// ReadCloser is the reader of one run.
	ReadCloser = connector.ReadCloser
	// ReaderWithTraits is a [Reader] that makes promises.
	ReaderWithTraits = connector.ReaderWithTraits
	// ReaderTraits is what a reader promises.
	ReaderTraits = connector.ReaderTraits
	// Expander is a [Reader] that stands for several streams.
	Expander = connector.Expander
	// MaxFinder is a [Reader] that can find a cursor's highest value.
	MaxFinder = connector.MaxFinder
	// Range is the rows that an incremental load wants.
	Range = connector.Range
	// Env is what a connector may know of its run.
	Env = connector.Env
)

// What a target implements and is given. Package connector has the contracts, and more abilities.
type (
	// Writer is a target for records: Open begins one attempt at one split.
	Writer = connector.Writer
	// Sink takes the records of one attempt, and commits or aborts them.
	Sink = connector.Sink
	// Task is one attempt at one split.
	Task = connector.Task
	// Load describes what one run writes to one target.
	Load = connector.Load
	// Tally hears of the rows that a [Sink] does not store as they are.
	Tally = connector.Tally
	// Receipt is JSON that a commit hands to a [Publisher].
	Receipt = connector.Receipt
	// WriterStarter is a [Writer] that needs a pool while it runs.
	WriterStarter = connector.WriterStarter
	// WriteCloser is the writer of one run.
	WriteCloser = connector.WriteCloser
	// WriterWithTraits is a [Writer] that makes promises.
	WriterWithTraits = connector.WriterWithTraits
	// WriterTraits is what a writer promises and needs.
	WriterTraits = connector.WriterTraits
	// Checker is a [Writer] that can refuse a load before anything is changed.
	Checker = connector.Checker
	// Publisher is a [Writer] with work to do before the splits and after them.
	Publisher = connector.Publisher
	// Resumer is a [Writer] that takes each split of a resumable load at most once.
	Resumer = connector.Resumer
	// Commit is what is known of a committed split.
	Commit = connector.Commit
	// Verifier is a [Writer] whose target can be read back.
	Verifier = connector.Verifier
	// KeyFinder is a [Verifier] that can look rows up by key.
	KeyFinder = connector.KeyFinder
	// Comparison says how written rows and rows read back are compared.
	Comparison = connector.Comparison
	// Form is the shape in which one column's values are compared.
	Form = connector.Form
)

// NewSplit returns a split whose Body is body in JSON.
func NewSplit(body any) (Split, error) { return connector.NewSplit(body) }

package connector

import (
	"context"
	"encoding/json"

	"github.com/rowhaul/haul/record"
)

// Writer is a target for records. It may also be a [WriterStarter], [Checker], [Publisher],
// [WriterWithTraits], [Targeter], [ColumnAccepter], [Resumer] or [Verifier].
type Writer interface {
	// Open begins one attempt at one split. Its context lasts until the sink has committed or
	// aborted. Calls for different splits run at the same time.
	Open(ctx context.Context, t Task) (Sink, error)
}

// Sink takes the records of one attempt, from one goroutine. It ends with a Commit that succeeds,
// or else with Abort, which also follows a Commit that failed.
type Sink interface {
	// Write must not change the batch, nor keep it: its memory is reused when Write returns.
	// Every record fits the task's schema, but for the columns of a [VerbatimTaker]. Write may buffer, and reject a row in a later call.
	Write(ctx context.Context, batch []record.Record) error
	// Commit makes durable every record that was not rejected or ignored.
	// If its reply is lost, its error must carry [OutcomeUnknown].
	Commit(ctx context.Context) (Receipt, error)
	// Abort frees the sink and undoes what it can. An atomic writer's sink returns an error if
	// some of its rows may remain, and the split is then not redone.
	Abort(ctx context.Context) error
}

// Receipt is JSON that a commit hands to [Publisher.Publish], such as the names of staged files.
// It may be nil, and must hold no secret.
type Receipt = json.RawMessage

// Load describes what one run writes to one target.
type Load struct {
	Schema record.Schema `json:"schema"`
	// Tables counts the source's tables; see [Split.Table].
	Tables int `json:"tables"`
	// Job is equal in two runs that read and write the same things, as a scheduler's retry does.
	// It is empty if the connectors do not tell.
	Job string `json:"job,omitempty"`
	// ByName says that the source's columns were not listed, so that a writer whose own are not
	// listed either matches them by name where it can.
	ByName bool `json:"byName,omitempty"`
	// Resumable asks a [Resumer] to take each split at most once, whichever process runs it.
	// If it cannot, its Check says why.
	Resumable bool `json:"resumable,omitempty"`
	// Verify tells a [Verifier] that the load will be read back. If it cannot be, Check says why,
	// or Prepare if only that can tell.
	Verify bool `json:"verify,omitempty"`
	// MayStage lets a writer refresh a target that the job only empties. It is off in the plans of
	// releases that did not, whose runs must end as they began.
	MayStage bool `json:"mayStage,omitempty"`
	// Table is what the source's catalogue says, for a writer with the trait Creates.
	Table record.Table `json:"table,omitzero"`
	// Token is what [Publisher.Prepare] returned, and is nil until then.
	Token json.RawMessage `json:"token,omitempty"`
}

// Task is one attempt at one split.
type Task struct {
	Env
	Load
	Split Split
	// Attempt counts from 1.
	Attempt int
	// MayPostpone lets the sink of an idempotent writer fail with [ErrPostponed].
	MayPostpone bool
	Tally
	// Seal returns JSON for [Commit.Summary]. A sink that marks its split in the target calls it
	// after its last Reject, Ignore and Note, and stores the result in the commit itself.
	Seal func() (json.RawMessage, error)
}

// Tally hears of the rows that a [Sink] is given and does not store as they are.
// Reject must be given a record that equals the one that Write was given.
type Tally interface {
	Auditor
	// Ignore counts rows left out as the user asked, such as duplicates under INSERT IGNORE.
	Ignore(rows int64)
}

// WriterStarter is to a [Writer] what [ReaderStarter] is to a reader.
type WriterStarter interface {
	// StartWriter returns the writer that one run uses instead. It must not change the target.
	StartWriter(ctx context.Context, env Env) (WriteCloser, error)
}

// WriteCloser is the writer of one run.
type WriteCloser interface {
	Writer
	Close(ctx context.Context) error
}

// Checker is a [Writer] that can refuse a load before anything is changed.
type Checker interface {
	// Check compares the load with the target, and changes nothing.
	Check(ctx context.Context, load Load) error
}

// Publisher is a [Writer] with work to do once before the splits and once after them.
// Its methods and its sinks may run in different processes, so what they share travels in the
// token and the receipts.
type Publisher interface {
	// Prepare readies the target, and returns JSON for [Load.Token], or nil.
	// If it fails, it cleans up after itself.
	Prepare(ctx context.Context, load Load) (token json.RawMessage, err error)
	// Publish finishes a load whose splits have all committed within the error limit.
	// The receipts are in the order of the splits. If it fails, Rollback is not called.
	Publish(ctx context.Context, load Load, receipts []Receipt) error
	// Rollback removes what it can of a prepared load that will not be published.
	Rollback(ctx context.Context, load Load) error
}

// Switcher is a [Publisher] that shows its staged rows in a step of their own. All streams are switched
// before any is published, so that a statement after one load sees the rows of the others.
type Switcher interface {
	// Switch is called for each stream in turn, in one process, and may be repeated in a resumable run.
	// Streams whose tables refer to each other may all switch in the call for the last of them.
	// If it fails, Rollback follows.
	Switch(ctx context.Context, load Load, staged Staged) error
}

// Staged is what a load's splits have committed.
type Staged struct {
	// Receipts are in the order of the splits.
	Receipts []Receipt
	// Written counts their rows, and Deleted the keys that a [Mirrorer] has been given.
	Written, Deleted int64
}

// Resumer is a [Writer] that takes each split of a resumable load at most once, however often and
// in however many processes it is run. It does so in one of two ways. Either each commit stores
// a marker that makes any other commit of that split fail with a [Retryable] error, or commits
// only stage rows, and Publish takes none but those that its receipts name.
//
// Any step may be cut off by a crash. So for such a load, Prepare and Publish may be repeated and
// must not do their work twice, and a failure is not followed by Rollback.
type Resumer interface {
	// FindCommit returns the commit of the task's split that the target holds, or nil. It is called
	// before each attempt. saved is the commit that the job's state remembers, or nil: a writer
	// that stages returns it if what it names is intact.
	FindCommit(ctx context.Context, t Task, saved *Commit) (*Commit, error)
	// Forget removes the markers of a load that was published or given up. None of its splits may
	// commit afterwards. The load has no token if its Prepare was cut off.
	Forget(ctx context.Context, load Load) error
}

// Commit is what is known of a committed split.
type Commit struct {
	Receipt Receipt
	// Summary is what [Task.Seal] returned.
	Summary json.RawMessage
}

// WriterWithTraits is a [Writer] that makes promises. Any other promises nothing, so a split that
// it has begun is never redone.
type WriterWithTraits interface {
	WriterTraits() WriterTraits
}

// WriterTraits is what a writer promises and needs.
type WriterTraits struct {
	// Atomic means that an aborted sink leaves none of its rows in the finished target.
	Atomic bool
	// Idempotent means that writing a split twice leaves the target as writing it once does.
	Idempotent bool
	// Keyed means that a row with a key that the target already has adds no second row, in this run
	// or a later one. Such a writer can resume without being a [Resumer].
	Keyed bool
	// Creates asks for [Load.Table], as the writer may create or alter its target.
	Creates bool
	// Identity is as [ReaderTraits.Identity].
	Identity string
	// Resume is an Identity that leaves out what may be edited before a run is resumed, such as the
	// statements that follow the load. The default is the Identity.
	Resume string
	// OneSplit asks for the source in one piece, as for a single file. A source of several tables still has a split for each.
	OneSplit bool
	// MaxSinks caps the sinks that are open at once. Zero means no cap.
	MaxSinks int
	// MaxSplitRows asks for splits of about this many rows at most. Zero means any size.
	MaxSplitRows int64
}

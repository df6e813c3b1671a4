package clickhouse

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/record"
)

// Writer inserts into a table.
//
// ClickHouse has no transactions, so a block is visible as soon as it is inserted, and stays if the
// run fails. A split is redone only while none of its blocks can have been stored.
//
// A resumable load instead fills a staging table for each attempt, and moves their parts into the
// table at the end, or copies their rows if it is replicated. It needs a MergeTree of any kind that feeds no view.
// A [Refresh] fills staging tables too, and shows all their rows at once.
type Writer struct {
	// DSN and Conn are as in [Reader].
	DSN  string
	Conn driver.Conn

	// Table is name or database.name.
	Table string
	// Shards takes the place of Table. The source's first table goes to the first shard, and so on.
	Shards []Shard

	// Columns names the column for each value of a record; see [table.Match]. "*" is all but the MATERIALIZED,
	// ALIAS and EPHEMERAL ones. The server computes the first two, so values for them are left out.
	Columns []string
	// Mode is Insert or Refresh.
	Mode Mode
	// CreateTable makes a missing table, with the names in Columns if there are any: like its source if that is a whole
	// ClickHouse table, and otherwise as a MergeTree in the order of the source's key. It does so ahead of Before, and again if Before drops it.
	CreateTable bool
	// AlterTable adds the columns that the source has gained, and widens those that it has outgrown. Nothing is dropped:
	// a column that it has lost becomes Nullable, unless it has a default or the columns are listed.
	AlterTable bool
	// InPlace runs a Before that only empties the table as it is written. By default such a load is a [Refresh] where that is safe.
	InPlace bool
	// Before runs once the checks have passed, and After once the load has succeeded. They run for
	// each table, with its name in place of @table.
	Before, After []string

	// BlockBytes is how much each worker collects for one INSERT. By default the workers share
	// 8 MiB, with at least 2 MiB each. The driver needs twice as much again.
	BlockBytes int64

	// CutFractions drops the digits of a decimal or a second that its column lacks, as the server
	// itself does, and counts such values in the report. By default they make bad rows.
	CutFractions bool
	// Exact overrides CutFractions, though not [haul.Job.Round]. Unlike turning that off, it lets an unfinished run resume.
	Exact bool
	// EmptyAsNull writes empty text as NULL to a column of numbers.
	EmptyAsNull bool
}

var (
	_ haul.Writer              = Writer{}
	_ haul.WriterStarter       = Writer{}
	_ haul.Checker             = (*targets)(nil)
	_ haul.Publisher           = (*targets)(nil)
	_ connector.Switcher       = (*targets)(nil)
	_ connector.Targeter       = (*targets)(nil)
	_ connector.ColumnAccepter = (*targets)(nil)
	_ haul.Resumer             = (*targets)(nil)
	_ haul.Verifier            = (*targets)(nil)
	_ haul.WriterWithTraits    = (*targets)(nil)
)

// Open fails: the writer that [Writer.StartWriter] returns does the work.
func (Writer) Open(context.Context, haul.Task) (haul.Sink, error) { return nil, oneshot.ErrNotStarted }

// StartWriter connects.
func (w Writer) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	if err := w.checkMode(); err != nil {
		return nil, fmt.Errorf("clickhouse: %w", err)
	}
	switch {
	case w.BlockBytes < 0 || w.BlockBytes > 1<<30:
		return nil, errors.New("clickhouse: BlockBytes must be between 0 and 1 GiB")
	case w.BlockBytes == 0:
		w.BlockBytes = int64(max(8<<20/max(env.Workers, 1), 2<<20))
	}
	started := &targets{servers: servers{env: env}, identity: w.identity()}
	users := usersOf(env)
	users.addBefore(w.Before)
	err := started.each(ctx, Shard{DSN: w.DSN, Conn: w.Conn, Table: w.Table}, w.Shards, func(c *client, shard Shard) error {
		name, ok := parseTableName(shard.Table)
		if !ok || shard.Query != "" {
			return fmt.Errorf("clickhouse: Table must be name or database.name, with no Query, not %q", shard.Table)
		}
		t := &target{client: c, config: w, table: name, logger: env.Logger, env: env, users: users, deletes: new(atomic.Pointer[effect]), shard: len(started.shards)}
		t.config.Table, t.prefix = shard.Table, stagingPrefix(env.RunID, t.shard)
		t.rules = native.Rules{Zone: env.Zone, Rounding: table.Rounding{Allowed: w.CutFractions && !w.Exact || env.Round}, Empty: table.NullInNumbers.If(w.EmptyAsNull)}
		first := !slices.ContainsFunc(started.shards, func(o *target) bool { return o.client == c })
		started.shards = append(started.shards, t)
		if first {
			if err := t.seekLedger(ctx); err != nil {
				return err
			}
		}
		if err := t.registerWriter(ctx); err != nil {
			return err
		}
		return t.findCalendars(ctx)
	})
	if err != nil {
		return nil, err
	}
	return started, nil
}

// targets is the writer of one run.
type targets struct {
	servers
	shards   []*target
	identity string

	choosing sync.Mutex
	// refreshes is nil until a load that only empties its tables has been settled.
	refreshes *bool
}

// TakesVerbatim takes ClickHouse's strings that are not UTF-8.
func (*targets) TakesVerbatim(_ int, from record.Native) bool { return from.Store == native.Store }

// WriterTraits rests on Abort, which fails once a block has been sent to the table.
func (w *targets) WriterTraits() haul.WriterTraits {
	config := w.shards[0].config
	return haul.WriterTraits{Atomic: true, Creates: config.CreateTable || config.AlterTable, Identity: w.identity}
}

func (w *targets) Check(ctx context.Context, given haul.Load) error {
	if err := table.CheckShards(given, len(w.shards)); err != nil {
		return err
	}
	load, err := w.settle(ctx, given)
	if err == nil {
		err = w.eachTarget(func(t *target) error { return t.check(ctx, load) })
	}
	config := w.shards[0].config
	if err == nil && load.Verify && !config.CreateTable && !config.AlterTable && !slices.ContainsFunc(config.Before, remakes.MatchString) {
		_, err = w.columnTypes(ctx, given)
	}
	return err
}

// token is what Prepare found.
type token struct {
	Version int `json:"version"`
	// Refresh means that the old rows stay until Switch.
	Refresh bool `json:"refresh,omitempty"`
	// Types are those of a verified load's columns. After may have dropped the table when they are needed.
	Types []string `json:"types,omitempty"`
	// Baselines has one for each shard of a load with no stages.
	Baselines []*baseline `json:"baselines,omitempty"`
	// Homes has the replica that keeps the stages of each shard that is replicated.
	Homes map[int]string `json:"homes,omitempty"`
}

func readToken(load haul.Load) (token, error) {
	return table.Decode[token]("token", load.Token, refreshVersion)
}

func (w *targets) Prepare(ctx context.Context, given haul.Load) (json.RawMessage, error) {
	load, err := w.settle(ctx, given)
	if err == nil {
		err = w.eachTarget(func(t *target) error { return t.prepare(ctx, load) })
	}
	if err == nil {
		err = w.eachTarget(func(t *target) error { return t.checkPromises(ctx, load, false, true) })
	}
	prepared := token{Version: formatVersion, Homes: map[int]string{}}
	if load.refresh {
		prepared.Version, prepared.Refresh = refreshVersion, true
	}
	if err == nil {
		err = w.eachTarget(func(t *target) error {
			switch {
			case load.refresh && load.Resumable:
				return t.noteHome(ctx, prepared.Homes)
			case load.refresh:
				return nil
			case load.Resumable:
				return cmp.Or(t.noteHome(ctx, prepared.Homes), t.noteKept(ctx))
			}
			b, err := t.findBaseline(ctx)
			prepared.Baselines = append(prepared.Baselines, b)
			return err
		})
	}
	if err == nil && load.Verify {
		prepared.Types, err = w.columnTypes(ctx, given)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(prepared)
}

func (w *targets) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	if err := w.checkHome(ctx, task.Load); err != nil {
		return nil, err
	}
	t, err := table.TargetOf(w.shards, task.Split)
	if err != nil {
		return nil, err
	}
	load, err := w.settle(ctx, task.Load)
	if err != nil {
		return nil, err
	}
	return t.open(ctx, task, load.refresh)
}

func (w *targets) Publish(ctx context.Context, load haul.Load, receipts []haul.Receipt) error {
	prepared, err := readToken(load)
	switch {
	case err != nil:
	case prepared.Refresh:
		err = w.checkHome(ctx, load)
	case load.Resumable:
		if err = w.checkHome(ctx, load); err == nil {
			err = w.publishStages(ctx, receipts)
		}
		if err != nil { // a ledger that seems gone may be on a replica that has just gone away
			return cmp.Or(w.leftHome(ctx, load), err)
		}
	default:
		err = w.checkStored(ctx, load, receipts)
	}
	if err != nil {
		return err
	}
	return w.eachTarget(func(t *target) error { return t.runAfter(ctx, load) })
}

func (w *targets) eachTarget(do func(*target) error) error {
	for _, t := range w.shards {
		if err := do(t); err != nil {
			return t.wrap(err)
		}
	}
	return nil
}

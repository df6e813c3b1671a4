package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
)

var (
	_ haul.Checker          = (*writer)(nil)
	_ haul.Publisher        = (*writer)(nil)
	_ haul.WriterWithTraits = (*writer)(nil)
)

// DefaultTransactionRows suits a server.
const DefaultTransactionRows = 500_000

// Target is what a writer is told.
type Target struct {
	Shard
	Shards        []Shard
	Columns       []string
	Mode          Mode
	Before, After []string
	CreateTable   bool
	AlterTable    bool
	// InPlace keeps a load that only empties its table from being staged.
	InPlace bool
	// TransactionRows is the most rows in one transaction. Zero means a whole split.
	TransactionRows int64
	MaxSinks        int
}

type writer struct {
	Target
	dialect WriteDialect
	env     haul.Env
	job     *job
	targets []*target
	servers []*server

	layoutMu sync.Mutex
	learnt   []*layout
}

// target is one shard, and what has been learnt of it.
type target struct {
	place
	index int
	mu    sync.Mutex
	bound *binding
	// missing means that Check found no table, and Prepare is to create it.
	missing atomic.Bool
	// standsFor is the table that errors name, if this one only stages its rows.
	standsFor string
	searches  *searchPool
	effects   atomic.Pointer[effects]
	// uptime is held from Prepare on, for a table that a crash of the server would empty.
	uptime connector.Lock
}

type binding struct {
	Loader
	tableFacts
	fallback atomic.Pointer[binding]
}

type tableFacts struct {
	transactional, idempotent, volatile bool
	columns                             haul.Schema
	// serial is a field in which a second 0 would meet the first as its key.
	serial *Field
	// nullableKeys are those of which each row must have one whole.
	nullableKeys [][]Field
}

// newWriter returns a writer straight into the tables. A [stager] stands before it.
func newWriter(dialect WriteDialect, config Target, env haul.Env) (*writer, error) {
	if err := config.Mode.Check(Insert, Ignore, Replace, Update); err != nil {
		return nil, err
	}
	if config.TransactionRows < 0 {
		return nil, errors.New("the number of rows in a transaction is negative")
	}
	places, servers, err := openShards(dialect, config.Shard, config.Shards)
	if err != nil {
		return nil, err
	}
	w := &writer{Target: config, dialect: dialect, env: env, job: joinJob(env), servers: servers}
	for i, p := range places {
		if p.Table == "" || p.Query != "" {
			return nil, errors.Join(errors.New("give the Table to write to, and no Query"), closeAll(servers))
		}
		w.targets = append(w.targets, &target{place: p, index: i, searches: newSearchPool(*p.server, dialect.Reading())})
	}
	noteTargets(env, servers)
	for _, s := range servers {
		// The other half is for a reader on the same pool, which would otherwise wait for us as we wait for it.
		if half := max(s.poolSize()/2, 1); s.poolSize() > 0 && (w.MaxSinks == 0 || half < w.MaxSinks) {
			w.MaxSinks = half
		}
	}
	return w, nil
}

func (w *writer) Close(ctx context.Context) (err error) {
	for _, t := range w.targets {
		t.searches.Close()
		if t.uptime != nil {
			err, t.uptime = errors.Join(err, t.uptime.Release(ctx)), nil
		}
	}
	return errors.Join(err, closeAll(w.servers))
}

func (w *writer) WriterTraits() haul.WriterTraits {
	rows := w.TransactionRows
	for _, s := range w.servers {
		rows = lower(rows, s.limits().TransactionRows)
	}
	// Splits are cut by estimate, and should still fit a transaction.
	traits := haul.WriterTraits{MaxSinks: w.MaxSinks, MaxSplitRows: (rows + 1) / 2, Identity: w.identity(), Keyed: true}
	traits.Creates = w.CreateTable || w.AlterTable
	known, undoable, idempotent := false, true, true
	for _, t := range w.targets {
		t.mu.Lock()
		if t.bound != nil {
			known, undoable, idempotent = true, undoable && t.bound.transactional, idempotent && t.bound.idempotent
		}
		// In these modes, no table is created without a key.
		traits.Keyed = traits.Keyed && (t.bound != nil && t.bound.idempotent || t.missing.Load() && w.Mode != Insert)
		t.mu.Unlock()
	}
	traits.Atomic, traits.Idempotent = known && undoable, known && idempotent
	return traits
}

func (w *writer) Check(ctx context.Context, load haul.Load) error {
	if err := table.CheckShards(load, len(w.targets)); err != nil {
		return err
	}
	for _, t := range w.targets {
		creation, err := w.creation(ctx, t, load)
		t.missing.Store(creation != "")
		if err == nil && creation == "" {
			if _, err = w.bind(ctx, t, load, true); err == nil {
				err = w.checkMode(ctx, t, load)
			}
		}
		if err == nil && load.Resumable {
			err = w.checkMarkers(ctx, t)
		}
		if err == nil {
			err = w.dryRun(ctx, t, creation)
		}
		if err != nil {
			return err
		}
	}
	if !load.Verify {
		return nil
	}
	_, err := w.planVerification(ctx, load, false)
	return err
}

func (w *writer) bind(ctx context.Context, t *target, load haul.Load, afresh bool) (*binding, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bound != nil && !afresh {
		return t.bound, nil
	}
	upserts := w.Mode == Replace || w.Mode == Update
	if upserts && len(w.Before)+len(w.After) > 0 {
		f, err := w.effects(ctx, t)
		if err != nil {
			return nil, err
		}
		upserts = !f.clears()
	}
	err := t.server.with(ctx, func(conn *sql.Conn) error {
		table, err := t.server.describe(ctx, conn, t.Table)
		if err != nil {
			return err
		}
		if len(table.Columns) == 0 {
			return notAName(t.Table)
		}
		fields, err := matchColumns(table, w.Columns, load)
		if err != nil {
			return err
		}
		return within(ctx, lookUpTimeout, func(ctx context.Context) error {
			if table.View {
				bases, err := w.bases(ctx, conn, t)
				if err != nil {
					return err
				}
				table.Volatile = slices.ContainsFunc(bases, func(base Table) bool { return base.Volatile })
			}
			loader, err := w.dialect.Bind(ctx, conn, table, fields)
			if err != nil {
				return err
			}
			bound := &binding{Loader: loader, tableFacts: w.factsOf(table, fields, loader, load.Schema)}
			if upserts {
				bound.nullableKeys = nullableKeys(table, fields)
			}
			if err = bound.checkResumable(t, load); err == nil {
				t.bound = bound
			}
			return err
		})
	})
	return t.bound, err
}

func (w *writer) factsOf(table Table, fields []Field, loader Loader, schema haul.Schema) tableFacts {
	facts := tableFacts{transactional: table.Transactional, volatile: table.Volatile, columns: make(haul.Schema, len(schema))}
	if w.Mode != Insert {
		facts.idempotent, facts.serial = coversKey(table, fields, schema), unkeyedSerial(fields)
	}
	for i, f := range fields {
		if f.Position < len(schema) {
			facts.columns[f.Position] = loader.Holds(i)
			facts.columns[f.Position].NotNull = f.NotNull && !f.Serial
		}
	}
	return facts
}

func (w *writer) Prepare(ctx context.Context, load haul.Load) (json.RawMessage, error) {
	for _, t := range w.targets {
		if err := w.create(ctx, t, load); err != nil {
			return nil, err
		}
		f, err := w.effects(ctx, t)
		if err == nil && load.Resumable {
			err = w.startMarkers(ctx, t, f)
		}
		if err == nil {
			err = w.supersedeRuns(ctx, t, f)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := w.runStatements(ctx, load, "before", w.Before); err != nil {
		return nil, err
	}
	for _, t := range w.targets {
		// The tables may be new, or the statements may have altered them.
		bound, err := w.bind(ctx, t, load, len(w.Before) > 0 || w.CreateTable)
		if err == nil && bound.volatile && t.uptime == nil {
			t.uptime, err = w.holdLock(ctx, t, t.effects.Load().Place, "", false)
		}
		if err != nil && len(w.Before) > 0 {
			return nil, fmt.Errorf("the statements before the load have run, and then: %w", err)
		} else if err != nil {
			return nil, err
		}
	}
	return w.prepareVerification(ctx, load)
}

func (w *writer) Publish(ctx context.Context, load haul.Load, _ []haul.Receipt) error {
	for _, t := range w.targets {
		if t.uptime != nil && t.uptime.Check(ctx) != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("%w: the server has been out of reach, and if it crashed, that has emptied %s", haul.ErrSuperseded, t.Table))
		}
		if load.Resumable {
			if err := w.withMarkers(ctx, t, func(m *markers) error { return m.refuseSuperseded(ctx, "") }); err != nil {
				return err
			}
		}
	}
	return w.runStatements(ctx, load, "after", w.After)
}

// Rollback has nothing to do: committed splits stay.
func (*writer) Rollback(context.Context, haul.Load) error { return nil }

func (w *writer) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	t, err := table.TargetOf(w.targets, task.Split)
	if err != nil {
		return nil, err
	}
	bound, err := w.bind(ctx, t, task.Load, false)
	if err != nil {
		return nil, err
	}
	return newSink(ctx, w, t, cmp.Or(bound.fallback.Load(), bound), task), nil
}

// mayBeMissing reports whether the table need not exist until the load is prepared.
func (w *writer) mayBeMissing(*target) bool { return w.CreateTable }

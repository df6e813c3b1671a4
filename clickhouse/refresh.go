package clickhouse

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector"
)

// A refresh fills a stage for each attempt, gathers their parts in a twin of the table, and has the twin's rows
// take the place of the old ones in one statement. The stages keep their parts, which are only linked. So a
// switch that was cut off is done again from its start, with a new twin, and cannot bring the old rows back.

// stepSwitched is the ledger's note that the table has the new rows, which After may have changed since.
const stepSwitched = "switched"

// refreshMark is in the name of every table that a refresh makes, so that a later run finds them without a ledger.
func (t *target) refreshMark() string {
	return fmt.Sprintf("for%.8x_", sha256.Sum256([]byte(t.table.name)))
}

func (t *target) twinPrefix() string { return t.prefix + t.refreshMark() + "twin_" }

// onePartition reports whether REPLACE PARTITION can switch all rows. Unlike EXCHANGE, every server has it.
func (l layout) onePartition() bool {
	return l.hasParts() && len(l.partitionKey) == 0 && strings.Contains(masked(l.definition), " ORDER BY ") // the oldest syntax is by month
}

// createLike makes an empty table with the definition of the target.
func (t *target) createLike(ctx context.Context, name string, table layout, settings ...string) error {
	like := parseDefinition(table.definition).unreplicated().set(settings...)
	if err := t.runWith(ctx, fmt.Sprintf("CREATE TABLE %s %s", t.beside(name), like), asDeclared()); err != nil {
		return fmt.Errorf("make a staging table like it: %w", err)
	}
	return nil
}

// Switch implements [connector.Switcher].
func (w *targets) Switch(ctx context.Context, given haul.Load, staged connector.Staged) error {
	load, err := w.settle(ctx, given)
	if err != nil || !load.refresh {
		return err
	}
	stages, err := w.stages(staged.Receipts...)
	if err == nil {
		err = w.checkHome(ctx, given)
	}
	if err != nil {
		return err
	}
	// No shard is switched until all can be.
	twins := make([]string, len(w.shards))
	err = w.eachTarget(func(t *target) (err error) {
		twins[t.shard], err = t.gather(ctx, load, t.own(stages))
		return err
	})
	if err == nil {
		err = w.eachTarget(func(t *target) error { return t.show(ctx, load, twins[t.shard]) })
	}
	if err != nil {
		return cmp.Or(w.leftHome(ctx, given), err)
	}
	if !load.Resumable {
		if err := w.Rollback(ctx, given); err != nil {
			w.env.Logger.Warn("the staging tables stay until the next run", "error", err)
		}
	}
	return nil
}

// switched fails for a run that is over.
func (t *target) switched(ctx context.Context, load settled) (bool, error) {
	if !load.Resumable {
		return false, nil
	}
	l, err := t.readLedger(ctx)
	return err == nil && l.steps[stepSwitched] == stepDone, err
}

// gather returns the name of a table that has the rows of all stages, or none if they are shown already.
func (t *target) gather(ctx context.Context, load settled, stages []stage) (string, error) {
	if done, err := t.switched(ctx, load); done || err != nil {
		return "", err
	}
	table, err := t.layoutOf(ctx, t.table)
	if err != nil {
		return "", err
	}
	if reason, err := t.whyNoRefresh(ctx, table); reason != "" || err != nil {
		return "", cmp.Or(err, fmt.Errorf("it has changed since the run began, and keeps its old rows: %s", reason))
	}
	if !load.Resumable && len(stages) == 1 && table.onePartition() {
		return stages[0].Name, t.checkIntact(ctx, stages[0])
	}
	// An earlier process may still be alive, or have left its statement running. It fails without its twin.
	if err := t.dropAll(ctx, t.twinPrefix()); err != nil {
		return "", err
	}
	twin, want := t.twinPrefix()+rand.Text()[:12], 0
	if err := t.createLike(ctx, twin, table); err != nil {
		return "", err
	}
	for _, s := range stages {
		// It is looked at afterwards, since one that is gone has no parts to link, and merges may explain the twin's count.
		if err := t.link(ctx, table, t.beside(s.Name), t.beside(twin)); err != nil {
			return "", fmt.Errorf("gather the rows of %s: %w", s.Name, cmp.Or(t.checkIntact(ctx, s), err))
		}
		if err := t.checkIntact(ctx, s); err != nil {
			return "", err
		}
		want += s.Rows
	}
	rows, err := t.countRows(ctx, t.beside(twin))
	if err == nil && rows != want && (rows > want || !table.losesRows()) {
		err = fmt.Errorf("%w: only %d of the %d staged rows are left", haul.ErrSuperseded, rows, want)
	}
	return twin, err
}

func (t *target) checkIntact(ctx context.Context, s stage) error {
	intact, err := t.intact(ctx, s)
	if err == nil && !intact {
		return fmt.Errorf("%w: the staging table %s is gone or has changed", haul.ErrSuperseded, s.Name)
	}
	return err
}

// link adds a stage's rows to the twin.
func (t *target) link(ctx context.Context, table layout, from, twin tableName) error {
	if !table.hasParts() {
		columns, err := t.storedNames(ctx, from)
		if err != nil {
			return err
		}
		settings := unlimited(keepingRepeats())
		settings["insert_allow_materialized_columns"] = 1
		return t.runWith(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", twin, columns, from), settings)
	}
	partitions, err := t.parts(ctx, from)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(partitions)) {
		if err := t.run(ctx, fmt.Sprintf("ALTER TABLE %s ATTACH PARTITION ID %s FROM %s", twin, native.QuoteString(id), from)); err != nil {
			return err
		}
	}
	return nil
}

// show has the twin's rows take the place of the table's.
func (t *target) show(ctx context.Context, load settled, twin string) error {
	if twin == "" {
		return nil
	}
	statement, err := t.switchStatement(ctx, t.beside(twin))
	if err != nil {
		return err
	}
	if done, err := t.switched(ctx, load); done || err != nil { // another process may have taken over meanwhile
		return err
	}
	settings := statementSettings()
	settings["max_partition_size_to_drop"] = 0
	err = t.runWith(ctx, statement, settings)
	switch {
	case err != nil && (!answered(err) || lostKeeper(err)):
		return haul.OutcomeUnknown(fmt.Errorf("%w; it has either the old rows or the new", err))
	case err != nil || !load.Resumable:
		return err
	}
	l, err := t.readLedger(ctx)
	if err == nil {
		err = l.record(ctx, stepSwitched, stepDone)
	}
	if err == nil {
		err = t.dropAll(ctx, t.twinPrefix())
	}
	return err
}

func (t *target) switchStatement(ctx context.Context, twin tableName) (string, error) {
	table, err := t.layoutOf(ctx, t.table)
	if err != nil || !table.onePartition() {
		return fmt.Sprintf("EXCHANGE TABLES %s AND %s", twin, t.table), err
	}
	rows, err := t.countRows(ctx, twin)
	if rows == 0 { // the server may refuse to replace a partition with nothing
		return fmt.Sprintf("ALTER TABLE %s DROP PARTITION ID 'all'", t.table), err
	}
	return fmt.Sprintf("ALTER TABLE %s REPLACE PARTITION ID 'all' FROM %s", t.table, twin), err
}

// Rollback can take nothing back from the table. It leaves a resumable load's stages to Forget.
func (w *targets) Rollback(ctx context.Context, load haul.Load) error {
	prepared, err := readToken(load)
	if err != nil || !prepared.Refresh || load.Resumable {
		return err
	}
	for _, t := range w.shards {
		if failed := t.dropAll(ctx, t.prefix); failed != nil {
			err = errors.Join(err, t.wrap(failed))
		}
	}
	return err
}

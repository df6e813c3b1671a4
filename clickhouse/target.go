package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/retry"
	"github.com/rowhaul/haul/internal/store/statements"
)

// target is one table that is written.
type target struct {
	*client
	config Writer
	table  tableName
	rules  native.Rules
	logger *slog.Logger
	shard  int
	// prefix begins the names of the tables that a resumable run makes beside it.
	prefix string
	env    haul.Env
	// deletes is the effect of a Before that only deletes rows, once that is known.
	deletes *atomic.Pointer[effect]
	users   *users
	// repeated says that an earlier process had begun to prepare the load.
	repeated bool
	// loaded is the moment at which After began.
	loaded moment
	// alwaysCopies has any table loaded as a replicated one is. Tests set it where a server cannot replicate.
	alwaysCopies bool
}

// findCalendars asks which dates the server can show. It would store others, and then show them wrong.
func (t *target) findCalendars(ctx context.Context) error {
	t.rules.Short, t.rules.Long = days("1970-01-01", "2105-12-31"), days("1925-01-01", "2283-11-11")
	for _, wider := range []struct {
		calendar              *native.Range
		function, first, last string
	}{
		{&t.rules.Short, "toDate", "1970-01-01", "2149-06-06"},
		{&t.rules.Long, "toDate32", "1900-01-01", "2299-12-31"},
		{&t.rules.Long, "toDate32", "0001-01-01", "9999-12-31"},
	} {
		rows, err := t.lookup(ctx, fmt.Sprintf("SELECT toString(%s('%s')), toString(%[1]s('%[3]s'))", wider.function, wider.first, wider.last))
		if err != nil && !refused(err) {
			return err
		}
		if len(rows) == 1 && slices.Equal(rows[0], []string{wider.first, wider.last}) {
			*wider.calendar = days(wider.first, wider.last)
		}
	}
	return nil
}

func days(first, last string) native.Range {
	from, _ := time.Parse(time.DateOnly, first) // constants
	to, _ := time.Parse(time.DateOnly, last)
	return native.Range{First: from.Unix(), Last: to.AddDate(0, 0, 1).Unix() - 1}
}

// insert is the table for a load's blocks, and the column and type for each value of a record.
type insert struct {
	table   tableName
	columns []column
	types   []*native.Type
	// written has the positions of the values that are sent: those that the server is not left to compute.
	written []int
}

func (t *target) planInsert(ctx context.Context, load haul.Load) (plan insert, err error) {
	all, err := t.describe(ctx, t.table.String())
	if err != nil {
		return plan, err
	}
	return t.match(all, load)
}

// match pairs the values of a record with columns of the table.
func (t *target) match(all []column, load haul.Load) (plan insert, err error) {
	plan.table = t.table
	var described []table.Column
	for _, c := range all {
		described = append(described, table.Column{Name: c.name, Generated: c.generated(), Hidden: !c.ordinary()})
	}
	names, list := t.columnNames(all)
	if t.config.CreateTable {
		if err := table.CheckCreated(names, list, load); err != nil {
			return plan, err
		}
	}
	positions, err := table.Match(described, list, load)
	if err != nil {
		return plan, err
	}
	for i, at := range positions {
		plan.columns = append(plan.columns, all[at])
		if !all[at].generated() || t.config.CreateTable && materializedAlike(all[at], load) {
			plan.written = append(plan.written, i)
		}
	}
	for _, column := range plan.columns {
		parsed, err := native.Parse(column.typeName)
		if err != nil {
			return plan, fmt.Errorf("column %s: %w", column.name, err)
		}
		plan.types = append(plan.types, parsed)
	}
	return plan, nil
}

// columnNames returns those of the table, and the writer's own list without its quotes.
func (t *target) columnNames(all []column) (names, list []string) {
	for _, c := range all {
		names = append(names, c.name)
	}
	for _, text := range t.config.Columns {
		list = append(list, columnName(all, text))
	}
	return names, list
}

func (i insert) settings() ch.Settings {
	settings := synchronous()
	if slices.ContainsFunc(i.written, func(at int) bool { return i.columns[at].generated() }) {
		settings["insert_allow_materialized_columns"] = 1
	}
	return settings
}

func (i insert) statement() string {
	var names []string
	for _, at := range i.written {
		names = append(names, native.QuoteName(i.columns[at].name))
	}
	// The driver's patterns misread a name such as "Price (USD)". With brackets escaped in the names
	// and no space ahead of the list, they find no columns and leave the statement alone.
	escape := strings.NewReplacer("(", `\x28`, ")", `\x29`).Replace
	return fmt.Sprintf("INSERT INTO %s(%s)", escape(i.table.String()), escape(strings.Join(names, ", ")))
}

var insertValues = regexp.MustCompile(`(?is)^\s*INSERT\s+INTO\s+[^\s(]+\s*(\([^)]*\))?\s*VALUES\b`)

func (t *target) check(ctx context.Context, load settled) error {
	if t.major < 20 && slices.ContainsFunc(slices.Concat(t.config.Before, t.config.After), insertValues.MatchString) {
		return errors.New("a server this old may wait for ever on INSERT ... VALUES; write INSERT ... SELECT")
	}
	if t.config.Mode == Refresh {
		if err := t.checkAlone(ctx); err != nil {
			return err
		}
	}
	pending, err := t.checkTable(ctx, load)
	if err == nil {
		err = t.checkPromises(ctx, load, pending, len(t.config.Before) == 0)
	}
	if err != nil || !load.Resumable || load.refresh {
		return err
	}
	return t.checkStaging(ctx)
}

// checkTable compares the load with the table. pending says that Prepare has yet to give that its columns.
func (t *target) checkTable(ctx context.Context, load settled) (pending bool, _ error) {
	if create, err := t.mustCreate(ctx); create || err != nil {
		if err == nil {
			err = t.checkCreate(ctx, load.Load)
		}
		return true, err
	}
	if t.madeByBefore(ctx, load.Load) {
		return true, nil
	}
	changes, err := t.checkAlter(ctx, load.Load)
	if changes || err != nil {
		return true, err
	}
	return false, t.tryInsert(ctx, load.Load)
}

// checkPromises refuses a table in which the load could not be refreshed, resumed or verified, if it is to be.
// Until the table is ready, Before may yet empty it.
func (t *target) checkPromises(ctx context.Context, load settled, pending, ready bool) error {
	table, err := t.layoutFor(ctx, load.Load)
	switch {
	case err != nil || pending && table.engine == "":
		return err
	case t.config.Mode == Refresh:
		err = t.checkRefresh(ctx, load.Load, table)
	case load.refresh:
	case load.Resumable:
		err = t.checkTakesParts(ctx, table)
	case load.Verify:
		if err = table.checkKeepsRows(); err == nil && ready && !pending {
			err = t.checkEmpty(ctx)
		}
	}
	if err != nil || !load.Verify || pending {
		return err
	}
	return t.checkReadable(ctx, load.Load)
}

// tryInsert begins an insert with no rows, so that the server checks the privileges.
func (t *target) tryInsert(ctx context.Context, load haul.Load) error {
	plan, err := t.planInsert(ctx, load)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	batch, err := t.begin(ctx, plan, plan.settings())
	if err != nil {
		return err
	}
	if err := batch.Close(); err != nil {
		return explain(ctx, err)
	}
	// Over HTTP the driver sends nothing until it has rows, except by this call.
	err = t.conn.InsertFormat(t.with(ctx, plan.settings()), "Native", plan.statement(), strings.NewReader(""))
	if errors.Is(err, ch.ErrFormatNativeUnsupported) {
		return nil
	}
	return explain(ctx, err)
}

func (t *target) prepare(ctx context.Context, load settled) error {
	e, err := t.effect(ctx)
	if err == nil && e.Replaces {
		err = t.fence(ctx, e)
	}
	if err == nil && load.Resumable {
		err = t.createLedger(ctx, e)
	}
	if err == nil && load.Resumable && !load.refresh && len(t.config.Before) > 0 {
		err = t.tryLocalStage(ctx)
	}
	if err == nil {
		err = t.createIfMissing(ctx, load.Load)
	}
	if err == nil {
		err = t.runBefore(ctx, load)
	}
	if err == nil && t.config.AlterTable {
		err = t.alter(ctx, load.Load)
	} else if err == nil && t.config.CreateTable && len(t.config.Before) > 0 { // which may have made another table
		err = t.checkUnaltered(ctx, load.Load)
	}
	return err
}

func (t *target) runBefore(ctx context.Context, load settled) error {
	if _, empties, err := t.onlyDeletes(ctx); err != nil || empties && load.refresh || len(t.config.Before) == 0 {
		return err
	}
	if err := t.runStatements(ctx, load.Load, "before", t.config.Before); err != nil {
		return err
	}
	if err := t.checkEmptied(ctx); err != nil {
		return err
	}
	return t.createIfMissing(ctx, load.Load)
}

// checkEmptied fails if Before has left old rows behind a Distributed table. A TRUNCATE of that table deletes none.
func (t *target) checkEmptied(ctx context.Context) error {
	table, err := t.layoutOf(ctx, t.table)
	if err != nil || !table.distributed {
		return err
	}
	e, err := t.effectOf(ctx, t.config.Before, nil)
	if err != nil || !e.Replaces || !e.Countable || e.Purges || !statements.ClickHouse.Repeat(t.named(t.config.Before)).Harmless {
		return err
	}
	rows, err := t.count(ctx, t.table, e.condition)
	if rows > 0 {
		return fmt.Errorf("it is Distributed, and still has %d of the rows that the statements before the load were to delete: have preSql delete them from %s ON CLUSTER %s",
			rows, table.shard.plain(), table.cluster)
	} else if refused(err) || errors.Is(err, errLags) {
		return nil
	}
	return err
}

func (t *target) runStatements(ctx context.Context, load haul.Load, when string, sql []string) error {
	list := table.Statements{When: when, SQL: sql, Table: t.config.Table, Syntax: statements.ClickHouse}
	if !load.Resumable || len(sql) == 0 {
		return list.Exec(func(_ int, statement string) error { return t.execute(ctx, statement) })
	}
	l, err := t.readLedger(ctx)
	if err != nil {
		return err
	}
	return l.runOnce(ctx, list)
}

// runAfter first waits for any replica on which the statements may read the load, unless that is the one that took it.
func (t *target) runAfter(ctx context.Context, load haul.Load) error {
	if len(t.config.After) == 0 {
		return nil
	}
	table, err := t.layoutOf(ctx, t.table)
	if err == nil && (table.distributed || table.shared() || table.replicated() && t.spread(ctx)) {
		t.loaded, err = t.reach(ctx, t.logger, t.table)
	}
	if err != nil {
		return err
	}
	return t.runStatements(ctx, load, "after", t.config.After)
}

var mutates = regexp.MustCompile(`(?is)\bALTER\b.*\b(DELETE|UPDATE)\b`)

// execute runs one of the user's statements, and waits for a mutation that it begins.
func (t *target) execute(ctx context.Context, statement string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	settings := t.loaded.settings()
	delete(settings, staleFallback) // it would hold for the statement's other tables too
	maps.Copy(settings, keepingRepeats())
	waits, canWait := t.profile["mutations_sync"]
	if waits == "0" {
		settings["mutations_sync"] = 1
	}
	err := t.runWith(ctx, statement, settings)
	if err == nil && !canWait && mutates.MatchString(statement) {
		err = t.awaitMutations(ctx)
	}
	if err != nil && (!answered(err) || lostKeeper(err)) { // even one that was stopped keeps the blocks that it has written, and a mutation goes on
		return haul.OutcomeUnknown(fmt.Errorf("%w; it may have taken effect, or some of it", err))
	}
	return err
}

// keepingRepeats are statementSettings for one that may insert. A table remembers its blocks after their rows
// are deleted, and would drop those of a second run.
func keepingRepeats() ch.Settings {
	settings := statementSettings()
	settings["insert_deduplicate"], settings["deduplicate_insert"], settings["deduplicate_insert_select"] = 0, "disable", "disable"
	return settings
}

func (t *target) awaitMutations(ctx context.Context) error {
	return retry.Policy{First: firstPause}.Until(ctx, func() (bool, error) {
		known := "SELECT mutation_id FROM system.mutations WHERE " + t.table.rowIn("table")
		open, err := t.lookupKeeper(ctx, t.table, "name", "/mutations", "name NOT IN ("+known+")") // a replica learns of them later
		if err == nil && len(open) == 0 {
			open, err = t.lookup(ctx, known+" AND NOT is_done")
		}
		return len(open) == 0, err
	})
}

func (t *target) wrap(err error) error { return fmt.Errorf("table %s: %w", t.config.Table, err) }

func (t *target) named(statements []string) []string {
	statements = slices.Clone(statements)
	for i := range statements {
		statements[i] = strings.ReplaceAll(statements[i], "@table", t.config.Table)
	}
	return statements
}

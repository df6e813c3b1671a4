package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/release"
	"github.com/rowhaul/haul/internal/store/statements"
)

// Mode says what becomes of the rows that are in the table already.
type Mode = table.Mode

// The modes.
const (
	Insert  = table.Insert  // they stay
	Refresh = table.Refresh // they give way to the new ones at one moment, and stay if the run fails
)

func (w Writer) checkMode() error {
	switch {
	case w.Mode == table.Mirror:
		return errors.New("a table cannot be mirrored, since its sorting key is not unique and rows cannot be replaced by it at one moment: use the mode refresh")
	case w.Mode == Refresh && w.InPlace:
		return errors.New("InPlace rules out the mode refresh: give only one of them")
	}
	return w.Mode.Check(Insert, Refresh)
}

// settled is a load whose way into the table has been chosen.
type settled struct {
	haul.Load
	refresh bool
}

func (s settled) staged() bool { return s.Resumable || s.refresh }

// settle chooses once for all shards. From Prepare on, the token has the choice.
func (w *targets) settle(ctx context.Context, load haul.Load) (settled, error) {
	config := w.shards[0].config
	switch {
	case load.Token != nil:
		prepared, err := readToken(load)
		return settled{load, prepared.Refresh}, err
	case config.Mode == Refresh || config.InPlace || !load.MayStage:
		return settled{load, config.Mode == Refresh}, nil
	}
	w.choosing.Lock()
	defer w.choosing.Unlock()
	if w.refreshes == nil {
		safe := true
		err := w.eachTarget(func(t *target) (err error) {
			if safe {
				safe, err = t.mayRefresh(ctx, load)
			}
			return err
		})
		if err != nil {
			return settled{}, err
		}
		w.refreshes = &safe
	}
	return settled{load, *w.refreshes}, nil
}

var (
	deleting = regexp.MustCompile(`(?is)^(TRUNCATE|DELETE\s+FROM|ALTER\s+TABLE\s+\S+\s+(DELETE\s+WHERE|DROP\s+PARTITION))\s`)
	// reaching finds what makes a statement read another table, or run on other servers.
	reaching = regexp.MustCompile(`(?i)\b(SELECT|ON\s+CLUSTER|(dict|join)(Get|Has)\w*)\b|\bIN\s+[^\s(\[]`)
)

// onlyDeletes reports whether Before deletes rows of the table, and does nothing else. whole says that it deletes all.
func (t *target) onlyDeletes(ctx context.Context) (only, whole bool, _ error) {
	before := t.named(t.config.Before)
	for _, text := range before {
		for _, piece := range statements.ClickHouse.Pieces(text) {
			if bare := masked(piece); !deleting.MatchString(bare) || reaching.MatchString(bare) || len(native.SplitList(piece)) > 1 {
				return false, false, nil
			}
		}
	}
	if len(before) == 0 || !statements.ClickHouse.Repeat(before).Harmless {
		return false, false, nil
	}
	e := t.deletes.Load()
	if e == nil {
		found, err := t.effectOf(ctx, t.config.Before, nil)
		if err != nil {
			return false, false, err
		}
		e = &found
		t.deletes.Store(e)
	}
	only = e.Replaces && len(e.Emptied) == 0
	return only, only && e.Scope == "", nil
}

// mayRefresh reports whether a refresh would end as the job's own statements do.
func (t *target) mayRefresh(ctx context.Context, load haul.Load) (bool, error) {
	if _, whole, err := t.onlyDeletes(ctx); !whole {
		return false, err
	}
	reason, err := t.whyInPlace(ctx, load)
	if reason != "" && err == nil {
		t.logger.Info("the table is emptied in place, and not refreshed", "table", t.config.Table, "reason", reason)
	}
	return reason == "" && err == nil, err
}

func (t *target) whyInPlace(ctx context.Context, load haul.Load) (string, error) {
	e, err := t.effect(ctx)
	if err != nil || e.Relay || e.Exclusive {
		return "the statements after the load hand its rows on", err
	}
	if shared, err := t.users.touch(ctx, t, e.place); shared || err != nil {
		return "the job uses it elsewhere too", err
	}
	table, err := t.layoutFor(ctx, load)
	if err != nil {
		return "", err
	}
	if reason, err := t.whyNoRefresh(ctx, table); reason != "" || err != nil {
		return reason, err
	}
	switch {
	case !table.hasParts() || table.replicated():
		return "its engine is " + table.engine, nil
	case load.Verify && t.cannotKeepStaged(table):
		return "its staged rows could not be verified", nil
	}
	if all, err := t.seesAll(ctx); !all {
		return "the login may not read all of it", err
	}
	reason, sure, err := t.whyNotAllowed(ctx, table)
	if reason == "" && !sure {
		reason = "the server does not tell whether the login may make staging tables"
	}
	return reason, err
}

// cannotKeepStaged reports whether merges would change a stage's rows, and the server is too old to be kept from that.
func (t *target) cannotKeepStaged(table layout) bool {
	return table.losesRows() && t.major < firstStagingVersion
}

// checkRefresh refuses the mode where it cannot be honoured.
func (t *target) checkRefresh(ctx context.Context, load haul.Load, table layout) error {
	reason, err := t.whyNoRefresh(ctx, table)
	if reason == "" && err == nil {
		reason, _, err = t.whyNotAllowed(ctx, table)
	}
	switch {
	case err != nil:
		return err
	case reason != "":
		return fmt.Errorf("it cannot be refreshed: %s; if it may be empty for a while, insert, and empty it in preSql", reason)
	case load.Verify && t.cannotKeepStaged(table):
		return fmt.Errorf("it cannot be verified: the engine %s may merge or drop rows", table.engine)
	}
	return nil
}

// checkAlone refuses a job that would undo what the mode is for. Statements that only empty the table are left out instead.
func (t *target) checkAlone(ctx context.Context) error {
	e, err := t.effectOf(ctx, t.config.Before, nil)
	if err != nil {
		return err
	}
	if shared, err := anyAt(ctx, t.otherWriters(), e.place); shared || err != nil {
		return cmp.Or(err, errors.New("the job lists it twice, and one refresh would take the place of the other"))
	}
	_, whole, err := t.onlyDeletes(ctx)
	if err == nil && !whole && e.Replaces {
		return errors.New("the statements before the load may delete its rows, which a refresh keeps until the end: leave those out, or insert")
	}
	return err
}

var ownDisk = regexp.MustCompile(`\b(table_)?disk = `)

// whyNoRefresh says why the table's rows cannot all be switched at one moment, or nothing if they can.
func (t *target) whyNoRefresh(ctx context.Context, table layout) (string, error) {
	switch {
	case table.distributed:
		return "the shards of a Distributed table cannot be switched at one moment, though each of its local tables may be", nil
	case table.shared() || !table.hasParts() && !table.keepsRows() || parseDefinition(table.definition).engine == "":
		return fmt.Sprintf("the rows of the engine %s cannot be staged", cmp.Or(table.engine, "of this table")), nil
	case table.views != "":
		return "the materialized views " + table.views + " would not be given the new rows", nil
	case strings.HasPrefix(t.table.name, ".inner"):
		return "it belongs to a materialized view", nil
	case ownDisk.MatchString(masked(table.definition)):
		return "it has a disk of its own", nil
	case table.replicated() && !table.onePartition():
		return "the partitions of a replicated table cannot be switched at one moment", nil
	}
	engine, lazy, err := t.databaseEngine(ctx)
	switch {
	case err != nil:
		return "", err
	case engine != "Atomic" && engine != "Ordinary":
		return fmt.Sprintf("its database has the engine %s, and not Atomic or Ordinary", engine), nil
	case lazy:
		return "its database has lazy_load_tables set, under which the server does not list a table's parts", nil
	case engine != "Atomic" && !table.onePartition():
		return "outside an Atomic database, only a MergeTree with no partitions can be switched at one moment", nil
	case t.spread(ctx):
		return "its stages would be on one server, and connections lead to several", nil
	case table.onePartition():
		return "", nil
	}
	return t.whyNoExchange(ctx)
}

// firstUntested is the first version in which EXCHANGE has not been seen to leave row policies with their table's name.
const firstUntested = "26.10"

// whyNoExchange finds what would go with the old table, as far as the login may see it.
func (t *target) whyNoExchange(ctx context.Context) (string, error) {
	questions := [][2]string{{"it has detached parts, which would go with the old rows", "system.detached_parts WHERE reason = '' AND "}}
	if !release.Before(t.version, firstUntested) {
		questions = append(questions, [2]string{"it has row policies, which a server this new may move away with the old rows", "system.row_policies WHERE "})
	}
	for _, question := range questions {
		rows, err := t.lookup(ctx, "SELECT 1 FROM "+question[1]+t.table.rowIn("table")+" LIMIT 1")
		if len(rows) > 0 || err != nil && !refused(err) {
			return question[0], err
		}
	}
	return "", nil
}

// whyNotAllowed names the privileges that the login lacks for a refresh. Some servers cannot be asked.
func (t *target) whyNotAllowed(ctx context.Context, table layout) (reason string, sure bool, _ error) {
	if t.profile["readonly"] != "0" {
		return "the login is read-only", true, nil
	}
	if t.major < 20 { // it has no privileges
		return "", true, nil
	}
	onTable := "SELECT, INSERT, CREATE TABLE, DROP TABLE"
	if table.onePartition() {
		onTable = "INSERT, ALTER DELETE"
	}
	for _, needed := range [][2]string{
		{stagingPrivileges + " ON " + t.ledgerTable().String(), stagingPrivileges + " on its database"},
		{onTable + " ON " + t.table.String(), onTable + " on it"},
		{"TABLE ENGINE ON " + table.plainEngine(), "TABLE ENGINE on " + table.plainEngine()},
	} {
		rows, err := t.lookup(ctx, "CHECK GRANT "+needed[0])
		switch {
		case refused(err):
			return "", false, nil
		case err != nil:
			return "", false, err
		case !slices.Equal(slices.Concat(rows...), []string{"1"}):
			return "the login needs the privileges " + needed[1], true, nil
		}
	}
	return "", true, nil
}

package clickhouse

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector/table"
)

const (
	// formatVersion is that of splits, tokens, receipts and the ledger.
	formatVersion = 1
	// refreshVersion is that of a refresh's token, which an earlier release must not take for an insert's.
	refreshVersion = 2
	// firstStagingVersion is the oldest server with all that moving parts uses.
	firstStagingVersion = 21
	// noMerges, unlike SYSTEM STOP MERGES, outlasts a restart.
	noMerges = "max_bytes_to_merge_at_max_space_in_pool = 0"

	stagingPrivileges = "CREATE TABLE, DROP TABLE, ALTER TABLE, SELECT, INSERT"
)

// stage is the table that takes one attempt of a resumable load or a refresh, and is that attempt's receipt.
type stage struct {
	Version int    `json:"version"`
	Shard   int    `json:"shard"`
	Name    string `json:"table"`
	Rows    int    `json:"rows"`
	// Shrinks means that merges may leave fewer rows than that.
	Shrinks bool `json:"shrinks,omitempty"`
	// Empties means that merges, here or in the target, may leave none.
	Empties bool `json:"empties,omitempty"`
	// Copied means that the target is replicated, and is given the rows by INSERT. Bytes is then their size.
	Copied bool  `json:"copied,omitempty"`
	Bytes  int64 `json:"bytes,omitempty"`
}

// stagingPrefix begins the name of every table that a run makes for one shard.
func stagingPrefix(runID string, shard int) string {
	return fmt.Sprintf("_haul%d_%.8x_%d_", formatVersion, sha256.Sum256([]byte(runID)), shard)
}

func (t *target) beside(name string) tableName { return tableName{t.table.database, name} }

var lazyTables = regexp.MustCompile(`\blazy_load_tables = '?(1|true)`)

func (t *target) databaseEngine(ctx context.Context) (engine string, lazy bool, _ error) {
	list := "COLUMNS('^engine(_full)?$')" // older servers have no engine_full
	if t.major < firstStagingVersion {
		list = "engine"
	}
	rows, err := t.lookup(ctx, "SELECT "+list+" FROM system.databases WHERE name = "+t.table.databaseLiteral())
	if len(rows) == 0 {
		return "", false, cmp.Or(err, errNoDatabase)
	}
	return rows[0][0], slices.ContainsFunc(rows[0], lazyTables.MatchString), err
}

// checkStaging finds what would stop any table in the target's database from being loaded in stages.
func (t *target) checkStaging(ctx context.Context) error {
	if t.major < firstStagingVersion {
		if table, err := t.layoutOf(ctx, t.table); err != nil || !t.copies(table) {
			return cmp.Or(err, t.cannotMove())
		}
	}
	switch engine, lazy, err := t.databaseEngine(ctx); {
	case errors.Is(err, errNoDatabase): // Before may make it
	case err != nil:
		return err
	case engine != "Atomic" && engine != "Ordinary":
		return cannotResume("its database has the engine %s, and not Atomic or Ordinary", engine)
	case lazy:
		return cannotResume("its database has lazy_load_tables set, under which the server does not list a table's parts")
	}
	rows, err := t.lookup(ctx, "CHECK GRANT "+stagingPrivileges+" ON "+t.ledgerTable().String())
	if err != nil && !refused(err) { // a server that refuses is too old to be asked
		return err
	}
	if len(rows) == 1 && rows[0][0] == "0" {
		return cannotResume("staging needs the privileges %s on its database", stagingPrivileges)
	}
	if _, err = t.parts(ctx, t.table); hasCode(err, codeUnknownTable) {
		return nil
	}
	return err
}

func (t *target) checkTakesParts(ctx context.Context, table layout) error {
	if reason := table.whyNoParts(); reason != "" {
		return cannotResume("%s", reason)
	}
	if t.copies(table) {
		return t.checkTakesCopies(ctx)
	}
	return t.cannotMove()
}

func (t *target) cannotMove() error {
	if t.major < firstStagingVersion {
		return cannotResume("ClickHouse %d cannot move parts between tables", t.major)
	}
	return nil
}

// whyNoParts says why the table would not get each moved row once, as if it were inserted, or nothing if it would.
func (l layout) whyNoParts() string {
	switch {
	case l.distributed:
		return "a Distributed table cannot take parts, though each of its local tables may"
	case l.shared():
		return fmt.Sprintf("rows cannot be handed to a %s table exactly once", l.engine)
	case !strings.HasSuffix(l.engine, "MergeTree"):
		return fmt.Sprintf("the engine %s cannot take parts, as a MergeTree can", cmp.Or(l.engine, "of this table"))
	case l.views != "" && l.replicated():
		return "nothing shows whether an insert that was cut off has reached the materialized views " + l.views
	case l.views != "":
		return "moved parts would not feed the materialized views " + l.views
	}
	return ""
}

func cannotResume(format string, args ...any) error {
	return fmt.Errorf("the load could not be resumed: %s; run it without a state", fmt.Sprintf(format, args...))
}

// createStage makes a table like the target under a name that no other attempt has.
func (t *target) createStage(ctx context.Context, task haul.Task, refresh bool) (*stage, error) {
	table, err := t.layoutOf(ctx, t.table)
	if err != nil {
		return nil, err
	}
	s := &stage{Version: formatVersion, Shard: t.shard, Name: t.prefix, Copied: t.copies(table) && !refresh}
	if refresh {
		s.Name += t.refreshMark()
	}
	s.Name += fmt.Sprint(task.Split.Index, "_", rand.Text()[:12])
	// Where merges could leave nothing, only an unmerged stage shows whether rows were lost.
	unmerged := table.losesRows() && (task.Verify || table.mayEmpty()) && !t.cannotKeepStaged(table)
	if !s.Copied {
		s.Shrinks, s.Empties = table.losesRows() && !unmerged, table.mayEmpty()
	}
	switch {
	case s.Copied:
		err = t.createLocalStage(ctx, s.Name, table)
	case refresh && unmerged:
		err = t.createLike(ctx, s.Name, table, neverMerged()...)
	case refresh:
		err = t.createLike(ctx, s.Name, table)
	default:
		err = t.run(ctx, fmt.Sprintf("CREATE TABLE %s AS %s", t.beside(s.Name), t.table))
		if err == nil && unmerged {
			err = t.run(ctx, fmt.Sprintf("ALTER TABLE %s MODIFY SETTING %s", t.beside(s.Name), noMerges))
		}
	}
	if err == nil && task.Resumable {
		err = t.checkLedger(ctx) // only now, so that either Forget sees the table or this sees Forget
	}
	if err != nil {
		return nil, errors.Join(err, t.drop(ctx, s.Name))
	}
	return s, nil
}

func (t *target) drop(ctx context.Context, name string) error {
	settings := statementSettings()
	settings["max_table_size_to_drop"] = 0
	return t.runWith(ctx, "DROP TABLE IF EXISTS "+t.beside(name).String(), settings)
}

func (t *target) countRows(ctx context.Context, table tableName) (int, error) {
	rows, err := t.lookup(ctx, "SELECT count() FROM "+table.String())
	if len(rows) == 0 { // empty_result_for_aggregation_by_empty_set
		return 0, err
	}
	return strconv.Atoi(rows[0][0])
}

// intact reports whether a stage still holds what was committed to it.
func (t *target) intact(ctx context.Context, s stage) (bool, error) {
	rows, err := t.countRows(ctx, t.beside(s.Name))
	if hasCode(err, codeUnknownTable) {
		return false, nil
	}
	merged := s.Shrinks && rows < s.Rows && (rows > 0 || s.Empties)
	return rows == s.Rows || merged, err
}

// forget drops the ledger first, which ends the run for any worker that is still alive.
func (t *target) forget(ctx context.Context) error {
	if err := t.drop(ctx, t.ledgerTable().name); err != nil {
		return err
	}
	return t.dropAll(ctx, t.prefix)
}

func (t *target) dropAll(ctx context.Context, prefix string) error {
	rows, err := t.lookup(ctx, fmt.Sprintf("SELECT name FROM system.tables WHERE database = %s AND startsWith(name, %s)",
		t.table.databaseLiteral(), native.QuoteString(prefix)))
	for i := 0; err == nil && i < len(rows); i++ {
		err = t.drop(ctx, rows[i][0])
	}
	return err
}

// stages decodes receipts.
func (w *targets) stages(receipts ...haul.Receipt) (stages []stage, _ error) {
	for _, receipt := range receipts {
		s, err := table.Decode[stage]("receipt", receipt, formatVersion)
		if err == nil {
			err = w.checkStage(s)
		}
		if err != nil {
			return nil, err
		}
		stages = append(stages, s)
	}
	return stages, nil
}

func (w *targets) checkStage(s stage) error {
	if s.Shard < 0 || s.Shard >= len(w.shards) || !strings.HasPrefix(s.Name, w.shards[s.Shard].prefix) {
		return errors.New("a split's receipt is damaged, or is from another run")
	}
	return nil
}

func (t *target) own(stages []stage) []stage {
	return slices.DeleteFunc(slices.Clone(stages), func(s stage) bool { return s.Shard != t.shard })
}

func (w *targets) FindCommit(ctx context.Context, task haul.Task, saved *haul.Commit) (*haul.Commit, error) {
	if err := w.checkHome(ctx, task.Load); err != nil {
		return nil, err
	}
	return table.FindStaged(task, saved, formatVersion, func(s stage) error {
		if err := w.checkStage(s); err != nil {
			return err
		}
		s.Empties = false // copying it again shows whether merges emptied it
		t := w.shards[s.Shard]
		intact, err := t.intact(ctx, s)
		if err == nil && !intact {
			err = cmp.Or(t.checkLedger(ctx), fmt.Errorf("%w: table %s is gone or has changed", table.ErrStagingLost, s.Name))
		}
		if err != nil {
			return t.wrap(err)
		}
		return nil
	})
}

func (w *targets) Forget(ctx context.Context, _ haul.Load) error {
	return w.eachTarget(func(t *target) error { return t.forget(ctx) })
}

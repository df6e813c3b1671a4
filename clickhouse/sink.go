package clickhouse

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	chproto "github.com/ClickHouse/ch-go/proto"
	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/retry"
	"github.com/rowhaul/haul/internal/store/watch"
)

const (
	// A block that has not left is tried this often, with pauses that double from firstPause.
	blockTries = 7
	firstPause = 250 * time.Millisecond
)

// sink collects a block at a time, and inserts each with a statement of its own.
type sink struct {
	target   *target
	task     haul.Task
	plan     insert
	rules    native.Rules
	builders []*native.Builder
	kinds    []haul.Kind
	rows     int
	// sent counts the rows that the server has, or may have.
	sent int
	// stage takes the blocks of a resumable load or a refresh, in place of the target.
	stage *stage
}

// open looks at the table anew, since Before may have changed it.
func (t *target) open(ctx context.Context, task haul.Task, refresh bool) (haul.Sink, error) {
	plan, err := t.planInsert(ctx, task.Load)
	if err != nil {
		return nil, t.wrap(err)
	}
	s := &sink{target: t, task: task, plan: plan, rules: t.rules}
	if task.Resumable || refresh {
		if s.stage, err = t.createStage(ctx, task, refresh); err != nil {
			return nil, t.wrap(err)
		}
		s.plan.table = t.beside(s.stage.Name)
	}
	for _, at := range plan.written {
		var source haul.Column // a caller that drives the writer itself may give no schema
		if at < len(task.Schema) {
			source = task.Schema[at]
		}
		s.builders = append(s.builders, native.NewBuilder(plan.types[at], &s.rules).From(source))
		s.kinds = append(s.kinds, plan.types[at].WrittenAs(source))
	}
	return s, nil
}

func (s *sink) Write(ctx context.Context, batch []haul.Record) error {
	for _, record := range batch {
		if fault := s.add(record); fault != nil {
			if err := s.task.Reject(record, fault); err != nil {
				return err
			}
		}
	}
	size := 0
	for _, builder := range s.builders {
		size += builder.Size()
	}
	if int64(size) < s.target.config.BlockBytes {
		return nil
	}
	return s.flush(ctx)
}

// add appends all of a record, or none of it.
func (s *sink) add(record haul.Record) error {
	cut, emptied := s.rules.Rounding.Count, s.rules.Emptied
	for i, at := range s.plan.written {
		v, err := s.task.Notation.Apply(record[at], s.kinds[i], s.task.Zone)
		if err == nil {
			err = s.builders[i].Append(v)
		}
		if err != nil {
			for _, builder := range s.builders[:i+1] {
				builder.Truncate(s.rows)
			}
			s.rules.Rounding.Count, s.rules.Emptied = cut, emptied
			return haul.BadRow(s.plan.columns[at].name, err)
		}
	}
	s.rows++
	return nil
}

func (s *sink) flush(ctx context.Context) error {
	if s.rows == 0 {
		return nil
	}
	before := s.sent
	// While nothing of the split is stored, the job itself redoes it, as often as the user wants.
	unsent := func(err error) bool { return before > 0 && s.sent == before && retry.Transient(err) }
	err := retry.Policy{First: firstPause, Longest: time.Minute, Tries: blockTries}.Do(ctx, unsent, func() error {
		err := s.send(ctx)
		if unsent(err) {
			s.task.Logger.Warn("trying a block again", "table", s.target.config.Table, "error", err)
		}
		return err
	})
	if s.stage != nil && hasCode(err, codeUnknownTable) {
		err = fmt.Errorf("a later run may have taken over the table, and dropped this one's stages: %w", err)
	}
	if err != nil {
		return s.target.wrap(err)
	}
	s.rows = 0
	for _, builder := range s.builders {
		if s.stage != nil && s.stage.Copied {
			s.stage.Bytes += int64(builder.Size())
		}
		builder.Truncate(0)
	}
	return nil
}

func (s *sink) send(ctx context.Context) error {
	// Over HTTP, nothing else would find a dead server or a changed table before the block leaves.
	current, err := s.target.planInsert(ctx, s.task.Load)
	if err != nil {
		return err
	}
	same := func(a, b column) bool {
		return a.name == b.name && a.typeName == b.typeName && a.computed == b.computed
	}
	if !slices.EqualFunc(current.columns, s.plan.columns, same) {
		return errors.New("its columns have changed during the load")
	}

	// A replicated table drops a block that equals an earlier one, unless their tokens differ.
	settings := s.plan.settings()
	if _, ok := s.target.profile["insert_deduplication_token"]; ok {
		settings["insert_deduplication_token"] = rand.Text()
	} else {
		settings["insert_deduplicate"] = 0
	}
	settings["deduplicate_blocks_in_dependent_materialized_views"] = 0 // or, before version 24.7, two views with one target share the token
	// The default limit would fail a large block whose rows pass in small ones, which make more parts.
	if s.target.profile["max_partitions_per_insert_block"] == "100" {
		settings["max_partitions_per_insert_block"] = 0
	}
	if s.stage != nil && !s.stage.Shrinks {
		settings["optimize_on_insert"] = 0 // or the block's own rows would be merged
	}
	return s.target.supervise(ctx, func(ctx context.Context, _ *watch.Watch) (bool, error) { return true, s.insert(ctx, settings) })
}

func (s *sink) insert(ctx context.Context, settings ch.Settings) error {
	batch, err := s.target.begin(ctx, s.plan, settings)
	if err != nil {
		return err
	}
	var parts []io.Reader
	for _, builder := range s.builders {
		parts = append(parts, builder.Reader())
	}
	encoded := chproto.NewReader(io.MultiReader(parts...))
	for _, column := range batch.Columns() {
		if err := column.Decode(encoded, s.rows); err != nil {
			return errors.Join(fmt.Errorf("column %s: %w", column.Name(), err), batch.Abort())
		}
	}

	s.sent += s.rows
	err = explain(ctx, batch.Send())
	if err == nil || refused(err) || s.stage != nil {
		return err
	}
	return haul.OutcomeUnknown(fmt.Errorf("insert %d rows: %w", s.rows, err))
}

// synchronous are the settings under which a reply means that the rows are stored.
func synchronous() ch.Settings {
	return ch.Settings{"async_insert": 0, "insert_distributed_sync": 1, "distributed_foreground_insert": 1, "skip_unavailable_shards": 0}
}

// begin starts an insert, which stores nothing until it is sent.
func (t *target) begin(ctx context.Context, plan insert, settings ch.Settings) (driver.Batch, error) {
	described := make([]ch.ColumnNameAndType, len(plan.written))
	for i, at := range plan.written {
		described[i] = ch.ColumnNameAndType{Name: plan.columns[at].name, Type: plan.columns[at].typeName}
	}
	batchCtx := ch.Context(t.with(ctx, settings), ch.WithColumnNamesAndTypes(described))
	batch, err := await(ctx, func() (driver.Batch, error) { return t.conn.PrepareBatch(batchCtx, plan.statement()) }, driver.Batch.Abort)
	if err != nil {
		return nil, explain(ctx, err)
	}
	columns := batch.Columns()
	for i, want := range described {
		if len(columns) != len(described) || columns[i].Name() != want.Name || !sameType(string(columns[i].Type()), want.Type) {
			return nil, errors.Join(fmt.Errorf("column %s is no longer %s", want.Name, want.Type), batch.Abort())
		}
	}
	return batch, nil
}

func sameType(a, b string) bool {
	return strings.Join(strings.Fields(a), "") == strings.Join(strings.Fields(b), "")
}

func (s *sink) Commit(ctx context.Context) (haul.Receipt, error) {
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	if s.rules.Rounding.Count > 0 {
		s.task.Note("values cut to their column's precision", s.rules.Rounding.Count)
	}
	if s.rules.Emptied > 0 {
		s.task.Note(table.NoteEmpty, s.rules.Emptied)
	}
	if s.stage == nil {
		return json.Marshal(inserted{s.target.shard, s.sent})
	}
	if err := s.target.readThrough(ctx, s.target.beside(s.stage.Name), ""); err != nil {
		return nil, s.target.wrap(fmt.Errorf("read the staged rows back: %w", err))
	}
	s.stage.Rows = s.sent
	return json.Marshal(s.stage)
}

func (s *sink) Abort(ctx context.Context) error {
	if s.stage != nil {
		if err := s.target.drop(ctx, s.stage.Name); err != nil {
			s.task.Logger.Warn("a staging table stays until the run ends", "table", s.stage.Name, "error", err)
		}
		return nil
	}
	if s.sent > 0 {
		return fmt.Errorf("up to %d rows of this split stay in table %s", s.sent, s.target.config.Table)
	}
	return nil
}

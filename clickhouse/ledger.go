package clickhouse

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/internal/store/remote"
	"github.com/rowhaul/haul/internal/store/statements"
)

// ledger is the table in which a resumable load notes its steps, so that a later process can go on.
type ledger struct {
	*target
	entries int
	// steps holds the latest note on each step.
	steps map[string]string
}

const (
	stepBegun = "begun"
	// stepRefused is a statement that the server turned down before it wrote anything.
	stepRefused = "refused"
	stepDone    = "done"
)

// codesOfAnalysis are errors that come before a statement runs: an unknown column, function, name, table or
// database, the wrong number of columns, bad syntax and a missing privilege.
var codesOfAnalysis = []int32{16, 46, 47, codeUnknownTable, 81, 20, 62, codeAccessDenied}

func (t *target) ledgerTable() tableName { return t.beside(t.prefix + "ledger") }

func (t *target) createLedger(ctx context.Context, e effect) error {
	err := t.run(ctx, "CREATE TABLE IF NOT EXISTS "+t.ledgerTable().String()+
		" (entry UInt64, step String, note String) ENGINE = MergeTree ORDER BY entry SETTINGS fsync_after_insert = 1")
	if err != nil {
		return err
	}
	l, err := t.readLedger(ctx)
	if err != nil {
		return err
	}
	return l.noteTarget(ctx, e)
}

func (t *target) readLedger(ctx context.Context) (*ledger, error) {
	rows, err := t.lookup(ctx, "SELECT step, note FROM "+t.ledgerTable().String()+" ORDER BY entry")
	if err != nil {
		return nil, explainLedger(err)
	}
	l := &ledger{target: t, entries: len(rows), steps: map[string]string{}}
	for _, row := range rows {
		l.steps[row[0]] = row[1]
	}
	return l, nil
}

// checkLedger fails once the load has been forgotten.
func (t *target) checkLedger(ctx context.Context) error {
	_, err := t.countRows(ctx, t.ledgerTable())
	return explainLedger(err)
}

func explainLedger(err error) error {
	if hasCode(err, codeUnknownTable) {
		return fmt.Errorf("%w: the run is over, a later one has replaced the table, or its ledger was dropped or is on another server: %w", haul.ErrSuperseded, err)
	}
	return err
}

func (l *ledger) record(ctx context.Context, step, note string) error {
	err := l.run(ctx, fmt.Sprintf("INSERT INTO %s SELECT %d, %s, %s", l.ledgerTable(), l.entries, native.QuoteString(step), native.QuoteString(note)))
	if err == nil {
		l.entries, l.steps[step] = l.entries+1, note
	}
	return err
}

// statementSteps knows statements by their text, so that the list may be mended between two processes.
func statementSteps(list string, statements []string) []string {
	steps, seen := make([]string, len(statements)), map[string]int{}
	for i, statement := range statements {
		text := strings.TrimSpace(trimStatement(statement))
		seen[text]++
		steps[i] = fmt.Sprintf("%s %.12x %d", list, sha256.Sum256([]byte(text)), seen[text])
	}
	return steps
}

// adoptPositions notes by their text the statements that a ledger of the first release has by position.
func (l *ledger) adoptPositions(ctx context.Context, list string, steps []string) error {
	if l.steps[list+" 1"] == "" || l.steps[list] == stepDone {
		return nil
	}
	for i, step := range steps {
		if note := l.steps[fmt.Sprint(list, " ", i+1)]; note != "" {
			if err := l.record(ctx, step, note); err != nil {
				return err
			}
		}
	}
	return l.record(ctx, list, stepDone)
}

// executeOnce passes over the statements that an earlier process has finished.
func (l *ledger) executeOnce(ctx context.Context, list string, statements []string) error {
	statements = l.named(statements)
	steps := statementSteps(list, statements)
	if err := l.adoptPositions(ctx, list, steps); err != nil {
		return err
	}
	for i, step := range steps {
		switch l.steps[step] {
		case stepDone:
			continue
		case stepBegun:
			if l.copiesRows(statements[i]) {
				// It must have ended before anyone can see what it did.
				if err := l.runAlone(ctx, list, "SELECT 1", l.execute); err != nil {
					return err
				}
				return fmt.Errorf("statement %d failed or was cut off, and may have added rows, which it must not do twice: "+
					"see whether it has; if it added all, remove it from the job; otherwise delete what it added, and add a comment to its text", i+1)
			}
			l.logger.Warn("repeating a statement that failed or was cut off, and may have taken effect", "table", l.config.Table, "statement", fmt.Sprint(list, " ", i+1))
		}
		err := l.record(ctx, step, stepBegun)
		if err == nil {
			err = l.runAlone(ctx, list, statements[i], l.execute)
		}
		if err == nil {
			err = l.record(ctx, step, stepDone)
		} else if slices.ContainsFunc(codesOfAnalysis, func(code int32) bool { return hasCode(err, code) }) {
			err = errors.Join(err, l.record(ctx, step, stepRefused))
		}
		if err != nil {
			return fmt.Errorf("statement %d: %w", i+1, err)
		}
	}
	return nil
}

// copiesRows tells a statement that adds a table's rows, or adds to the target, from one that only writes a line of a log.
func (t *target) copiesRows(statement string) bool {
	filled := statements.ClickHouse.Repeat([]string{statement}).Filled
	return len(filled) > 0 && len(statements.ClickHouse.Reads(statement)) > 0 || slices.ContainsFunc(filled, func(name string) bool {
		table, _ := parseTableName(name)
		return table.name == t.table.name
	})
}

// runAlone waits while the server still runs the step for a process that has died. It rests on
// the server's refusal of two queries with one ID.
func (t *target) runAlone(ctx context.Context, step, statement string, run func(context.Context, string) error) error {
	for {
		err := run(withID(ctx, t.prefix+step), statement)
		if !hasCode(err, codeSameQueryID) {
			return err
		}
		if stopped := remote.Sleep(ctx, firstPause); stopped != nil {
			return errors.Join(stopped, err)
		}
	}
}

package sqldb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rowhaul/haul"
)

const leadingComments = `(?is)^(?:\s|--[^\n]*\n|/\*[^!].*?\*/)*`

var (
	setsSession       = regexp.MustCompile(leadingComments + `(?:/\*!\d*\s*)?(?:set|use|reset\s+(?:role|session|all|search_path)|pragma|attach)\b[^;]*$`)
	wrapsStatement    = regexp.MustCompile(leadingComments + `set\s+statement\b`) // MariaDB's
	beginsTransaction = regexp.MustCompile(leadingComments + `(?:begin|start\s+transaction)\b[^;]*$`)
	endsTransaction   = regexp.MustCompile(leadingComments + `(?:commit|end)\b[^;]*$`)
	outlastsStep      = regexp.MustCompile(leadingComments + `(?:rollback|lock\s+tables?\b.*\b(?:read|write|local)$)`)
)

// PartialUndoer is a [WriteDialect] in which some tables have no transactions.
type PartialUndoer interface {
	// Undoes reports whether a rollback undoes the changes to a table, which may be missing.
	Undoes(ctx context.Context, conn *sql.Conn, table string) (bool, error)
}

// step is what a resumable load runs once: one of the user's statements, or those from BEGIN to COMMIT.
type step struct {
	// name comes of the text and not the place, since the list may be mended between runs.
	// A step with none only sets up the session, and is run each time.
	name string
	// statements is as long as the list up to the step's end, and blank where that is not the step's.
	statements []string
}

func steps(given []string) (all []step, _ error) {
	var statements []string
	open, seen := false, map[string]int{}
	for i, statement := range given {
		if !open {
			statements = make([]string, i)
		}
		switch statement = trimStatement(statement); {
		case beginsTransaction.MatchString(statement):
			open, statement = true, ""
		case endsTransaction.MatchString(statement):
			open, statement = false, ""
		case outlastsStep.MatchString(statement):
			return nil, errors.New("in a run that can be resumed, the statements before and after the load cannot be ROLLBACK or LOCK TABLES")
		}
		statements = append(statements, statement)
		switch text := strings.Trim(strings.Join(statements, "\x00"), "\x00"); {
		case open, text == "":
		case setsSession.MatchString(statement) && !wrapsStatement.MatchString(statement):
			all = append(all, step{statements: statements})
		default:
			seen[text]++
			all = append(all, step{fmt.Sprintf("%.16x %d", sha256.Sum256([]byte(text)), seen[text]), statements})
		}
	}
	if open {
		return nil, errors.New("the statements before or after the load have a BEGIN and no COMMIT")
	}
	return all, nil
}

// runOnce runs those of the user's statements that have no marker yet.
func (m *markers) runOnce(ctx context.Context, when string, given []string) error {
	all, err := steps(given)
	if err != nil {
		return err
	}
	for _, s := range all {
		if s.name == "" {
			err = ExecGiven(ctx, m.conn, when+" the load", s.statements)
		} else if err = m.runStep(ctx, when, s); errors.Is(err, errTaken) {
			err = Exec(ctx, m.conn, "ROLLBACK")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runStep notes that a step has begun, unless a second run of it does no harm. That note is in the step's
// transaction, so it outlives a crash only if a statement has committed by itself, as MySQL's RENAME does.
func (m *markers) runStep(ctx context.Context, when string, s step) error {
	name, repeat := when+" "+s.name, m.dialect.Syntax().Repeat(s.statements)
	begun := "begun " + name
	run := func() error {
		if !repeat.Harmless {
			if err := m.noteBegun(ctx, begun, repeat.Filled); err != nil {
				return err
			}
		}
		return ExecGiven(ctx, m.conn, when+" the load", s.statements)
	}
	if err := m.dialect.Begin(ctx, m.conn); err != nil {
		return err
	}
	if err := m.claim(ctx, name); err != nil {
		return err
	}
	if _, found, err := m.look(ctx, begun, ""); err != nil {
		return err
	} else if found {
		return fmt.Errorf("statement %d %s the load was cut off, and may have taken effect, which it must not do twice: "+
			"see whether it has; if so, remove it from the job, and if not, add a comment to its text", len(s.statements), when)
	}
	err := run()
	if m.dialect.RefusesTransaction(err) {
		if err = Exec(ctx, m.conn, "ROLLBACK"); err == nil {
			err = run()
		}
	}
	if err != nil && !repeat.Harmless && repeat.Single && m.dialect.Answered(err) && !errors.Is(err, haul.ErrOutcomeUnknown) && ctx.Err() == nil {
		return errors.Join(err, m.takeBack(ctx, begun))
	} else if err != nil {
		return err
	}
	if err := m.dialect.Continue(ctx, m.conn); err != nil {
		return err
	}
	if err := m.hold(ctx); err != nil {
		return err
	}
	if err := m.insert(ctx, name, nil); err != nil {
		return err
	}
	return Exec(ctx, m.conn, "COMMIT")
}

// noteBegun commits at once if the step changes a table that has no transactions.
func (m *markers) noteBegun(ctx context.Context, begun string, filled []string) error {
	if err := m.insert(ctx, begun, nil); errors.Is(err, errTaken) {
		return errors.New("another worker is running the same statement")
	} else if err != nil {
		return err
	}
	undoer, ok := m.dialect.(PartialUndoer)
	for i := 0; ok && i < len(filled); i++ {
		if undoes, err := undoer.Undoes(ctx, m.conn, filled[i]); err != nil {
			return err
		} else if !undoes {
			return Exec(ctx, m.conn, "COMMIT")
		}
	}
	return nil
}

// takeBack removes the note of a statement that the server has refused.
func (m *markers) takeBack(ctx context.Context, begun string) error {
	if err := Exec(ctx, m.conn, "ROLLBACK"); err != nil && !m.dialect.Answered(err) { // there may be no transaction
		return err
	}
	if err := m.dialect.Begin(ctx, m.conn); err != nil {
		return err
	}
	if err := m.remove(ctx, begun); err != nil {
		return err
	}
	return Exec(ctx, m.conn, "COMMIT")
}

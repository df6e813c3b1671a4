package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul"
)

// minSwapRows keeps smaller tables to a transaction, which is as quick and makes no reader wait.
const minSwapRows = 20_000

// handover is a table and its stage, while they are switched.
type handover struct {
	*stager
	target *target
	load   haul.Load
	way    way
	stage  stageName

	// name is the table's full name, and realm is equal for those that one transaction can reach.
	name, realm string
	table       Table
	ties        Ties
	fields, key []Field
	// rows and gone count those of the two stages.
	rows, gone int64
	markers    *markers // nil unless the load is resumable
	done       bool

	spelling SwitchSQL
	method   method
}

func (m *handover) inspect(ctx context.Context) error {
	own, err := m.effects(ctx, m.target)
	if err != nil {
		return err
	}
	m.name, m.realm = own.Name, fmt.Sprintf("%T %s", m.dialect, own.Server)
	if locker, ok := m.dialect.(SessionLocker); ok {
		_, realm := locker.SessionLock(own.Place)
		m.realm += " " + realm
	} else {
		m.realm += fmt.Sprintf(" %s %p", m.target.server.dsn, m.target.server.address().DB)
	}
	err = m.target.server.with(ctx, func(conn *sql.Conn) (err error) {
		if m.load.Resumable {
			if m.markers, err = m.writer.markers(ctx, m.target, conn); err != nil {
				return err
			}
			if _, m.done, err = m.markers.find(ctx, switchStep); err != nil || m.done {
				return err
			}
		}
		if m.table, err = m.target.server.describe(ctx, conn, m.target.Table); err != nil {
			return err
		}
		if m.fields, err = matchColumns(m.table, m.Columns, m.load); err != nil {
			return err
		}
		if m.ties, err = m.stages.Ties(ctx, conn, m.table); err != nil {
			return err
		}
		if m.ties.Refusal != "" && m.way.replaces() {
			return errors.New(m.ties.Refusal)
		}
		m.stage.Schema = qualifier(m.ties.SQL)
		return m.countStages(ctx, conn)
	})
	if err != nil || m.done {
		return err
	}
	return m.findKey(ctx)
}

func (m *handover) countStages(ctx context.Context, conn *sql.Conn) (err error) {
	m.rows, err = m.countRows(ctx, conn, m.stage.of(""))
	if _, swaps := m.stages.(Swapper); err != nil && swaps && m.dialect.NoTable(err) {
		// A swap that was cut off has left the old table under its other name.
		if Exec(ctx, conn, "SELECT 1 FROM "+m.stage.of(oldSuffix)+" WHERE 1 = 0") == nil {
			m.done = true
			return m.markSwap(ctx, conn)
		}
	}
	if err != nil || m.way != mirroring {
		return err
	}
	if m.gone, err = m.countRows(ctx, conn, m.stage.of(goneSuffix)); err != nil && m.dialect.NoTable(err) {
		return nil
	}
	return err
}

func (m *handover) countRows(ctx context.Context, conn *sql.Conn, from string) (rows int64, _ error) {
	err := conn.QueryRowContext(ctx, "SELECT "+m.dialect.SQL().count()+" FROM "+from+" LIMIT 1").Scan(&rows)
	return rows, err
}

// findKey takes the key by which the engine has compared a mirror's rows, and otherwise the best one that is written.
func (m *handover) findKey(ctx context.Context) error {
	var positions []int
	if m.way == mirroring {
		layouts, err := m.layouts(ctx, m.load)
		if err != nil {
			return err
		}
		positions = layouts[m.target.index].key
	} else {
		given := slices.Clone(m.fields)
		for i := range given {
			given[i].Serial = false // the stage has numbered its rows
		}
		positions = keyPositions(m.table, given, m.load.Schema)
	}
	m.key = nil
	for _, at := range positions {
		m.key = append(m.key, m.fields[slices.IndexFunc(m.fields, func(f Field) bool { return f.Position == at })])
	}
	if m.key == nil && (m.way == mirroring || m.way == upserting) {
		return errors.New("it has no unique key among the written columns that is never NULL")
	}
	return nil
}

// mark stores the marker in the open transaction. It fails with errCommitted if that is there.
func (m *handover) mark(ctx context.Context, conn *sql.Conn) error {
	if m.markers == nil {
		return nil
	}
	m.markers.conn = conn
	if err := m.markers.lockStep(ctx, switchStep); err != nil {
		return err
	}
	if err := m.markers.lockRun(ctx); err != nil {
		return err
	}
	return m.markers.insert(ctx, switchStep, nil)
}

// renumber does what is left of a TRUNCATE that a transaction has stood in for.
func (m *handover) renumber(ctx context.Context) error {
	if m.spelling.Renumber == "" || !m.truncates(m.target) || !slices.ContainsFunc(m.table.Columns, func(c Column) bool { return c.Serial }) {
		return nil
	}
	return m.target.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
		return Exec(ctx, conn, fmt.Sprintf(m.spelling.Renumber, m.ties.SQL))
	})
}

// swap reports false if the rows must be handed over instead.
func (m *handover) swap(ctx context.Context) (swapped bool, _ error) {
	swapper, ok := m.stages.(Swapper)
	if !ok || m.way != refreshing || m.ties.Triggers || m.ties.TriggersHidden || m.ties.LinksHidden {
		return false, nil
	}
	if m.rows < minSwapRows && m.table.Transactional {
		if old, err := m.count(ctx, m.target, selectRows(m.ties.SQL), minSwapRows); err != nil || old < minSwapRows {
			return false, err
		}
	}
	err := m.target.server.with(ctx, func(conn *sql.Conn) (err error) {
		if swapped, err = swapper.Swap(ctx, conn, m.ties.SQL, m.stage.of(""), m.stage.of(oldSuffix), m.truncates(m.target)); !swapped {
			return err
		}
		return m.markSwap(ctx, conn)
	})
	if swapped && err != nil {
		return true, haul.OutcomeUnknown(err)
	}
	return swapped, err
}

// markSwap must precede the dropping of the old table, which is all that shows the swap until then.
func (m *handover) markSwap(ctx context.Context, conn *sql.Conn) error {
	if m.markers == nil {
		return nil
	}
	if err := m.dialect.Begin(ctx, conn); err != nil {
		return err
	}
	if err := m.mark(ctx, conn); err != nil && !errors.Is(err, errCommitted) {
		return err
	}
	return m.dialect.Commit(ctx, conn)
}

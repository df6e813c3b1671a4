package sqlcore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/rowhaul/haul"
)

// supersededStep is all that is left of a run whose rows a later one has deleted.
const supersededStep = "overtaken"

// runScope is the summary of a run's own marker: which later runs must end it.
type runScope struct {
	Table    string `json:"table"`
	Replaces bool   `json:"replaces,omitempty"`
	// Part is a hash, as a condition may hold a secret.
	Part string `json:"part,omitempty"`
}

func (f *effects) runScope() runScope {
	s := runScope{Table: f.Name, Replaces: f.Replaces}
	if f.Part != "" {
		s.Part = fmt.Sprintf("%.16x", sha256.Sum256([]byte(f.Part)))
	}
	return s
}

// ends reports whether the statements before this load delete rows of a run with that stake.
// Runs that replace different parts of a table are left to each other.
func (f *effects) ends(other runScope) bool {
	if own := f.runScope(); other.Table == own.Table {
		return own.Replaces && (own.Part == "" || other.Replaces && (other.Part == "" || other.Part == own.Part))
	}
	return slices.ContainsFunc(f.bystanders, func(b bystander) bool { return b.Name == other.Table && b.Scope == "" })
}

// supersedeRuns ends the unfinished runs whose rows are about to be deleted. If they went on, they would skip
// what their markers say is there. A login that may not read the markers leaves that to their count of rows.
func (w *writer) supersedeRuns(ctx context.Context, t *target, f *effects) error {
	hasMarkers := w.dialect.MarkerSQL().Unavailable == nil
	if !f.Replaces && len(f.bystanders) == 0 || !hasMarkers {
		return nil
	}
	return t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
		m, err := w.markers(ctx, t, conn)
		if err != nil {
			return err
		}
		list := Join([]string{"run", "shard", "summary"}, ", ", func(name string) string { return name + " AS " + w.dialect.Quote(name) }) // in any letter case
		found, err := LookUp(ctx, conn, "SELECT "+list+" FROM "+m.table+" WHERE step = '"+runStep+"'")
		if err != nil && !w.dialect.NoTable(err) && !w.dialect.Denied(err) {
			return err
		}
		for _, row := range found {
			var theirs runScope
			if json.Unmarshal([]byte(row["summary"]), &theirs) != nil || !f.ends(theirs) || w.job.has(row["run"]) {
				continue
			}
			other := *m
			other.run = row["run"]
			if other.shard, err = strconv.Atoi(row["shard"]); err == nil {
				err = other.supersede(ctx, w.env.RunID)
			}
			if err != nil {
				return fmt.Errorf("end the unfinished run %s, whose rows in %s are to be deleted: %w", other.run, theirs.Table, err)
			}
		}
		return nil
	})
}

// supersede removes the run's own marker first, which waits for the commits that are under way.
func (m *markers) supersede(ctx context.Context, by string) error {
	if err := m.dialect.Begin(ctx, m.conn); err != nil {
		return err
	}
	if _, found, err := m.look(ctx, runStep, ""); !found {
		return errors.Join(err, m.dialect.Rollback(ctx, m.conn))
	}
	if err := m.forget(ctx); err != nil {
		return err
	}
	if err := m.insert(ctx, supersededStep, []byte(by)); err != nil {
		return err
	}
	return m.dialect.Commit(ctx, m.conn)
}

// refuseSuperseded takes a lock, if it is given one, to see what has committed since its transaction began.
func (m *markers) refuseSuperseded(ctx context.Context, lock string) error {
	by, found, err := m.look(ctx, supersededStep, lock)
	if found {
		return fmt.Errorf("%w: the later run %s has deleted the rows of run %s", haul.ErrSuperseded, by, m.run)
	}
	if err != nil && m.dialect.NoTable(err) {
		return nil
	}
	return err
}

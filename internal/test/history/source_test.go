package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rowhaul/haul"
)

// row is one version of a source's row.
type row struct {
	id, version int64
	at          time.Time
	// bad rows are rejected until they are mended, which leaves their cursor alone.
	bad     bool
	deleted bool
	// changed is when this version showed, or was mended or deleted.
	changed time.Time
}

func (r row) String() string {
	return fmt.Sprintf("version %d of row %d, stamped %v and changed %v", r.version, r.id, r.at.UTC(), r.changed.UTC())
}

// transaction has stamped a row, and not committed it yet.
type transaction struct {
	row
	began, commits time.Time
}

// model is the source: what has committed, and what is under way.
type model struct {
	random *rand.Rand
	// tells says that it knows its open transactions, which may then last for days.
	tells bool
	// updates, deletes and rejects say whether rows change, whether they go, and whether some are bad.
	updates, deletes, rejects bool

	rows   map[int64]row
	open   []transaction
	lastID int64
}

func (m *model) chance(oneIn int) bool { return m.random.IntN(oneIn) == 0 }

func (m *model) upTo(d time.Duration) time.Duration { return time.Duration(m.random.Int64N(int64(d))) }

// live lets time pass, with a few writes. The last come just before its end, where a run is likeliest to miss them.
func (m *model) live(d time.Duration) {
	for _, pause := range []time.Duration{d - 20*time.Second, 10 * time.Second, 9 * time.Second} {
		time.Sleep(pause)
		m.commit()
		for range m.random.IntN(3) {
			m.write()
		}
	}
	time.Sleep(time.Second)
	m.commit()
}

func (m *model) write() {
	now := time.Now()
	id := 1 + m.random.Int64N(m.lastID+1)
	old, exists := m.rows[id]
	exists = exists && !old.deleted
	locked := slices.ContainsFunc(m.open, func(t transaction) bool { return t.id == id })
	if exists && old.bad {
		old.bad, old.changed = false, now
		m.rows[id] = old
		return
	}
	if m.deletes && exists && !locked && m.chance(4) {
		old.deleted, old.changed = true, now
		m.rows[id] = old
		return
	}
	if !exists || locked || !m.updates || m.chance(2) {
		m.lastID++
		old = row{id: m.lastID}
	}
	t := transaction{row{id: old.id, version: old.version + 1, at: now, bad: m.rejects && m.chance(8)}, now, now}
	switch {
	case m.chance(15): // a machine in the wrong zone
		t.at = now.Add(6 * time.Hour)
	case m.chance(4): // or one whose clock lags
		t.at = now.Add(-m.upTo(30 * time.Second))
	}
	t.at = t.at.Truncate(time.Second)
	if t.at.Equal(old.at) {
		t.at = t.at.Add(time.Second)
	}
	switch {
	case m.tells && m.chance(8):
		t.commits = now.Add(m.upTo(50 * time.Hour))
	case m.chance(3):
		t.commits = now.Add(m.upTo(2 * time.Minute))
	}
	m.open = append(m.open, t)
}

func (m *model) commit() {
	m.open = slices.DeleteFunc(m.open, func(t transaction) bool {
		done := !t.commits.After(time.Now())
		t.changed = time.Now()
		if done {
			m.rows[t.id] = t.row
		}
		return done
	})
}

var schema = haul.Schema{
	{Name: "id", Kind: haul.KindLong, NotNull: true, Key: 1, KeyOf: 1},
	{Name: "version", Kind: haul.KindLong},
	{Name: "at", Kind: haul.KindDateTime},
	{Name: "dt", Kind: haul.KindString},
	{Name: "quality", Kind: haul.KindLong},
}

// reader reads the model for one process.
type reader struct {
	*model
	process *process
	// rejectsItself is for a target that would take a bad row.
	rejectsItself bool
}

// splits is how many there are, each with the ids that leave one remainder.
const splits = 3

func (reader) Schema(context.Context) (haul.Schema, error) { return schema, nil }

func (reader) ReaderTraits() haul.ReaderTraits {
	return haul.ReaderTraits{Replayable: true, Identity: "the model"}
}

func (reader) Split(context.Context, haul.SplitRequest) ([]haul.Split, error) {
	return make([]haul.Split, splits), nil
}

func (r reader) Max(_ context.Context, column string) (haul.Value, error) {
	var top row
	for _, row := range r.rows {
		top.id = max(top.id, row.id)
		if row.at.After(top.at) {
			top.at = row.at
		}
	}
	switch {
	case len(r.rows) == 0:
		return haul.Null(), nil
	case column == "id":
		return haul.Long(top.id), nil
	}
	return haul.DateTime(top.at.UTC()), nil
}

func (r reader) Read(_ context.Context, split haul.Split, out haul.Emitter) error {
	if err := r.process.event(); err != nil {
		return err
	}
	for id := int64(split.Index); id <= r.lastID; id += splits {
		row, exists := r.rows[id]
		if !exists || row.deleted {
			continue
		}
		record := haul.Record{haul.Long(id), haul.Long(row.version), haul.DateTime(row.at.UTC()), haul.String("-"), haul.Long(1)}
		if row.bad {
			record[4] = haul.Long(0)
		}
		var err error
		if row.bad && r.rejectsItself {
			err = out.Reject(record, haul.BadRow("quality", errors.New("it is bad")))
		} else {
			err = out.Emit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stamp is a transform that puts a day in each row.
type stamp string

func (s stamp) Bind(in haul.Schema, _ haul.Env) (haul.Schema, func(haul.Record) (haul.Record, error), error) {
	return in, func(record haul.Record) (haul.Record, error) {
		record[3] = haul.String(string(s))
		return record, nil
	}, nil
}

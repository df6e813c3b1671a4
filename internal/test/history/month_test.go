package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/state"
)

// month is one history.
type month struct {
	ctx context.Context
	*model
	*store
	cursor string
	// state is nil for a job that runs without one.
	state haul.StateStore
	// remote files are locked by a lease, and a process can die or freeze between any two changes to them.
	remote bool

	dt string
	// since is when today's first unfinished run began. A resumed run may lack what has changed since then.
	since time.Time
	// unfinished is the same for any day.
	unfinished time.Time
	// troubled says that something has happened for which haul may rightly refuse the next run.
	troubled bool

	tally tally
	diary []string
	fault error
}

func newMonth(ctx context.Context, seed uint64, kind shape, dir string) *month {
	random := rand.New(rand.NewPCG(seed, 12))
	m := &month{ctx: ctx, store: &store{shape: kind, dir: dir}, tally: tally{}}
	m.model = &model{random: random, rows: map[int64]row{}}
	m.tells, m.remote, m.byPath, m.updates = m.chance(2), m.chance(2), m.chance(10), true
	if m.incremental || m.chance(2) {
		m.state = new(state.Memory)
	}
	if m.incremental {
		m.cursor, m.rejects = "at", m.chance(3)
		if m.chance(3) {
			m.cursor, m.updates = "id", false
		}
	}
	if m.whole {
		// A table that is only emptied is loaded in place if there may be bad rows.
		m.deletes, m.rejects = true, m.chance(3) && m.before == ""
	}
	return m
}

func (m *month) note(event string, details ...any) {
	m.tally[event]++
	m.diary = append(m.diary, fmt.Sprint(time.Now().UTC().Format(time.DateTime), " ", event, " ", details))
}

func (m *month) fail(err error) {
	if m.fault == nil {
		m.fault = err
	}
}

func (m *month) play(days int) {
	midnight := time.Now().Truncate(24 * time.Hour)
	for day := 1; day <= days && m.fault == nil; day++ {
		m.live(time.Until(midnight.AddDate(0, 0, day).Add(2 * time.Hour)))
		m.dt, m.since = time.Now().UTC().Format(time.DateOnly), time.Time{}
		m.night(day == days)
	}
}

// night is a run and its retries. The last night has no faults, and must end well.
func (m *month) night(calm bool) {
	if !calm && m.incremental && m.chance(25) {
		m.note("wrong variable")
		m.troubled = true
		_ = m.run(wrong, m.state, true)
	}
	for try := 0; m.fault == nil; try++ {
		err := m.run(right, m.state, calm || try > 2)
		switch {
		case err == nil && !calm && m.chance(6):
			m.note("rerun")
		case err == nil, m.hopeless, m.deliveredAlready(err):
			return
		case m.deletes && strings.Contains(err.Error(), "would leave the target empty"):
			m.note("refused a source of only bad rows")
			m.troubled = true // its run is left unfinished
			return
		case try > 6:
			m.fail(fmt.Errorf("haul keeps refusing: %w", err))
		case !errors.Is(err, errStruck):
			m.mend(err)
		case m.chance(4):
			m.note("left until the next night")
			return
		case m.chance(6) && !m.incremental && m.state != nil:
			m.note("run without the state")
			_ = m.run(right, nil, false)
		case m.chance(12):
			m.note("target emptied")
			m.fail(m.wipe(right))
			m.emptied()
		}
		m.live(5 * time.Minute)
	}
}

// emptied tells haul what it cannot see: it does not look into earlier days.
func (m *month) emptied() {
	if m.incremental && m.daily {
		m.startOver()
	}
}

func (m *month) deliveredAlready(err error) bool {
	return m.files != nil && *m.files == file.NonConflict && strings.Contains(err.Error(), "file already exists")
}

// mend does what a refusal advises.
func (m *month) mend(refusal error) {
	switch text := refusal.Error(); {
	case !m.troubled:
		m.fail(fmt.Errorf("a run with no fault failed: %w", refusal))
	case strings.Contains(text, "--rewind"), strings.Contains(text, "a state of its own"):
		m.startOver()
	case errors.Is(refusal, haul.ErrJobChanged), strings.Contains(text, "abandon"):
		m.abandon()
	}
}

func (m *month) abandon() {
	m.note("abandoned")
	job := haul.Job{State: m.state, Reader: reader{model: m.model}, Writer: m.writer(right, m.dt, nil)}
	if _, err := haul.Abandon(m.ctx, job); err != nil {
		m.note("could not abandon", err)
		if errors.Is(err, haul.ErrJobChanged) {
			m.state = new(state.Memory) // as the first release advised
		}
	}
}

func (m *month) startOver() {
	m.abandon()
	m.note("started over")
	m.fail(errors.Join(m.wipe(right), m.wipe(wrong)))
	if m.chance(2) || rewindToStart(m.ctx, m.state) != nil {
		m.state = new(state.Memory)
	}
}

// errStruck is in the error of a run to which something has happened.
var errStruck = errors.New("struck")

// run is one process. Unless it is calm, it may be killed, or overlapped by another. A success is compared with the model.
func (m *month) run(target string, store haul.StateStore, calm bool) error {
	ctx, kill := context.WithCancel(m.ctx)
	defer kill()
	p, struck := &process{kill: kill}, false
	if !calm && m.chance(3) {
		p.left.Store(1 + m.random.Int64N(map[bool]int64{false: 24, true: 50}[m.files != nil && m.remote]))
		killed, frozen, other := m.chance(2), m.chance(2), m.chance(2)
		p.strike = func() {
			struck, m.troubled = true, true
			if killed {
				m.note("killed")
				p.die()
				return
			}
			m.note("overlapped")
			p.frozen.Store(frozen)
			defer p.frozen.Store(false)
			if other && !m.incremental {
				store = nil
			}
			_ = m.run(target, store, false)
		}
	}
	var system file.System
	if m.remote {
		system = mortalFS{p}
	}
	job := haul.Job{Reader: reader{m.model, p, m.files != nil}, Writer: p.watch(m.writer(target, m.dt, system)), Incremental: haul.Incremental{Column: m.cursor}}
	if m.daily {
		job.Transforms = []haul.Transform{stamp(m.dt)}
	}
	if store != nil {
		job.State = mortalState{store, p}
	}
	job.AllowEmpty = m.deletes
	if m.rejects {
		job.ErrorLimit.Rows = 100
	}
	if m.since.IsZero() {
		m.since = time.Now()
	}
	if m.unfinished.IsZero() {
		m.unfinished = m.since
	}
	since, unfinished := m.since, m.unfinished
	old, err := m.readOld(target)
	m.fail(err)
	report, err := haul.Run(ctx, job)
	m.note("runs", target, m.dt, report.Counts, err)
	if m.atOnce && (err != nil || p.dead.Load()) {
		m.fail(m.compareFailed(target, old, unfinished))
	}
	switch {
	case p.dead.Load() || struck && err != nil:
		return errors.Join(errStruck, err)
	case err != nil:
		return err
	}
	m.tally["successes"]++
	m.fail(m.compare(target, since))
	if m.mode == sqlite.Mirror {
		m.tally["rows deleted by a mirror"] += int(report.Deleted)
		m.fail(m.compareMirrored(target, old, report, !struck && !m.troubled))
	}
	if target == right && !struck && (m.state == nil || job.State != nil) {
		m.since, m.unfinished, m.troubled = time.Time{}, time.Time{}, false
	}
	return nil
}

// compare holds the target against the model. Rows that have changed since a run began may be in either state.
func (m *month) compare(target string, since time.Time) error {
	rows, err := m.read(target)
	if err != nil {
		return err
	}
	copies, latest := map[stored]int{}, map[int64]int64{}
	for _, r := range rows {
		if m.daily && !m.incremental && r.dt != m.dt {
			continue
		}
		if r.version > m.rows[r.id].version {
			return fmt.Errorf("invented: version %d of row %d", r.version, r.id)
		}
		key := stored{id: r.id}
		if m.versions {
			key.version = r.version
		}
		copies[key]++
		if copies[key] > 1 {
			return fmt.Errorf("doubled: %v, among %+v", m.rows[r.id], slices.DeleteFunc(rows, func(other stored) bool { return other.id != r.id }))
		}
		latest[r.id] = max(latest[r.id], r.version)
	}
	for id := range m.lastID + 1 {
		switch want, exists := m.rows[id]; {
		case !exists || want.bad || want.changed.After(since):
		case want.deleted && latest[id] != 0:
			return fmt.Errorf("not deleted: %v", want)
		case want.deleted, latest[id] == want.version:
		case latest[id] == 0:
			return fmt.Errorf("lost: %v", want)
		default:
			return fmt.Errorf("stale: row %d has version %d, not %d", id, latest[id], want.version)
		}
	}
	return nil
}

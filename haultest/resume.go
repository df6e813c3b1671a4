package haultest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// stepRows is enough for the checks that take many runs.
const stepRows = 600

var errCrash = errors.New("the process died here")

// job returns a job of three splits for a new target, and skips the check if the writer refuses it
// as a matter of principle: it is for the other checks to find a writer that refuses everything.
func (s writerSuite) job(t *testing.T, adjust func(*haul.Job)) (haul.Job, Target, Table) {
	data := Table{s.data.Schema, s.data.Records[:min(len(s.data.Records), stepRows)]}
	target := s.newTarget(t, data.Schema)
	job := haul.Job{Reader: reader.Memory(data.Schema, data.Records...), Writer: target.Writer, SplitRows: int64(len(data.Records)+2) / 3}
	adjust(&job)
	if err := checkPlan(t.Context(), job); err != nil {
		t.Skip(err)
	}
	return job, target, data
}

func checkPlan(ctx context.Context, job haul.Job) error {
	return withSession(ctx, job, func(session *haul.Session) error {
		_, err := session.Plan(ctx)
		return err
	})
}

func withSession(ctx context.Context, job haul.Job, use func(*haul.Session) error) error {
	session, err := haul.Start(ctx, job)
	if err != nil {
		return err
	}
	return errors.Join(use(session), session.Close(ctx))
}

// dyingStore takes only so many writes, as if the process died just before the next.
type dyingStore struct {
	state.Memory
	writes int
}

func (d *dyingStore) Replace(ctx context.Context, entry []byte) error {
	d.writes--
	if d.writes < 0 {
		return errCrash
	}
	return d.Memory.Replace(ctx, entry)
}

func (d *dyingStore) Append(ctx context.Context, entry []byte) error {
	d.writes--
	if d.writes < 0 {
		return errCrash
	}
	return d.Memory.Append(ctx, entry)
}

func (s writerSuite) resume(t *testing.T) error {
	store := new(dyingStore)
	job, target, data := s.job(t, func(job *haul.Job) { job.State = store })
	if err := crashUntilDone(t.Context(), store, func(int) haul.Job { return job }, len(data.Records)); err != nil {
		return err
	}
	return holds(t, target, data)
}

// crashUntilDone lets each try get one step further than the last, so that every step is done twice.
func crashUntilDone(ctx context.Context, store *dyingStore, job func(try int) haul.Job, rows int) error {
	for try := range 50 {
		store.writes = min(try+1, 2) // a run first stores what it has found
		report, err := haul.Run(ctx, job(try))
		switch {
		case errors.Is(err, errCrash):
		case err != nil:
			return fmt.Errorf("after %d crashes: %w", try, err)
		case report.Written+report.Ignored != int64(rows):
			return fmt.Errorf("the report counts %d rows written, want %d", report.Written, rows)
		default:
			return nil
		}
	}
	return errors.New("the run never got to its end")
}

// pausedReader waits after its rows, as a worker does that is frozen just before its commit.
type pausedReader struct {
	haul.Reader
	paused chan<- struct{}
	wake   <-chan struct{}
	once   *sync.Once
}

func (r pausedReader) Read(ctx context.Context, _ haul.Split, out haul.Emitter) error {
	err := r.Reader.Read(ctx, haul.Split{}, out)
	r.once.Do(func() { close(r.paused) })
	<-r.wake
	return err
}

func (pausedReader) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

// lateCommit has two workers wake after a third has done their split: one before the run ends, one after.
func (s writerSuite) lateCommit(t *testing.T) error {
	ctx := t.Context()
	job, target, data := s.job(t, func(job *haul.Job) { job.Resumable = true })
	// Too few rows for a sink to have sent them, and so to hold locks, when its reader pauses.
	data.Records = data.Records[:min(len(data.Records), 20)]
	job.Reader, job.SplitRows, job.Retry.Attempts = reader.Memory(data.Schema, data.Records...), 0, 1

	err := withSession(ctx, job, func(session *haul.Session) error {
		plan, err := session.Plan(ctx)
		if err == nil {
			plan, err = session.Prepare(ctx, plan)
		}
		if err != nil || len(plan.Streams[0].Splits) == 0 {
			return err
		}
		job.RunID = plan.RunID
		wakeFirst, wakeSecond := freeze(ctx, job, plan), freeze(ctx, job, plan)
		defer wakeFirst()
		defer wakeSecond()

		result, err := session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0])
		if err != nil {
			return err
		}
		wakeFirst()
		if _, err := session.Publish(ctx, plan, []haul.Result{result}); err != nil {
			return err
		}
		return session.Forget(ctx, plan)
	})
	if err != nil {
		return err
	}
	return holds(t, target, data)
}

// freeze runs the plan's first split up to its commit. Whether that then succeeds does not matter.
func freeze(ctx context.Context, job haul.Job, plan haul.Plan) (wake func()) {
	paused, woken, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	job.Reader = pausedReader{job.Reader, paused, woken, new(sync.Once)}
	go func() {
		defer close(done)
		_ = withSession(ctx, job, func(session *haul.Session) error {
			_, err := session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0])
			return err
		})
	}()
	select {
	case <-paused:
	case <-done:
	}
	return sync.OnceFunc(func() {
		close(woken)
		<-done
	})
}

// verify requires that a right copy passes, and that sources which differ from it do not.
func (s writerSuite) verify(t *testing.T) error {
	job, _, _ := s.job(t, func(job *haul.Job) { job.Verify = true })
	rows := s.data.Records
	job.Reader, job.SplitRows = reader.Memory(s.data.Schema, rows...), int64(len(rows)+2)/3
	if _, err := haul.Run(t.Context(), job); err != nil {
		return err
	}
	if _, err := haul.Verify(t.Context(), job, haul.VerifyOptions{}); err != nil || len(rows) < 2 {
		return err
	}
	for what, other := range map[string][]haul.Record{"an extra row": rows[1:], "a missing pair": slices.Concat(rows, rows[:1], rows[:1])} {
		job.Reader = reader.Memory(s.data.Schema, other...)
		if _, err := haul.Verify(t.Context(), job, haul.VerifyOptions{}); !errors.Is(err, haul.ErrMismatch) {
			return errors.Join(fmt.Errorf("verification did not find %s", what), err)
		}
	}
	return nil
}

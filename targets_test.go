package haul_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// placed is a table that says where it is. If it replaces, Prepare empties it.
type placed struct {
	*table
	effect  connector.Effect
	columns haul.Schema
	locked  atomic.Bool
}

func newPlaced(effect connector.Effect) *placed {
	w := &placed{table: new(table), effect: effect}
	w.hook = w.failing("")
	return w
}

// failing returns a hook under which the second call of that name fails.
func (w *placed) failing(name string) func(string) error {
	calls := 0
	return func(call string) error {
		if call == "prepare" && w.effect == connector.Replaces {
			w.rows = nil
		}
		if call == name {
			calls++
			if calls == 2 {
				return errFault
			}
		}
		return nil
	}
}

func (w *placed) Targets(context.Context, haul.Load) ([]connector.Target, error) {
	return []connector.Target{{
		Place: connector.Place{Name: "orders"}, Effect: w.effect, Columns: w.columns,
		Count: func(context.Context, int64) (int64, error) { return int64(len(w.rows)), nil },
		Lock: func(context.Context, string) (connector.Lock, error) {
			if !w.locked.CompareAndSwap(false, true) {
				return nil, haul.ErrBusy
			}
			return placedLock{w}, nil
		},
	}}, nil
}

type placedLock struct{ *placed }

func (l placedLock) Check(context.Context) error {
	if !l.locked.Load() {
		return haul.Retryable(errFault)
	}
	return nil
}

func (l placedLock) Release(context.Context) error {
	l.locked.Store(false)
	return nil
}

// during returns a source of three splits with ten rows each, which calls f before the last.
func during(f func()) source {
	return source{3, haul.ReaderTraits{Replayable: true}, func(_ context.Context, split int, out haul.Emitter) error {
		if split == 2 {
			f()
		}
		return emitRange(out, 10*split, 10*split+10)
	}}
}

func TestOnlyOneRunReplacesATarget(t *testing.T) {
	out := newPlaced(connector.Replaces)
	var second error
	_, first := haul.Run(t.Context(), haul.Job{Writer: out, Reader: during(func() {
		_, second = haul.Run(t.Context(), haul.Job{Reader: ids(30), Writer: out})
	})})
	wantEachOnce(t, out.ids(), 30)
	if first != nil || !errors.Is(second, haul.ErrBusy) || out.locked.Load() {
		t.Errorf("got the errors %v and %v; still locked: %t", first, second, out.locked.Load())
	}
}

func TestRunThatHasLostItsLockCommitsNoMore(t *testing.T) {
	out := newPlaced(connector.Replaces)
	_, err := haul.Run(t.Context(), haul.Job{Writer: out, Reader: during(func() { out.locked.Store(false) })})
	wantError(t, err, "the lock on orders is lost")
	wantEachOnce(t, out.ids(), 20)
}

func TestReplacedTargetThatIsShortOrDoubledFailsTheRun(t *testing.T) {
	for want, change := range map[string]func([]haul.Record) []haul.Record{
		"has 29 rows, and should have 30": func(rows []haul.Record) []haul.Record { return rows[1:] },
		"has 31 rows, and should have 30": func(rows []haul.Record) []haul.Record { return append(rows, rows[0]) },
	} {
		out := newPlaced(connector.Replaces)
		_, err := haul.Run(t.Context(), haul.Job{Writer: out, Reader: during(func() { out.rows = change(out.rows) })})
		wantError(t, err, want)
		if !errors.Is(err, haul.ErrSuperseded) || out.published > 0 {
			t.Errorf("got error %v, and %d publishes", err, out.published)
		}
	}
}

func TestTargetThatWasEmptiedBeforeAResumeIsNoticed(t *testing.T) {
	for _, effect := range []connector.Effect{connector.Replaces, connector.Appends} {
		out := newPlaced(effect)
		out.hook = out.failing("open")
		job := haul.Job{Reader: during(func() {}), Writer: out, State: new(state.Memory)}
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, errFault.Error())
		out.rows = nil
		_, err = haul.Run(t.Context(), job)
		if effect == connector.Appends {
			wantError(t, err, "has 20 rows, and should have 30", "abandon it")
		} else if wantEachOnce(t, out.ids(), 30); err != nil {
			t.Error(err)
		}
	}
}

func TestOldRunIsNotResumed(t *testing.T) {
	for name, c := range map[string]struct {
		effect        connector.Effect
		after, within time.Duration
		resumed       int
		refusal       string
	}{
		"a retry":            {connector.Replaces, time.Hour, 0, 1, ""},
		"the next night":     {connector.Replaces, 24 * time.Hour, 0, 0, ""},
		"the next hour":      {connector.Replaces, time.Hour, time.Minute, 0, ""},
		"an append":          {connector.Appends, 24 * time.Hour, 0, 0, "raise resumeWithinSeconds"},
		"an append, allowed": {connector.Appends, 24 * time.Hour, 25 * time.Hour, 1, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			out := newPlaced(c.effect)
			out.hook = out.failing("open")
			job := haul.Job{Reader: during(func() {}), Writer: out, State: new(state.Memory), ResumeWithin: c.within}
			_, err := haul.Run(t.Context(), job)
			wantError(t, err, errFault.Error())
			time.Sleep(c.after)
			report, err := haul.Run(t.Context(), job)
			if c.refusal != "" {
				wantError(t, err, c.refusal)
			} else if wantEachOnce(t, out.ids(), 30); err != nil || report.Resumed != c.resumed {
				t.Errorf("%s: %d splits were resumed: %v", name, report.Resumed, err)
			}
		})
	}
}

func TestOldIncrementIsFinishedAndFollowedByANewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := newPlaced(connector.Appends)
		out.hook = out.failing("open")
		rows := 30
		growing := source{3, haul.ReaderTraits{Replayable: true}, func(_ context.Context, split int, out haul.Emitter) error {
			return emitRange(out, 10*split, []int{10, 20, rows}[split])
		}}
		job := haul.Job{Reader: topped{growing, &rows}, Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "id"}}
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, errFault.Error())
		time.Sleep(24 * time.Hour)
		rows = 45
		report, err := haul.Run(t.Context(), job)
		wantEachOnce(t, out.ids(), 45)
		if err != nil || report.Written != 45 {
			t.Errorf("got %+v and error %v", report.Counts, err)
		}
	})
}

// topped is a source of that many ids.
type topped struct {
	source
	rows *int
}

func (s topped) Max(context.Context, string) (haul.Value, error) {
	return haul.Long(int64(*s.rows - 1)), nil
}

// sharded has a large table, and a small one whose rows are all bad.
type sharded struct{ source }

func (sharded) Split(context.Context, haul.SplitRequest) ([]haul.Split, error) {
	return []haul.Split{{}, {Table: 1}}, nil
}

func TestErrorLimitHoldsForEachTable(t *testing.T) {
	small := reader.Memory(idSchema, haul.Row("x"))
	shards := sharded{source{read: func(ctx context.Context, split int, out haul.Emitter) error {
		return []haul.Reader{ids(1000), small}[split].Read(ctx, haul.Split{}, out)
	}}}
	for want, streams := range map[string][]haul.Stream{
		"stream small: too many bad rows: 1 of 1": {{Reader: ids(1000), Writer: new(target)}, {Name: "small", Reader: small, Writer: new(target)}},
		"table 2 of 2: too many bad rows: 1 of 1": {{Reader: shards, Writer: new(target)}},
	} {
		_, err := haul.Run(t.Context(), haul.Job{Streams: streams, ErrorLimit: haul.ErrorLimit{Fraction: 0.02}})
		wantError(t, err, want)
	}
}

func TestPlanNamesNarrowerColumns(t *testing.T) {
	type column = haul.Column
	long, text, decimal, clock := haul.KindLong, haul.KindString, haul.KindDecimal, haul.KindDateTime
	for _, c := range []struct {
		from, to column
		want     string
	}{
		{column{Kind: text, Length: 50}, column{Kind: text, Length: 20}, "has a length of 20, and its source of 50"},
		{column{Kind: text, Length: 20}, column{Kind: text, Length: 20}, ""},
		{column{Kind: long}, column{Kind: long, Bits: 32}, "holds smaller numbers"},
		{column{Kind: long, Bits: 32, Unsigned: true}, column{Kind: long}, ""},
		{column{Kind: long, Bits: 16}, column{Kind: long, Bits: 32, Unsigned: true}, "no negative numbers"},
		{column{Kind: long, Bits: 32}, column{Kind: haul.KindDouble}, ""},
		{column{Kind: long}, column{Kind: haul.KindDouble}, "keeps 15 digits, and its source has 19"},
		{column{Kind: decimal, Precision: 10, Scale: 4}, column{Kind: decimal, Precision: 12, Scale: 2}, "keeps 2 digits after the point"},
		{column{Kind: decimal, Precision: 12, Scale: 2}, column{Kind: decimal, Precision: 12, Scale: 4}, "holds smaller numbers"},
		{column{Kind: decimal, Precision: 5, Scale: 2}, column{Kind: long}, "keeps no fraction"},
		{column{Kind: clock, Scale: 6}, column{Kind: haul.KindInstant, Scale: 3}, "keeps 3 digits of a second"},
		{column{Kind: clock}, column{Kind: haul.KindDate}, "keeps no time of day"},
		{column{Kind: clock, Scale: 6}, column{Kind: text}, ""},
		{column{Kind: clock, Scale: 6}, column{Kind: text, Length: 19}, "text up to 26"},
		{column{Kind: decimal, Precision: 6, Scale: 2}, column{Kind: text, Length: 5}, "text up to 8"},
		{column{Kind: long, Bits: 32}, column{Kind: text, Length: 11}, ""},
		{column{Kind: clock}, column{Kind: haul.KindTime}, "keeps no day"},
	} {
		out := newPlaced(connector.Appends)
		c.from.Name, out.columns = "c", haul.Schema{c.to}
		session, err := haul.Start(t.Context(), haul.Job{Reader: reader.Memory(haul.Schema{c.from}), Writer: out})
		if err != nil {
			t.Fatal(err)
		}
		plan, err := session.Plan(t.Context())
		if err = errors.Join(err, session.Close(t.Context())); err != nil {
			t.Fatal(err)
		}
		got := plan.Streams[0].Narrow
		if slices.ContainsFunc(got, func(s string) bool { return strings.Contains(s, c.want) }) != (c.want != "") {
			t.Errorf("%+v into %+v: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

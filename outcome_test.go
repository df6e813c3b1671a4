package haul_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/state"
)

func appending(s *shelf) { s.Effect = connector.Appends }

func TestReportSaysWhetherARetryHelps(t *testing.T) {
	lost := haul.Retryable(errFault)
	for name, c := range map[string]struct {
		adjust     func(*shelf)
		call       string
		err        error
		state      bool
		want       bool
		incomplete string
	}{
		"in planning":                {appending, "check b", lost, false, true, ""},
		"a wrong login":              {appending, "check b", errFault, false, false, ""},
		"a busy target":              {deferrable, "check a", haul.ErrBusy, false, true, ""},
		"before any commit":          {appending, "commit a", lost, false, true, ""},
		"a commit in doubt":          {appending, "commit a", haul.OutcomeUnknown(errFault), false, false, "a"},
		"after an append":            {appending, "commit b", lost, false, false, ""},
		"after an append with state": {appending, "commit b", lost, true, true, ""},
		"replacing":                  {deferrable, "commit b", lost, false, true, "b"},
		"a refusal":                  {deferrable, "commit b", errFault, true, false, "b"},
		"merging":                    {func(s *shelf) { s.Effect = connector.Merges }, "commit b", lost, false, true, ""},
		"staged":                     {func(s *shelf) { s.Effect, s.Staged = connector.Appends, true }, "commit b", lost, false, true, ""},
		"half published":             {func(s *shelf) { s.Effect, s.Staged = connector.Appends, true }, "publish b", lost, false, false, ""},
	} {
		inBubble(t, name, func(t *testing.T, w *warehouse) {
			job := w.job("ab", c.adjust)
			job.Retry.Attempts, w.fail[c.call] = 1, c.err
			if c.state {
				job.State = new(state.Memory)
			}
			report, err := haul.Run(t.Context(), job)
			var incomplete string
			for _, stream := range report.Streams {
				incomplete += strings.Join(stream.Incomplete, "")
			}
			if err == nil || report.Retryable != c.want || incomplete != c.incomplete {
				t.Errorf("got %t, %q and %v", report.Retryable, incomplete, err)
			}
		})
	}
	inBubble(t, "cancelled", func(t *testing.T, w *warehouse) {
		ctx, cancel := context.WithCancelCause(t.Context())
		job := w.job("a", deferrable)
		job.Streams[0].Reader = during(func() { cancel(errFault) })
		report, err := haul.Run(ctx, job)
		if wantError(t, err, "; a may be left empty or partly loaded"); !report.Retryable {
			t.Error(err)
		}
	})
}

func TestRequireEmpty(t *testing.T) {
	inBubble(t, "refuses", func(t *testing.T, w *warehouse) {
		w.rows["b"] = 0
		job := w.job("abcdef", func(s *shelf) {
			s.Effect, s.uncounted = map[string]connector.Effect{"d": connector.Merges, "e": connector.Replaces}[s.Name], s.Name == "f"
		})
		job.RequireEmpty = true
		report, err := haul.Run(t.Context(), job)
		wantError(t, err, "rows already in a, c, and", "whether there are rows in f:")
		if !errors.Is(err, haul.ErrNotEmpty) || report.Retryable || w.calls("prepare") != "" {
			t.Error(err, w.log)
		}
	})
	inBubble(t, "lets a run resume", func(t *testing.T, w *warehouse) {
		w.rows["a"], w.rows["b"], w.fail["commit b"] = 0, 0, errFault
		job := w.job("ab", appending)
		job.RequireEmpty, job.State = true, new(state.Memory)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, errFault.Error())
		wantSuccess(t, job)
		_, err = haul.Run(t.Context(), job)
		wantError(t, err, "rows already in a, b")
	})
	t.Run("lets increments follow", func(t *testing.T) {
		out := newPlaced(connector.Appends)
		job := haul.Job{Writer: out, Incremental: haul.Incremental{Column: "id"}, State: new(state.Memory), RequireEmpty: true}
		for _, rows := range []int64{10, 20} {
			job.Reader = ids(rows)
			wantSuccess(t, job)
		}
		job.State = new(state.Memory)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "rows already in orders")
		wantEachOnce(t, out.ids(), 20)
	})
}

func TestProgressTellsTheTimeLeft(t *testing.T) {
	inBubble(t, "resumed", func(t *testing.T, w *warehouse) {
		job := w.job("abcdefghij", func(s *shelf) { s.Effect, s.uncounted = connector.Appends, true })
		job.State, w.fail["commit f"] = new(state.Memory), errFault
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, errFault.Error())
		var seen []haul.Progress
		job.ProgressInterval, job.OnProgress = 700*time.Millisecond, func(p haul.Progress) { seen = append(seen, p) }
		wantSuccess(t, job)
		// Ten splits of a second each were left, and the third report comes after two of them.
		if first, third, last := seen[0], seen[2], seen[len(seen)-1]; first.Remaining != 0 || third.Remaining.Round(time.Second) != 8*time.Second || last.Remaining != 0 {
			t.Errorf("the time left was %v, %v and %v", first.Remaining, third.Remaining, last.Remaining)
		}
	})
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/brief"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/run"
)

const (
	// namesShown bounds a list of targets in an error.
	namesShown = 10
	// lookBack bounds what a failed run still asks of its targets.
	lookBack = 2 * time.Second
)

// Stakes is what a run that fails can leave of one stream.
type Stakes struct {
	// Shown names the targets in which rows show as splits commit, and Emptied says that rows are deleted there first.
	Shown   []string `json:"shown,omitempty"`
	Emptied bool     `json:"emptied,omitempty"`
	// Mirrored says that rows are deleted there after the splits instead.
	Mirrored bool `json:"mirrored,omitempty"`
	// Cleared names the tables that are emptied first and that no stream loads.
	Cleared []string `json:"cleared,omitempty"`
	// Repeatable says that a new run leaves none of this one's rows beside its own, and Unseen that none show before the publish.
	Repeatable bool `json:"repeatable,omitempty"`
	Unseen     bool `json:"unseen,omitempty"`
}

// Trace is how far one stream has come. A step that may have taken effect counts.
type Trace struct {
	Prepared, Wrote, Copied, Publishing, Published bool
}

// Incomplete names the targets that may be left empty or partly loaded.
func (s Stakes) Incomplete(t Trace) (names []string) {
	begun, ended := t.Wrote || t.Prepared && s.Emptied, t.Copied
	if s.Mirrored {
		begun, ended = t.Wrote || t.Copied, t.Publishing
	}
	if begun && !ended {
		names = s.Shown
	}
	if t.Prepared && !t.Published {
		names = slices.Concat(names, s.Cleared)
	}
	return names
}

// MayRepeat reports whether a new run would double no row.
func (s Stakes) MayRepeat(t Trace) bool {
	return s.Repeatable || !t.Wrote || s.Unseen && !t.Publishing
}

// Transient reports whether a failure may pass by itself.
func Transient(err error) bool {
	is := func(class error) bool { return errors.Is(err, class) }
	lasting := []error{run.ErrErrorLimit, run.ErrMismatch, run.ErrJobChanged, run.ErrNotEmpty, connector.ErrSuperseded, connector.ErrSourceChanged}
	passing := []error{connector.ErrRetryable, connector.ErrOutcomeUnknown, connector.ErrStalled, connector.ErrBusy, errLockLost, context.Canceled, context.DeadlineExceeded}
	return !slices.ContainsFunc(lasting, is) && slices.ContainsFunc(passing, is)
}

// NameIncomplete returns a clause on the report's incomplete targets, or nothing.
func NameIncomplete(streams []run.StreamReport) string {
	var names []string
	for _, stream := range streams {
		names = append(names, stream.Incomplete...)
	}
	if names == nil {
		return ""
	}
	return someOf(names) + " may be left empty or partly loaded"
}

func someOf(names []string) string {
	return brief.List(slices.Compact(slices.Sorted(slices.Values(names))), namesShown)
}

// tracer keeps a stream's Trace.
type tracer struct {
	mu        sync.Mutex
	trace     Trace
	committed map[int]bool
}

func (t *tracer) note(change func(*Trace)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.trace)
}

func (t *tracer) noteSplit(split int, committed, wrote bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trace.Wrote = t.trace.Wrote || wrote
	if t.committed == nil {
		t.committed = map[int]bool{}
	}
	if committed {
		t.committed[split] = true
	}
}

func (t *tracer) of(splits int) Trace {
	t.mu.Lock()
	defer t.mu.Unlock()
	trace := t.trace
	trace.Copied = len(t.committed) == splits
	return trace
}

// leftRows reports whether an attempt that has not committed may have left rows all the same.
func (a *attempt) leftRows() bool {
	return a.sinkUsed && (!a.stream.Writes.Traits().Atomic || a.abortErr != nil)
}

// Wrote reports whether this session's calls of RunSplit may have left rows, given the last one's error.
func (s *Session) Wrote(err error) bool {
	return errors.Is(err, connector.ErrOutcomeUnknown) || slices.ContainsFunc(s.streams, func(st *stream) bool { return st.tracer.of(0).Wrote })
}

// traceEarlier notes what earlier processes have done of a run.
func (s *Session) traceEarlier(saved *state.Run) {
	for i, st := range s.streams {
		st.tracer.note(func(t *Trace) {
			t.Prepared, t.Published = !saved.Plan.Streams[i].Pending, saved.Phase == run.PhasePublished
			t.Publishing = t.Published || saved.Phase == run.PhasePublishing
		})
	}
	for _, result := range saved.Results {
		s.streams[result.Stream].tracer.noteSplit(result.Split, true, result.Written > 0)
	}
}

// Stakes describes each stream of a plan that this session has made or resumed. It asks nothing of the targets.
func (s *Session) Stakes(plan run.Plan) []Stakes {
	loaded, emptied := map[string]bool{}, map[string]bool{}
	for _, st := range s.streams {
		for _, t := range slices.Concat(st.Targets, st.Bystanders) {
			key := pipe.PlaceKey(t.Place)
			loaded[key], emptied[key] = loaded[key] || !t.Bystander, emptied[key] || pipe.Replaced(t) && !t.Staged
		}
	}
	all := make([]Stakes, len(s.streams))
	for i, st := range s.streams {
		stakes := Stakes{Unseen: st.Every(pipe.Unseen), Repeatable: st.repeatableIf(plan.Streams[i], func([]connector.Target, int64) bool { return false })}
		stakes.Mirrored = st.Writes.Mirrorer != nil
		for _, t := range st.Targets {
			if !pipe.Unseen(t) {
				stakes.Shown, stakes.Emptied = append(stakes.Shown, t.Name), stakes.Emptied || emptied[pipe.PlaceKey(t.Place)]
			}
		}
		for _, t := range st.Bystanders {
			if !loaded[pipe.PlaceKey(t.Place)] {
				stakes.Cleared = append(stakes.Cleared, t.Name)
			}
		}
		all[i] = stakes
	}
	return all
}

// explainFailure says in the report and the error what a failed run has left, and returns whether the same job may be run again.
func (s *Session) explainFailure(ctx context.Context, plan run.Plan, report *run.Report, err error) (repeatable bool, _ error) {
	if s.matchPlan(plan) != nil {
		return true, err
	}
	if report.Streams == nil {
		report.Streams = s.report(plan, nil).Streams
	}
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookBack)
	defer cancel()
	repeatable = true
	for i, stakes := range s.Stakes(plan) {
		st, stream := s.streams[i], &report.Streams[i]
		trace := st.tracer.of(stream.Splits)
		trace.Copied = trace.Copied && (stream.Rejected == 0 || !errors.Is(err, run.ErrErrorLimit))
		trace.Published = trace.Published || stream.Published
		stream.Incomplete = stakes.Incomplete(trace)
		// With a state, the next run goes on with this one.
		repeatable = repeatable && (s.job.State != nil || stakes.MayRepeat(trace) || st.repeatable(asking, plan.Streams[i]))
	}
	if names := NameIncomplete(report.Streams); names != "" {
		err = fmt.Errorf("%w; %s", err, names)
	}
	return repeatable, err
}

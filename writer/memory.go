package writer

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

// Memory keeps the records of successful runs, in the source's order whatever the number of
// workers. A run that fails adds nothing. It can resume, verify and mirror. The zero value is ready to use.
type Memory struct {
	// MirrorBy names the columns of a key, and makes each run leave the source's records and no others.
	// Those that were there unchanged come first.
	MirrorBy []string

	mu      sync.Mutex
	schema  haul.Schema
	records []haul.Record
	// staged holds each unpublished run's commits, by its token.
	staged map[string][][]haul.Record
	// gone holds the keys that each mirroring run is to delete.
	gone map[string][]haul.Record
	runs int
}

var _ interface {
	haul.Publisher
	haul.Resumer
	haul.Verifier
} = (*memoryRun)(nil)

// Records returns the records written so far.
func (m *Memory) Records() []haul.Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.records)
}

// Schema returns the schema of the last successful run.
func (m *Memory) Schema() haul.Schema {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.schema)
}

// StartWriter implements [haul.WriterStarter].
func (m *Memory) StartWriter(_ context.Context, env haul.Env) (haul.WriteCloser, error) {
	if env.Distributed {
		return nil, errors.New("writer.Memory cannot span machines")
	}
	if len(m.MirrorBy) > 0 {
		return memoryMirror{&memoryRun{m}}, nil
	}
	return &memoryRun{m}, nil
}

// Open serves a caller that wraps m and so hides StartWriter: records then appear as each split commits.
func (m *Memory) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	if len(m.MirrorBy) > 0 {
		return nil, errors.New("writer.Memory cannot mirror behind a writer that hides its StartWriter: use writer.Wrap")
	}
	return &memorySink{m, func(records []haul.Record) (haul.Receipt, error) {
		m.schema, m.records = task.Schema, append(m.records, records...)
		return nil, nil
	}, nil}, nil
}

// WriterTraits says that a split may be redone.
func (m *Memory) WriterTraits() haul.WriterTraits { return haul.WriterTraits{Atomic: true} }

// memoryRun keeps the steps of a run out of Memory's own methods. A receipt is a commit's index.
type memoryRun struct{ *Memory }

var errRunOver = errors.New("writer.Memory does not have this run: it is over, or began in another process")

func (r *memoryRun) Prepare(context.Context, haul.Load) (json.RawMessage, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs++
	if r.staged == nil {
		r.staged = map[string][][]haul.Record{}
	}
	r.staged[strconv.Itoa(r.runs)] = [][]haul.Record{}
	return json.Marshal(r.runs)
}

func (r *memoryRun) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	return &memorySink{r.Memory, func(records []haul.Record) (haul.Receipt, error) {
		commits := r.staged[string(task.Token)]
		if commits == nil {
			return nil, errRunOver
		}
		r.staged[string(task.Token)] = append(commits, records)
		return json.Marshal(len(commits))
	}, nil}, nil
}

func (r *memoryRun) committed(load haul.Load, receipts []haul.Receipt) (records []haul.Record, _ error) {
	commits := r.staged[string(load.Token)]
	for _, receipt := range receipts {
		i, err := strconv.Atoi(string(receipt))
		if err != nil || i < 0 || i >= len(commits) {
			return nil, errRunOver
		}
		records = append(records, commits[i]...)
	}
	return records, nil
}

func (r *memoryRun) Publish(_ context.Context, load haul.Load, receipts []haul.Receipt) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if commits, known := r.staged[string(load.Token)]; known && commits == nil {
		return nil // published before
	}
	records, err := r.committed(load, receipts)
	if err != nil {
		return err
	}
	r.schema, r.records = load.Schema, append(r.records, records...)
	delete(r.staged, string(load.Token))
	if load.Resumable {
		r.staged[string(load.Token)] = nil
	}
	return nil
}

func (r *memoryRun) Rollback(ctx context.Context, load haul.Load) error { return r.Forget(ctx, load) }

func (r *memoryRun) Forget(_ context.Context, load haul.Load) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.staged, string(load.Token))
	delete(r.gone, string(load.Token))
	return nil
}

func (r *memoryRun) FindCommit(_ context.Context, task haul.Task, saved *haul.Commit) (*haul.Commit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.staged[string(task.Token)] == nil {
		return nil, errRunOver
	}
	return saved, nil
}

func (*memoryRun) Comparison(context.Context, haul.Load) (haul.Comparison, error) {
	return haul.Comparison{}, nil
}

func (r *memoryRun) ReadBack(_ context.Context, load haul.Load, receipts []haul.Receipt) (_ haul.Reader, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	records := slices.Clone(r.records)
	if receipts != nil {
		records, err = r.committed(load, receipts)
	}
	return reader.Memory(load.Schema, records...), err
}

func (*memoryRun) Close(context.Context) error { return nil }

type memorySink struct {
	target  *Memory
	commit  func([]haul.Record) (haul.Receipt, error) // with the target locked
	records []haul.Record
}

func (s *memorySink) Write(_ context.Context, batch []haul.Record) error {
	for _, record := range batch {
		s.records = append(s.records, record.Clone())
	}
	return nil
}

func (s *memorySink) Commit(context.Context) (haul.Receipt, error) {
	s.target.mu.Lock()
	defer s.target.mu.Unlock()
	return s.commit(s.records)
}

func (*memorySink) Abort(context.Context) error { return nil }

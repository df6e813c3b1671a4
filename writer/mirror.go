package writer

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// memoryMirror is the run of a Memory that mirrors. It stages as any other does.
type memoryMirror struct{ *memoryRun }

var _ interface {
	connector.Mirrorer
	connector.Switcher
} = memoryMirror{}

func (memoryMirror) Mirrors() bool { return true }

func (r memoryMirror) WriterTraits() haul.WriterTraits {
	return haul.WriterTraits{Atomic: true, Identity: fmt.Sprintf("memory at %p", r.Memory)}
}

func (r memoryMirror) Check(_ context.Context, load haul.Load) error {
	for _, name := range r.MirrorBy {
		if len(load.Schema) > 0 && load.Schema.Index(name) < 0 {
			return fmt.Errorf("MirrorBy names %s, which is not among the columns", name)
		}
	}
	return nil
}

// key is empty if the old records have other columns, and so must all be replaced.
func (r memoryMirror) key(load haul.Load) (key []int) {
	if len(load.Schema) == 0 || len(r.records) > 0 && !slices.Equal(r.schema, load.Schema) {
		return nil
	}
	for _, name := range r.MirrorBy {
		key = append(key, load.Schema.Index(name))
	}
	return key
}

func (r memoryMirror) Comparison(_ context.Context, load haul.Load) (haul.Comparison, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return haul.Comparison{Key: r.key(load)}, nil
}

func (r memoryMirror) Delete(_ context.Context, load haul.Load, _ int, keys []haul.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gone == nil {
		r.gone = map[string][]haul.Record{}
	}
	for _, key := range keys {
		r.gone[string(load.Token)] = append(r.gone[string(load.Token)], key.Clone())
	}
	return nil
}

func (r memoryMirror) Switch(_ context.Context, load haul.Load, staged connector.Staged) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	token := string(load.Token)
	if commits, known := r.staged[token]; known && commits == nil {
		return nil // switched before
	}
	written, err := r.committed(load, staged.Receipts)
	if err != nil {
		return err
	}
	columns, going := r.key(load), keySet{}
	for _, key := range r.gone[token] {
		going.add(key)
	}
	for _, row := range written {
		going.add(pick(row, columns))
	}
	kept := slices.DeleteFunc(r.records, func(row haul.Record) bool { return columns == nil || going.has(pick(row, columns)) })
	r.schema, r.records, r.staged[token] = load.Schema, append(kept, written...), nil
	delete(r.gone, token)
	return nil
}

func (r memoryMirror) Publish(ctx context.Context, load haul.Load, _ []haul.Receipt) error {
	if load.Resumable {
		return nil
	}
	return r.Forget(ctx, load)
}

func pick(row haul.Record, columns []int) (key haul.Record) {
	for _, column := range columns {
		key = append(key, row[column])
	}
	return key
}

// keySet takes values that are Equal for the same, as the engine does.
type keySet map[record.Hash][]haul.Record

func hashOf(key haul.Record) (h record.Hash) {
	for i := range key {
		h = h.Add(&key[i])
	}
	return h
}

func (s keySet) add(key haul.Record) {
	if !s.has(key) {
		s[hashOf(key)] = append(s[hashOf(key)], key)
	}
}

func (s keySet) has(key haul.Record) bool {
	return slices.ContainsFunc(s[hashOf(key)], func(other haul.Record) bool { return slices.EqualFunc(key, other, haul.Value.Equal) })
}

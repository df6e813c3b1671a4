package file

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// mirror is how the files of a load are read and compared.
type mirror struct {
	format  format.Reader
	columns []column
	forms   []haul.Form
}

func (w *writing) mirror(schema haul.Schema) (m mirror, _ error) {
	verifier, ok := w.config.Format.(format.Verifier)
	if !ok {
		return m, errors.New("the copy cannot be verified: the format cannot read its files back")
	}
	if len(schema) == 0 {
		return m, nil
	}
	l, err := w.config.layout(schema)
	if err != nil {
		return m, err
	}
	var stored []haul.Form
	if m.format, stored, err = verifier.ReadBack(l.stored, w.env); err != nil {
		return m, fmt.Errorf("the copy cannot be verified: %w", err)
	}
	m.columns, m.forms = make([]column, len(schema)), make([]haul.Form, len(schema))
	for i, at := range l.order {
		if i < len(stored) {
			m.columns[at].Index, m.forms[at] = i, stored[i]
		} else {
			key := &l.keys[l.key(l.source[at].Name)]
			m.columns[at].Column, m.forms[at] = Column{Name: key.name, Partition: true}, key.form(w.env)
		}
	}
	return m, nil
}

// form compares a key as its folder spells it.
func (k *partitionKey) form(env haul.Env) haul.Form {
	return haul.Form{Kind: haul.KindString, Stored: func(v haul.Value) haul.Value {
		v, _ = k.value(v, new(hivetype.NewConverter(env, nil))) // the row is rejected if this fails
		if text := v.Append(nil); len(text) > 0 && string(text) != defaultPartition {
			return haul.RawString(text)
		}
		return haul.Null()
	}}
}

func (w *writing) Comparison(_ context.Context, load haul.Load) (haul.Comparison, error) {
	m, err := w.mirror(load.Schema)
	comparison := haul.Comparison{Columns: m.forms}
	for place := range load.Schema.Key() {
		comparison.Key = append(comparison.Key, slices.IndexFunc(load.Schema, func(c haul.Column) bool { return c.Key == place+1 }))
	}
	return comparison, err
}

func (w *writing) ReadBack(ctx context.Context, load haul.Load, receipts []haul.Receipt) (haul.Reader, error) {
	m, err := w.mirror(load.Schema)
	if err != nil {
		return nil, err
	}
	var files []piece
	if receipts == nil {
		files, err = w.publishedPieces(ctx, "", w.config.Partitions)
	} else {
		files, err = w.stagedPieces(load, receipts)
	}
	if err != nil {
		return nil, err
	}
	if m.format == nil {
		if receipts == nil && len(files) > 0 {
			return nil, errors.New("the source has no rows and does not tell its columns, so the files cannot be read")
		}
		files = nil
	}
	return w.readerOf(ctx, m, files)
}

func (w *writing) readerOf(ctx context.Context, m mirror, files []piece) (_ haul.Reader, err error) {
	for i := range files {
		info, err := w.conn.Stat(ctx, files[i].Path)
		if err != nil {
			return nil, err
		}
		files[i].Size = info.Size()
	}
	r := &reading{config: Reader{Format: m.format}, env: w.env, conn: w.conn, columns: m.columns}
	r.found, err = r.inventoryOf(ctx, files)
	return r, err
}

func (w *writing) stagedPieces(load haul.Load, receipts []haul.Receipt) (pieces []piece, _ error) {
	t, err := decodeToken(load)
	if err != nil {
		return nil, err
	}
	files, err := stagedFiles(receipts...)
	for _, f := range files {
		pieces = append(pieces, piece{Path: w.in(t.stage(), f.From), As: w.in(f.To)})
	}
	return pieces, err
}

// publishedPieces lists the writer's files in the partitions below a folder.
func (w *writing) publishedPieces(ctx context.Context, folder string, levels []Partition) (pieces []piece, _ error) {
	s, err := w.survey(ctx, folder)
	if err != nil {
		return nil, err
	}
	if len(levels) == 0 {
		for _, name := range s.files {
			pieces = append(pieces, piece{Path: w.in(name)})
		}
	}
	// A table's partitions may have been filled one by one, each as a Dir.
	anyKey := len(levels) == 0 && w.config.AsTable && !w.config.Single && len(folder) < 4096 // links may make a ring
	for _, below := range s.folders {
		if key, _, ok := cutKey(path.Base(below)); ok && (anyKey || len(levels) > 0 && strings.EqualFold(key, levels[0].Name)) {
			more, err := w.publishedPieces(ctx, below, levels[min(1, len(levels)):])
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, more...)
		}
	}
	return pieces, nil
}

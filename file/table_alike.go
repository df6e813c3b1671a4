package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/store/tables"
)

// typeTeller is a format whose files declare their columns' types.
type typeTeller interface {
	Types(ctx context.Context, f format.File) ([]string, error)
}

// checkAlike compares an earlier file with one of no rows that the writer would make.
// If they are in partitions apart, they may differ in columns as far as haul's readers allow.
func (w *writing) checkAlike(ctx context.Context, earlier piece, schema haul.Schema, apart bool) error {
	if err := w.checkEnding(path.Base(earlier.Path)); err != nil {
		return err
	}
	m, err := w.mirror(schema)
	if err != nil {
		return err
	}
	l, err := w.config.layout(schema)
	if err != nil {
		return err
	}
	var content bytes.Buffer
	encoder, err := w.config.Format.NewEncoder(&content, haul.Task{Env: w.env, Load: haul.Load{Schema: l.stored}})
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return err
	}
	blank := memoryFile{bytes.NewReader(content.Bytes())}
	want, err := m.format.Schema(ctx, blank)
	if err != nil {
		return err
	}
	source, err := w.conn.Open(ctx, earlier.Path)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // nothing was written
	f := &openFile{source: source, piece: earlier}
	got, err := m.format.Schema(ctx, f)
	if err != nil {
		return err
	}

	ours, theirs := newShape("", want), newShape("", got)
	teller, typed := m.format.(typeTeller)
	switch {
	case len(want) == 0 || slices.EqualFunc(got, want, func(a, b haul.Column) bool { return sameName(a.Name, b.Name) }):
	case apart && typed && (ours.within(theirs) || theirs.within(ours)):
	case apart && ours.within(theirs) && theirs.within(ours):
		return nil
	default:
		return fmt.Errorf("they have the columns %.300q, and it has %.300q", want.Names(), got.Names())
	}
	if typed {
		return checkTypes(ctx, teller, blank, f, ours, theirs)
	}
	if len(want) > 0 && !slices.EqualFunc(got, want, sameKind) {
		return fmt.Errorf("their columns are %v, and its are %v", kindsOf(want), kindsOf(got))
	}
	if !slices.ContainsFunc(got, func(c haul.Column) bool { return c.Kind != haul.KindString }) {
		if err := m.format.Decode(ctx, f, format.Request{}, &fittingRows{schema: l.stored}); !errors.Is(err, errPreviewed) {
			return err
		}
	}
	return nil
}

// checkEnding goes by the whole ending of the writer's own text, which may tell how it is spelt, and else by the last extension.
func (w *writing) checkEnding(name string) error {
	ours, theirs := path.Ext(w.config.Extension), path.Ext(name)
	if match := haulName.FindStringIndex(name); match != nil && w.ownerOf(name) == thisWriter && ours != ".orc" && ours != ".parquet" {
		ours, theirs = w.config.Extension, name[match[1]-1:]
	}
	if tables.OfFile(name) != name && ours != "" && ours != theirs {
		return fmt.Errorf("they end in %s, and it in %s", ours, theirs)
	}
	return nil
}

// checkTypes refuses a wider or narrower type too: most readers give all files the types of one, and then round or fail.
func checkTypes(ctx context.Context, teller typeTeller, blank, earlier format.File, ours, theirs shape) error {
	want, err := teller.Types(ctx, blank)
	if err != nil {
		return err
	}
	got, err := teller.Types(ctx, earlier)
	if err != nil {
		return err
	}
	for i, column := range ours.schema {
		if at := theirs.find(column.Name); at >= 0 && want[i] != got[at] {
			return fmt.Errorf("their column %s is %s, and it has %s", column.Name, want[i], got[at])
		}
	}
	return nil
}

// sampledRows bounds what is read of earlier text, which tells its settings only by its rows.
const sampledRows = 1000

// fittingRows fails at a sign that text was written with other settings than it is read with.
type fittingRows struct {
	firstRow
	schema haul.Schema
	rows   int
}

func (f *fittingRows) Emit(row haul.Record) error {
	isName := func(v haul.Value, c haul.Column) bool { return sameName(v.String(), c.Name) }
	if f.rows == 0 && slices.EqualFunc(row, f.schema, isName) {
		return errors.New("they have no header, and it has one")
	}
	for i, v := range row[:min(len(row), len(f.schema))] {
		c := f.schema[i]
		mayBeAnyText := c.Kind == haul.KindString || c.Kind == haul.KindBytes || c.Kind == haul.KindNull
		if !mayBeAnyText && !v.IsNull() && slices.Contains([]string{"", `\n`, "null"}, strings.ToLower(v.String())) {
			return fmt.Errorf("they spell NULL otherwise than its %q in the column %s", v.String(), c.Name)
		}
	}
	if f.rows++; f.rows == sampledRows {
		return errPreviewed
	}
	return nil
}

func (f *fittingRows) Reject(_ haul.Record, reason error) error {
	if f.rows > 0 { // one bad row says nothing of the settings
		return nil
	}
	return fmt.Errorf("its first row does not read as theirs would: %w", reason)
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Name() string { return "" }

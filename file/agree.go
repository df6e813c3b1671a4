package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
)

// previewFiles bounds the text files that are opened to plan a run.
const previewFiles = 16

var errPreviewed = errors.New("the first row is reached")

// firstRow stops a read as soon as the file's start has passed every check.
type firstRow struct{}

func (firstRow) Emit(haul.Record) error          { return errPreviewed }
func (firstRow) Reject(haul.Record, error) error { return errPreviewed }
func (firstRow) Note(string, int64)              {}

func (r *reading) delimited() bool {
	_, ok := r.config.Format.(format.Delimited)
	return ok
}

// sample returns some files, spread from the first to the last.
func sample(files []piece) []piece {
	chosen := make([]piece, min(len(files), previewFiles))
	for i := range chosen {
		chosen[i] = files[i*(len(files)-1)/max(len(chosen)-1, 1)]
	}
	return chosen
}

// preview begins to read some text files, from the first to the last, so that those which disagree
// mostly fail the run before its target is touched. Each is checked again when it is read.
func (r *reading) preview(ctx context.Context, found *inventory) error {
	if !r.delimited() {
		return r.unite(ctx, found)
	}
	body := found.split(nil)
	for _, whole := range sample(found.files) {
		err := r.withFile(ctx, whole, func(f format.File) error { return r.readFile(ctx, f, []piece{whole}, body, firstRow{}) })
		if err != nil && !errors.Is(err, errPreviewed) {
			return err
		}
	}
	return nil
}

// checkAgreement refuses a file whose values, if taken by position, may not be where the first file's are.
func (r *reading) checkAgreement(ctx context.Context, f format.File, schema haul.Schema, body splitBody) error {
	if f.Name() == body.First {
		return nil
	}
	header, first := schema.Names(), body.Names
	if len(body.Labels) > 0 {
		var err error
		if header, err = r.labels(ctx, f); err != nil {
			return err
		}
		first = body.Labels
		if hasMoved(header, first) {
			return fmt.Errorf("its header is %.200q, and that of %s is %.200q; select the columns by name", header, body.First, first)
		}
	}
	text, ok := r.config.Format.(format.Delimited)
	indexed := slices.DeleteFunc(slices.Clone(r.columns), func(c column) bool { return c.Name != "" || c.Constant != nil })
	// A split without kinds is older, and its names may be those of the widest row.
	if !ok || len(body.Kinds) == 0 || len(indexed) == 0 && len(body.Labels) == 0 {
		return nil
	}
	named := !isNumbered(header) && !isNumbered(first)
	if named && !slices.ContainsFunc(header, func(name string) bool { return hasName(first, name) }) {
		return fmt.Errorf(`its first line %.200q shares no name with %.200q, that of %s, so one of them may be a row: give every file its header, `+
			`or to skip the lines unseen, give "skipLines" in place of "skipHeader" (in Go, SkipLines)`, header, first, body.First)
	}
	if len(schema) == len(body.Names) {
		return nil
	}

	widths := fmt.Sprintf("its rows have %d fields, and those of %s have %d", len(schema), body.First, len(body.Names))
	inPlace, expected := true, text.TakesRagged()
	for _, c := range indexed {
		switch inBoth := c.Index < min(len(schema), len(body.Names)); {
		case inBoth:
			inPlace = inPlace && named && c.Index < min(len(header), len(first)) && sameName(header[c.Index], first[c.Index])
		case !c.Optional:
			return fmt.Errorf("%s, so one of them has no column at index %d (in Go, Optional reads it as NULL)", widths, c.Index)
		case c.Index < max(len(schema), len(body.Names)):
			expected = true
		}
	}
	if inPlace || expected {
		return nil
	}
	return fmt.Errorf(`%s; if the listed columns are in the same places in both, as when a column was added at the end, give the reader "ragged": true`, widths)
}

// hasMoved reports whether a header has a name in another place than the first file's.
func hasMoved(header, first []string) bool {
	for i, name := range header {
		if (i >= len(first) || !sameName(first[i], name)) && hasName(first, name) {
			return true
		}
	}
	return false
}

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

func hasName(names []string, name string) bool {
	return name != "" && slices.ContainsFunc(names, func(other string) bool { return sameName(other, name) })
}

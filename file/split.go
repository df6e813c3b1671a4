package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/step"
)

const (
	splitVersion = 1

	minSplitBytes = 256 << 10
	// openCost is what opening a file is worth in bytes, so that many tiny files spread out too.
	openCost = 16 << 10
	// rowBytes turns a wish for rows into bytes, before any file is opened.
	rowBytes = 64
	// sampleBytes is how much of a file is read to learn the size of its rows.
	sampleBytes = 256 << 10
	// clockSkew is how far a server's clock is taken to be from this machine's.
	clockSkew = time.Minute
)

// splitBody holds all that a reader needs, so that another process does not list the files again.
type splitBody struct {
	Version int     `json:"version"`
	Pieces  []piece `json:"pieces"`
	// Names are those of the columns of the file First.
	Names  []string `json:"names"`
	Labels []string `json:"labels,omitempty"`
	First  string   `json:"first"`
	// Kinds are those of its columns too. Older splits have none.
	Kinds []haul.Kind `json:"kinds,omitempty"`
	// Partitions are the keys of the folders that give further columns.
	Partitions []string `json:"partitions,omitempty"`
}

func (i *inventory) split(pieces []piece) splitBody {
	return splitBody{Version: splitVersion, Pieces: pieces, Names: i.schema.Names(), Kinds: kindsOf(i.schema), Labels: i.labels, First: i.first, Partitions: i.partitions}
}

func (p piece) cost() int64 { return cmp.Or(p.Part.Length, p.Size+openCost) }

// Split cuts large files and gathers small ones, so that the splits are of about one size.
func (r *reading) Split(ctx context.Context, req haul.SplitRequest) ([]haul.Split, error) {
	found, err := r.inventory(ctx)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, p := range found.files {
		total += p.cost()
	}
	target := max(total/int64(req.Pieces(total/rowBytes, 1)), minSplitBytes)
	density, err := r.rowsPerByte(ctx, found.files, req)
	if err != nil {
		return nil, err
	}
	rowsIn := func(p piece) int64 { return cmp.Or(p.Part.Rows, int64(density*float64(cmp.Or(p.Part.Length, p.Size)))) }
	maxRows := cmp.Or(req.MaxRows, math.MaxInt64)

	var groups [][]piece
	var size, rows int64
	for _, whole := range found.files {
		pieces, err := r.divide(ctx, whole, found.listed, int(max((whole.cost()+target/2)/target, (rowsIn(whole)-1)/maxRows+1)))
		if err != nil {
			return nil, err
		}
		for _, p := range pieces {
			if len(groups) == 0 || size+p.cost()/2 > target || rows+rowsIn(p) > maxRows {
				groups, size, rows = append(groups, nil), 0, 0
			}
			groups[len(groups)-1] = append(groups[len(groups)-1], p)
			size, rows = size+p.cost(), rows+rowsIn(p)
		}
	}

	splits := make([]haul.Split, len(groups))
	for i, group := range groups {
		if splits[i], err = haul.NewSplit(found.split(group)); err != nil {
			return nil, err
		}
		splits[i].Rows = knownRows(group)
	}
	return splits, nil
}

// divide leaves a file whole if a rewrite could go unnoticed, and so mix the parts of two versions.
func (r *reading) divide(ctx context.Context, whole piece, listed time.Time, wanted int) (pieces []piece, err error) {
	divider, ok := r.config.Format.(format.Divider)
	if !ok || wanted < 2 || whole.Modified.IsZero() {
		return []piece{whole}, nil
	}
	if whole.Modified.Nanosecond() == 0 && listed.Sub(whole.Modified).Abs() < clockSkew {
		// A time in whole seconds shows no rewrite until its second is over.
		if err := step.Sleep(ctx, time.Until(listed.Add(time.Second))); err != nil {
			return nil, err
		}
	}
	if whole.Stamp, err = r.checkUnchanged(ctx, whole); err != nil {
		return nil, fmt.Errorf("%s: %w", whole.Path, err)
	}
	err = r.withFile(ctx, whole, func(f format.File) error {
		parts, err := divider.Divide(ctx, f, wanted)
		for _, part := range parts {
			whole.Part = part
			pieces = append(pieces, whole)
		}
		return err
	})
	return pieces, err
}

// rowsPerByte judges all files by the largest. It is zero if there is no bound on rows to keep.
func (r *reading) rowsPerByte(ctx context.Context, files []piece, req haul.SplitRequest) (density float64, err error) {
	if req.MaxRows == 0 || len(files) == 0 {
		return 0, nil
	}
	largest := slices.MaxFunc(files, func(a, b piece) int { return cmp.Compare(a.Size, b.Size) })
	err = r.withFile(ctx, largest, func(f format.File) error {
		var rows rowCounter
		if divider, ok := r.config.Format.(format.Divider); ok {
			parts, err := divider.Divide(ctx, f, 1)
			if err != nil {
				return err
			}
			for _, part := range parts {
				rows += rowCounter(part.Rows)
			}
		}
		if rows == 0 {
			f = fileStart{f}
			_ = r.config.Format.Decode(ctx, f, format.Request{Columns: []int{}}, &rows) // the sample is cut off
		}
		density = float64(rows) / float64(f.Size())
		return nil
	})
	return density, err
}

type fileStart struct{ format.File }

func (f fileStart) Size() int64 { return min(f.File.Size(), sampleBytes) }

type rowCounter int64

// Emit gives up on a sample that unpacks to more rows than it has bytes.
func (c *rowCounter) Emit(haul.Record) error {
	*c++
	if *c > 4*sampleBytes {
		return errors.New("enough")
	}
	return nil
}

func (c *rowCounter) Reject(haul.Record, error) error { return c.Emit(nil) }
func (*rowCounter) Note(string, int64)                {}

func knownRows(pieces []piece) (rows int64) {
	for _, p := range pieces {
		if p.Part.Rows == 0 {
			return 0
		}
		rows += p.Part.Rows
	}
	return rows
}

package file

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/rowhaul/haul/internal/store/lease"
)

// objectBoard is one run's board on a store that cannot rename. An entry moves by adding the new name
// before it looks for the old one. So a run that removes the old name either ends the lease or sees it move.
// An entry may have several names meanwhile, of which the newest counts.
type objectBoard struct {
	files board
	// own is the last name that this run is known to have held. A later one may have come too late.
	own string
}

// sameEntry and byAge rely on how a lease names its entries: an ID, an underscore, and a count that grows.
func sameEntry(a, b string) bool {
	id, _, _ := strings.Cut(a, "_")
	return strings.HasPrefix(b, id+"_")
}

func byAge(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

func (b *objectBoard) List(ctx context.Context) ([]string, error) {
	names, err := b.files.List(ctx)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return sameEntry(name, other) && byAge(name, other) < 0 })
	}), err
}

func (b *objectBoard) Add(ctx context.Context, name string) error {
	b.own = name
	return b.files.Add(ctx, name)
}

func (b *objectBoard) Rename(ctx context.Context, _, to string) error {
	// A name whose making was cancelled could appear after the lease's release.
	adding, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease.Patience)
	defer cancel()
	if err := ignore(b.files.Add(adding, to), fs.ErrExist); err != nil {
		return err
	}
	names, err := b.files.List(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(names, b.own) {
		return cmp.Or(b.removeUpTo(ctx, names, to), fs.ErrNotExist)
	}
	b.own = to
	return b.removeUpTo(ctx, slices.DeleteFunc(names, func(name string) bool { return name == to }), to)
}

func (b *objectBoard) Remove(ctx context.Context, name string) error {
	names, err := b.files.List(ctx)
	if err == nil {
		err = b.removeUpTo(ctx, names, name)
	}
	_ = b.files.conn.Remove(ctx, b.files.dir) // some stores go on listing a folder that has been emptied
	return err
}

// removeUpTo goes from old to new, so that the entry does not seem to move.
func (b *objectBoard) removeUpTo(ctx context.Context, names []string, last string) error {
	for _, name := range slices.SortedFunc(slices.Values(names), byAge) {
		if sameEntry(name, last) && byAge(name, last) <= 0 {
			if err := ignore(b.files.conn.Remove(ctx, b.files.dir+"/"+name), fs.ErrNotExist); err != nil {
				return err
			}
		}
	}
	return nil
}

package verify

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// rowsNamed is how many of the rows that differ are named.
const rowsNamed = 10

// Result pairs the rows of both sides. It returns nil if they no longer differ.
func (d *Diff) Result(ctx context.Context) (*run.MismatchError, error) {
	found := &run.MismatchError{Key: d.names(d.pairBy)}
	if err := join(ctx, func(groups []group) error { return d.pair(found, groups[0], groups[1]) }, d.want.ledger, d.got.ledger); err != nil {
		return nil, err
	}
	if found.Missing+found.Extra+found.Changed == 0 {
		return nil, nil
	}
	for i, column := range d.Load.Schema {
		if len(d.pairBy) == 0 && found.Missing == found.Extra && d.want.columns[i] != d.got.columns[i] {
			found.Columns = append(found.Columns, column.Name)
		}
	}
	return found, nil
}

// pair counts and names the differences among the rows with one key.
func (d *Diff) pair(found *run.MismatchError, want, got group) error {
	equal := min(want.count-int64(len(want.entries)), got.count-int64(len(got.entries)))
	wanted := slices.DeleteFunc(want.entries, func(e entry) bool {
		at := slices.IndexFunc(got.entries, func(other entry) bool { return other.row == e.row })
		if at >= 0 {
			got.entries, equal = slices.Delete(got.entries, at, at+1), equal+1
		}
		return at >= 0
	})
	others, missing, extra := got.entries, want.count-equal, got.count-equal
	if d.ByKey { // a later row of the source may have replaced an earlier one, and other rows are none of its business
		if equal > 0 || missing == 0 {
			return nil
		}
		missing, extra = 1, min(extra, 1)
	}
	changed := min(missing, extra)
	found.Missing, found.Extra, found.Changed = found.Missing+missing-changed, found.Extra+extra-changed, found.Changed+changed
	switch {
	case len(d.pairBy) == 0:
		return nil
	case len(wanted) > 0 && len(others) > 0:
		return d.name(found, run.RowChanged, wanted[0], &others[0])
	case len(wanted) > 0:
		return d.name(found, run.RowMissing, wanted[0], nil)
	case len(others) > 0:
		return d.name(found, run.RowExtra, others[0], nil)
	}
	return nil
}

// name keeps a row if it is among the first by key. Entries come in that order only as far as their ordinals go.
func (d *Diff) name(found *run.MismatchError, kind run.Difference, e entry, old *entry) error {
	if len(found.Rows) == rowsNamed && ordinal(found.Rows[rowsNamed-1].Key[0]) < e.ordinal {
		return nil
	}
	n, err := d.want.read(e, len(d.pairBy)) // the sides share a store
	if err != nil {
		return err
	}
	at, _ := slices.BinarySearchFunc(found.Rows, n.key, func(row run.RowDifference, key record.Record) int {
		return slices.CompareFunc(row.Key, key, compareValues)
	})
	if at == rowsNamed {
		return nil
	}
	row := run.RowDifference{Key: n.key, Kind: kind}
	if old != nil {
		other, err := d.got.read(*old, len(d.pairBy))
		if err != nil {
			return err
		}
		row.Columns = d.changedColumns(n.more, other.more)
	}
	found.Rows = slices.Insert(found.Rows[:min(len(found.Rows), rowsNamed-1)], at, row)
	return nil
}

func compareValues(a, b record.Value) int {
	if order := cmp.Compare(ordinal(a), ordinal(b)); order != 0 {
		return order
	}
	switch a.Kind() {
	case record.KindString, record.KindBytes:
		return bytes.Compare(a.Raw(), b.Raw())
	case record.KindDouble, record.KindDecimal:
		x, _ := a.Double() // one that is no double has its place by its text
		y, _ := b.Double()
		return cmp.Or(cmp.Compare(x, y), bytes.Compare(a.Raw(), b.Raw()))
	}
	return cmp.Compare(a.String(), b.String())
}

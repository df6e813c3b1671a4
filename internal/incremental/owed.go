package incremental

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/record"
)

// maxOwed bounds the bad rows that a split or a watermark lists one by one.
const maxOwed = 10_000

// owedRow is a bad row of an incremental load. Later runs read it again, until it arrives or is gone.
type owedRow struct {
	At *position `json:"at,omitempty"`
	// Hash is over the row's key, or else all its columns. Sure means that it will match as long as the row exists.
	Hash []byte `json:"hash,omitempty"`
	Sure bool   `json:"sure,omitempty"`
	// Row names it for people.
	Row string `json:"row"`
	// More counts the rows that there was no room for, which are at or above At and are not read again.
	More int64 `json:"more,omitempty"`
}

// backlog is what a split tells the next run about bad rows: which are owed now, and which have arrived.
type backlog struct {
	Owed []owedRow `json:"owed,omitempty"`
	// Paid holds the hashes of the owed rows that were read again.
	Paid []byte `json:"paid,omitempty"`
	// Crowded means that the rows below the increment's Firm were too many to remember.
	Crowded bool `json:"crowded,omitempty"`
}

func decodeBacklog(data json.RawMessage) (a backlog) {
	_ = json.Unmarshal(data, &a) // it was JSON inside the state or the marker, and none means nothing
	return a
}

func addOwed(rows []owedRow, d owedRow) []owedRow {
	if len(rows) < maxOwed {
		return append(rows, d)
	}
	if len(rows) == maxOwed {
		rows = append(rows, owedRow{At: d.At, Row: "more rows than can be listed"})
	}
	rest := &rows[maxOwed]
	rest.At, rest.More = lower(rest.At, d.At), rest.More+max(d.More, 1)
	return rows
}

// OwedRows counts the bad rows that have not arrived yet.
func (m *Watermark) OwedRows() (rows int64) {
	for _, d := range m.Owed {
		rows += max(d.More, 1)
	}
	return rows
}

// owedKey names the columns by which a mended row is found again: the primary key, or else a unique one.
func owedKey(source record.Schema) []string {
	var keys uint32
	for _, c := range source {
		keys |= c.Unique
	}
	if key := source.Key(); key != nil || keys == 0 {
		return key
	}
	first := keys & -keys
	return slices.DeleteFunc(slices.Clone(source), func(c record.Column) bool { return c.Unique&first == 0 }).Names()
}

// owedColumns returns the key, or all columns if there is none or the row has a NULL in it, as other rows may have too.
func (w *Window) owedColumns(row record.Record, key []int) (columns []int, keyed bool) {
	if len(key) == 0 || slices.ContainsFunc(key, func(i int) bool { return row[i].IsNull() }) {
		return w.stable, false
	}
	return key, true
}

// Owe notes a bad row, whose values are those of schema. It reports whether the row was owed already.
// If the row is transformed, its values may no longer be the source's. blamed is the position of the bad value, or -1.
func (w *Window) Owe(rec record.Record, schema record.Schema, transformed bool, blamed int) (already bool) {
	row, whole := make(record.Record, len(w.source)), len(rec) == len(schema)
	for i, column := range w.source {
		at := i
		if transformed {
			at = schema.Index(column.Name)
		}
		if whole && at >= 0 {
			row[i], _ = w.pipe.Plain(w.source, i, rec[at]) // one that has no such form counts as it is
			if v, err := row[i].Convert(column.Kind, w.zone); err == nil {
				row[i] = v
			}
		}
	}
	at, err := positionOf(row[w.cursor], w.Kind, w.zone)
	d := owedRow{At: at, Row: NameRow(rec, schema, w.Column)}
	columns, keyed := w.owedColumns(row, w.identifying(owedKey(w.source), nil))
	if !whole {
		row, columns = rec, make([]int, len(rec))
		for i := range columns {
			columns[i] = i
		}
	}
	hash, _ := hashRow(nil, w.split.Table, row, columns)
	d.Hash = hash[:]
	d.Sure = whole && !transformed && err == nil && at != nil && keyed && !slices.Contains(columns, blamed) // a mended key is another
	already = w.last.owed.counts[hash] > 0
	if !already && at != nil && (at.under(w.From) || w.To.under(at)) {
		return false // it is no part of this increment
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog.Owed = addOwed(w.backlog.Owed, d)
	return already
}

// NameRow names a row by its key and the other columns, or by its first column if it has no key.
// It returns nothing for a record that is not whole.
func NameRow(row record.Record, schema record.Schema, others ...string) string {
	if len(row) != len(schema) || len(schema) == 0 {
		return ""
	}
	names := schema.Key()
	if names == nil {
		names = []string{schema[0].Name}
	}
	var parts []string
	for i, name := range slices.Concat(names, others) {
		if at := schema.Index(name); at >= 0 && (i < len(names) || !slices.Contains(names, name)) {
			parts = append(parts, fmt.Sprintf("%s is %.64q", name, row[at].String()))
		}
	}
	return strings.Join(parts, " and ")
}

// stillOwed returns the rows that are owed after a run: its own bad rows, and those earlier ones that it may have failed to recognise.
func stillOwed(last *Watermark, splits []backlog, sameKey bool) (owed []owedRow) {
	cleared := map[rowHash]int{}
	for _, a := range splits {
		again := map[rowHash]int{}
		for _, d := range a.Owed {
			owed = addOwed(owed, d)
			if len(d.Hash) == len(rowHash{}) {
				again[rowHash(d.Hash)]++
			}
		}
		for hash, rows := range countHashes(a.Paid) {
			again[hash] = max(again[hash], rows)
		}
		for hash, rows := range again {
			cleared[hash] += rows
		}
	}
	for _, d := range last.Owed {
		switch {
		case len(d.Hash) == len(rowHash{}) && cleared[rowHash(d.Hash)] > 0:
			cleared[rowHash(d.Hash)]--
		case !d.Sure || !sameKey:
			d.Sure = false
			owed = addOwed(owed, d)
		}
	}
	return owed
}

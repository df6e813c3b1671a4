package incremental

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/record"
)

const (
	// maxWindowRows bounds the rows that a run remembers, so that a split's fit its marker.
	maxWindowRows = 250_000
	// spareWindowRows is how many it may have before it gives up on those below the increment's Firm.
	spareWindowRows = 50_000
)

// rowHash identifies a row well enough to leave it out.
type rowHash [16]byte

// Window filters one attempt's rows for an incremental load, and remembers those that the next
// load will read again.
type Window struct {
	*Increment
	pipe   *pipe.Pipe
	source record.Schema
	cursor int
	split  connector.Split
	zone   *time.Location
	fail   func(error)

	last           *Watermark
	now, before    hashing // this run's way, and the last one's
	owedBy, stable []int   // an owed row's key, and the columns that stand for it if it has none
	allKnown       bool    // the last run copied every row that there can be up to its highest cursor

	matched, paid map[rowHash]int
	known         []byte // the hashes of the rows that were left out
	remember      []byte
	buffer        []byte
	plain         record.Record

	mu      sync.Mutex // the sink adds to the arrears too
	backlog backlog
}

// hashing says which columns a row is known by.
type hashing struct {
	whole, brief []int
	exact        *position
}

func (h hashing) columns(at *position) []int {
	if at != nil && at.under(h.exact) {
		return h.brief
	}
	return h.whole
}

// OpenWindow returns the filter for one attempt at a split, or nil if the stream is not incremental.
func (pl *Planner) OpenWindow(source record.Schema, split connector.Split, fail func(error)) *Window {
	if pl.Increment == nil {
		return nil
	}
	return pl.newWindow(pl.Increment, source, split, fail)
}

func (pl *Planner) newWindow(i *Increment, source record.Schema, split connector.Split, fail func(error)) *Window {
	w := &Window{
		Increment: i, pipe: pl.Pipe, source: source, cursor: source.Index(i.Column), split: split, zone: pl.Env.Zone, fail: fail,
		last: pl.base(), allKnown: pl.base().knowsEveryKey(source), matched: map[rowHash]int{}, paid: map[rowHash]int{},
	}
	w.now = w.hashing(i.hashed(source), source.Key(), i.Exact)
	w.before = w.hashing(w.last.Hashed, w.last.Key, w.last.Exact)
	w.owedBy, w.stable = w.identifying(w.last.OwedBy, nil), w.identifying(nil, stableNames(source))
	return w
}

// hashed returns the columns by which a row at the watermark is told from a new or changed one.
func (i *Increment) hashed(source record.Schema) []string {
	switch {
	case i.Outlook == nil: // version 1 has hashed some of the rows
		return source.Names()
	case slices.Contains(source.Key(), i.Column): // a row keeps such a cursor for life, so only new ones are meant
		return source.Key()
	}
	return stableNames(source)
}

func (w *Window) hashing(all, key []string, exact *position) hashing {
	h := hashing{whole: w.identifying(nil, all), exact: exact}
	// With no key, an integer tells rows apart well enough, and a time does not.
	h.brief = h.whole
	if key != nil || w.Kind == record.KindLong {
		h.brief = append(w.identifying(key, nil), w.cursor)
	}
	return h
}

// identifying returns the places of the key's columns, or else of all.
func (w *Window) identifying(key, all []string) (columns []int) {
	if key == nil {
		key = all
	}
	// A query may give several columns one name, so each is taken once, in order.
	free := slices.Clone(w.source)
	if !slices.Equal(key, free.Names()) {
		for i := range free {
			if free[i].Volatile {
				free[i].Name = ""
			}
		}
	}
	for _, name := range key {
		if at := free.Index(name); at >= 0 {
			columns, free[at].Name = append(columns, at), ""
		} else if at := w.source.Index(name); at >= 0 {
			columns = append(columns, at)
		}
	}
	return columns
}

// Pass is the first step of the stream's transforms.
func (w *Window) Pass(row record.Record) (record.Record, error) {
	cursor, err := w.pipe.Plain(w.source, w.cursor, row[w.cursor])
	if err != nil {
		return nil, connector.BadRow(w.Column, err)
	}
	at, err := positionOf(cursor, w.Kind, w.zone)
	if err != nil {
		return nil, connector.BadRow(w.Column, err)
	}
	if at != nil && w.To.under(at) {
		return nil, nil
	}
	if w.Remember && (at == nil || !at.under(w.Next)) && !w.memorize(row, at) {
		return nil, nil
	}
	then, from := at, w.From
	if w.last.Kind == record.KindDateTime && w.Kind == record.KindInstant { // that watermark was made by the wall clock
		then, _ = positionOf(cursor, record.KindDateTime, w.zone) // it is a datetime already
		from = w.last.From
	}
	old := then == nil || !w.last.High.under(then)
	if len(w.last.Owed) > 0 && w.clearOwed(row, at, true) {
		return row, nil
	}
	if then != nil && then.under(from) || old && len(w.last.Seen) > 0 && w.copiedBefore(row, then) {
		return nil, nil
	}
	if len(w.last.Owed) > 0 {
		w.clearOwed(row, at, false) // a later version of an owed row takes its place
	}
	return row, nil
}

// memorize reports false if the attempt has failed.
func (w *Window) memorize(row record.Record, at *position) bool {
	rows := (len(w.remember) + int(w.remembered.Load())) / len(rowHash{})
	switch {
	case at != nil && at.under(w.Firm) && rows >= spareWindowRows:
		w.mu.Lock()
		defer w.mu.Unlock()
		w.backlog.Crowded = true
	case rows >= maxWindowRows:
		w.fail(w.tooManyRows())
		return false
	default:
		hash := w.hash(row, w.now.columns(at))
		w.remember = append(w.remember, hash[:]...)
	}
	return true
}

func (i *Increment) tooManyRows() error {
	remedy := "go on with a shorter overlap"
	switch o := i.Outlook; {
	case o != nil && o.Clock != nil && o.Clock.under(i.To):
		remedy = fmt.Sprintf("the source's clock shows %v, so if the cursor is set in a zone that is ahead of it, go on with incremental.aheadSeconds", o.Clock.value(i.Kind))
	case o != nil && o.Open > time.Minute:
		remedy = fmt.Sprintf("a transaction had been open for %v, so abandon the run and begin again when that has ended", o.Open.Round(time.Second))
	}
	return fmt.Errorf("incremental load: more than %d rows have a %s that is NULL, the highest or within the overlap, and the next run could "+
		"not tell them from new ones: %s, or abandon the run and write in a mode that replaces rows by key", maxWindowRows, i.Column, remedy)
}

// clearOwed reports whether the row is an owed one, and if so notes that it has arrived. If unchanged, it must also have the owed row's cursor.
func (w *Window) clearOwed(row record.Record, at *position, unchanged bool) bool {
	if unchanged && at != nil && !w.last.owedAt[*at] && !w.last.owedAnywhere {
		return false
	}
	columns, _ := w.owedColumns(row, w.owedBy)
	hash := w.hash(row, columns)
	if !w.last.owed.take(share{w.split.Index, hash}, w.paid[hash]+1) {
		return false
	}
	w.paid[hash]++
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog.Paid = append(w.backlog.Paid, hash[:]...)
	return true
}

func (w *Window) copiedBefore(row record.Record, at *position) bool {
	if w.allKnown && at != nil {
		return true
	}
	hash := w.seenHash(row, w.before.columns(at))
	if at != nil && at.under(w.before.exact) && w.last.Key == nil && w.Kind == record.KindLong {
		return w.last.seen.counts[hash] > 0 // the hash is only the cursor's, and cannot say which of several rows is new
	}
	if !w.last.seen.take(share{w.split.Index, hash}, w.matched[hash]+1) {
		return false
	}
	w.matched[hash]++
	w.known = append(w.known, hash[:]...)
	return true
}

// hash goes by plain values, so that it does not depend on which columns the writer takes verbatim.
func (w *Window) hash(row record.Record, columns []int) (hash rowHash) {
	w.plain = append(w.plain[:0], row...)
	for _, i := range columns {
		w.plain[i], _ = w.pipe.Plain(w.source, i, row[i]) // one that has no such form counts as it is
	}
	hash, w.buffer = hashRow(w.buffer, w.split.Table, w.plain, columns)
	return hash
}

// hashRow is stored, so it must never change. It returns the buffer for the next call.
func hashRow(buffer []byte, table int, row record.Record, columns []int) (rowHash, []byte) {
	b := binary.AppendUvarint(buffer[:0], uint64(table))
	for _, column := range columns {
		start, v := len(b), row[column]
		b = v.Append(b)
		if v.Kind() == record.KindDecimal && bytes.IndexByte(b[start:], '.') >= 0 {
			b = bytes.TrimSuffix(bytes.TrimRight(b, "0"), []byte("."))
		}
		b = binary.LittleEndian.AppendUint64(b, uint64(len(b)-start)<<1|uint64(min(v.Kind(), 1)))
	}
	sum := sha256.Sum256(b)
	return rowHash(sum[:]), b
}

// spelling is equal for the types whose equal values [hashRow] takes for equal. It is empty if no table declares the type.
func spelling(c record.Column) string {
	switch {
	case c.Native.Column == "" || c.Kind == record.KindNull:
		return ""
	case c.Kind == record.KindLong || c.Kind == record.KindDecimal:
		return "number"
	case c.Kind == record.KindDouble && c.Bits == 32:
		return "float"
	}
	return c.Kind.String()
}

// Encode returns the hashes for the split's commit.
func (w *Window) Encode() []byte {
	if w == nil || len(w.remember)+len(w.known) == 0 {
		return nil
	}
	return slices.Concat(binary.AppendUvarint(nil, uint64(len(w.remember))), w.remember, w.known)
}

// EncodeBacklog returns the bad rows and the mended ones for the split's commit.
func (w *Window) EncodeBacklog() json.RawMessage {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.backlog; len(a.Owed)+len(a.Paid) == 0 && !a.Crowded {
		return nil
	}
	data, _ := json.Marshal(w.backlog) // it has nothing that JSON cannot hold
	return data
}

func decodeWindow(data []byte) (remembered, known []byte) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil
	}
	return data[n:][:length], data[n:][length:]
}

// Refilter returns a transform that filters a split which is read again, as its attempt did.
func (pl *Planner) Refilter(split connector.Split) connector.Transform {
	return windowTransform{pl, split}
}

type windowTransform struct {
	stream *Planner
	split  connector.Split
}

func (t windowTransform) Bind(in record.Schema, _ connector.Env) (record.Schema, func(record.Record) (record.Record, error), error) {
	i := t.stream.Increment
	forgetful := &Increment{Column: i.Column, Kind: i.Kind, From: i.From, To: i.To}
	return in, t.stream.newWindow(forgetful, in, t.split, nil).Pass, nil
}

// Reads names no column, since the window finds the plain values itself.
func (windowTransform) Reads(record.Schema, connector.Env) ([]int, bool) { return nil, true }

// stableNames leaves out the volatile columns.
func stableNames(s record.Schema) []string {
	return slices.DeleteFunc(slices.Clone(s), func(c record.Column) bool { return c.Volatile }).Names()
}

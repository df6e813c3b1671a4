package incremental

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// Validate checks an incremental load's settings.
func Validate(i connector.Incremental, state connector.StateStore) error {
	switch {
	case i == connector.Incremental{}:
	case i.Column == "":
		return errors.New("an incremental load needs a cursor column")
	case i.Overlap < 0 || i.OverlapIDs < 0:
		return errors.New("an incremental load's overlap is negative")
	case state == nil:
		return errors.New("an incremental load needs a state in which to keep its watermark")
	}
	return nil
}

// Planner decides what each run of one incremental stream reads.
type Planner struct {
	*pipe.Pipe
	// Watermark is where the last run ended, and increment is what this one reads. Either may be nil.
	Watermark *Watermark
	Increment *Increment
	// resumed says that an earlier process planned the increment.
	resumed bool
	// cursorByZone and rowsByZone say that the job's zone may decide how the cursor, or any column, is read.
	cursorByZone, rowsByZone bool
}

// Increment is the part of a source that one run reads.
type Increment struct {
	Source  string            `json:"source"`
	Origins []connector.Place `json:"origins,omitempty"`
	Column  string            `json:"column"`
	Kind    record.Kind       `json:"kind"`
	From    *position         `json:"from"`
	To      *position         `json:"to"`
	// Outlook is nil in a state of version 1.
	Outlook *outlook `json:"outlook,omitempty"`
	// Next is where the next run starts, or Firm if too many rows lie between the two. If Remember,
	// the rows from there on are hashed for it. Exact is as in the watermark.
	Next     *position `json:"next"`
	Firm     *position `json:"firm,omitempty"`
	Exact    *position `json:"exact,omitempty"`
	Remember bool      `json:"remember"`
	// Shortened means that Next was raised after splits had committed, whose hashes then do not count.
	Shortened bool `json:"shortened,omitempty"`

	Delivery *delivery `json:"delivery,omitempty"`
	// Again means that the run starts where the last one did, whose rows it deletes.
	Again bool `json:"again,omitempty"`
	// Unseen says that the destinations change only when the run publishes.
	Unseen bool `json:"unseen,omitempty"`

	remembered atomic.Int64 // bytes of hashes, in committed splits
}

// base returns the watermark from which the stream's increment is read. It is empty for the start.
func (pl *Planner) base() *Watermark {
	m := pl.Watermark
	if pl.Increment != nil && pl.Increment.Again {
		m = m.Delivery.Before
	}
	return cmp.Or(m, new(Watermark)).ready()
}

// NoteCommit counts the rows that a committed split remembers. If it is an earlier attempt's, they may no longer count.
func (pl *Planner) NoteCommit(result run.Result, earlier bool) {
	if i := pl.Increment; i != nil && (!earlier || !i.Shortened) {
		remembered, _ := decodeWindow(result.Window)
		i.remembered.Add(int64(len(remembered)))
	}
}

// Restore gives a split that another process committed its share of the rows that the watermark knows.
func (pl *Planner) Restore(result run.Result) {
	m := pl.base()
	_, known := decodeWindow(result.Window)
	m.seen.restore(result.Split, known)
	m.owed.restore(result.Split, decodeBacklog(result.Backlog).Paid)
}

func (pl *Planner) findCursor(source record.Schema) (record.Column, error) {
	config := pl.Incremental
	at := source.Index(config.Column)
	if at < 0 {
		return record.Column{}, fmt.Errorf("the cursor %s is not among the columns that are read: %s", config.Column, strings.Join(source.Names(), ", "))
	}
	column := source[at]
	switch {
	case column.Kind == record.KindDecimal && column.Scale == 0:
		column.Kind = record.KindLong
	case column.Zoned:
		column.Kind = record.KindInstant
	}
	switch {
	case column.Kind != record.KindLong && !column.Kind.HasDay():
		return column, fmt.Errorf("the cursor %s is a %v, and must be an integer, a date or a time stamp", column.Name, column.Kind)
	case column.Kind == record.KindLong && (config.Overlap > 0 || config.Ahead != 0), column.Kind != record.KindLong && config.OverlapIDs > 0:
		return column, fmt.Errorf("the cursor %s is a %v: an integer's overlap is a count, and a date's is a duration", column.Name, column.Kind)
	}
	return column, nil
}

func (pl *Planner) origins() (places []connector.Place) {
	for _, source := range pl.Sources {
		places = append(places, source.Place)
	}
	return places
}

func (m *Watermark) isSet() bool {
	return m != nil && (m.From != nil || m.High != nil || len(m.Seen) > 0)
}

func (m *Watermark) otherCursor() error {
	return fmt.Errorf("the state's watermark is for the %v %s: a new cursor needs a new state", m.Kind, m.Column)
}

func (pl *Planner) checkWatermark(source record.Schema, cursor record.Column) error {
	last := pl.Watermark
	switch {
	case !last.isSet():
		return nil
	case last.Moved || last.Source == "":
	case !pl.reads(last), last.Origins != nil && pl.Sources != nil && !pipe.SamePlaces(last.Origins, pl.origins()):
		return errors.New("the state's watermark is for another server, table, list of columns or condition: " +
			"a new source needs a new state, and one that has only moved needs haul state --moved")
	}
	if last.Column != cursor.Name || last.Kind.HasDay() != cursor.Kind.HasDay() { // the values may yet decide between the date kinds
		return last.otherCursor()
	}
	for _, name := range last.Hashed {
		var change string
		if at := source.Index(name); at < 0 {
			change = "is no longer read"
		} else if was, is := last.Spelt[name], spelling(source[at]); was != "" && is != "" && was != is {
			change = fmt.Sprintf("was a %s and is now a %s", was, is)
		}
		if change != "" && len(last.Seen) > 0 {
			return fmt.Errorf("the column %s %s, so the rows that the last run copied cannot be told from new ones: %s", name, change, last.redoAdvice(pl.Env.Zone))
		}
	}
	return nil
}

// Plan finds the highest cursor, and returns the range that the run is to read.
func (pl *Planner) Plan(ctx context.Context, source record.Schema) (*connector.Range, error) {
	cursor, err := pl.findCursor(source)
	if err == nil {
		err = pl.checkWatermark(source, cursor)
	}
	if err != nil {
		return nil, err
	}
	to, err := pl.highest(ctx, &cursor, source.Index(cursor.Name))
	if err != nil {
		return nil, fmt.Errorf("find the highest %s: %w", cursor.Name, err)
	}
	if last := pl.Watermark; last.isSet() && last.Kind != cursor.Kind && (!cursor.Zoned || last.Kind != record.KindDateTime) {
		return nil, last.otherCursor()
	}
	i := &Increment{Source: pl.sourceHash(), Origins: pl.origins(), Column: cursor.Name, Kind: cursor.Kind, To: to}
	o, err := pl.lookAhead(ctx, cursor)
	if err != nil {
		return nil, err
	}
	i.Outlook, pl.Increment = &o, i
	pl.cursorByZone, pl.rowsByZone = readByZone(source[source.Index(cursor.Name)]), slices.ContainsFunc(source, readByZone)
	if from := pl.base().From; i.Kind == record.KindLong && i.To != nil && i.To.under(from) {
		return nil, fmt.Errorf("the highest %s is %d, below the state's watermark of %d, so new rows would be skipped: if the numbers have begun anew, "+
			"so must the state; if the highest rows were deleted, run haul state --deleted --rewind %d", i.Column, i.To[0], from[0], i.To[0]+1)
	}
	return pl.setBounds()
}

// setBounds sets the bounds that follow from the base, and returns what is to be read.
func (pl *Planner) setBounds() (*connector.Range, error) {
	i, last := pl.Increment, pl.base()
	// A watermark of wall clocks is read from the earliest moment that they can mean.
	translate := func(p *position) *position { return p }
	if last.Kind != i.Kind {
		translate = func(p *position) *position { return p.minus(i.Kind, 0, widestZones) }
	}
	i.From, i.To = translate(last.From), higher(i.To, translate(last.High))
	i.Outlook.Floor = nil
	if i.Outlook.Writing > 0 {
		i.Outlook.Floor = translate(i.Outlook.floor(last))
	}
	next, firm, exact := i.bounds(pl.Incremental)
	if now := i.Outlook.Clock.minus(i.Kind, 0, -pl.Incremental.Ahead); now != nil && now.under(i.From) && last.At.IsZero() {
		if len(last.Hashed) > 0 {
			return nil, fmt.Errorf("the state's watermark is at %v, ahead of the source's clock, so new rows would be skipped: set incremental.aheadSeconds "+
				"if the cursor is set in another zone, and otherwise rewind the watermark with haul state", i.From.value(i.Kind))
		}
		i.From = next
	}
	i.Next, i.Firm, i.Exact = higher(next, i.From), higher(firm, i.From), exact
	return pl.Range(), nil
}

// Range returns what the run reads, or nil if that is no increment.
func (pl *Planner) Range() *connector.Range {
	i := pl.Increment
	if i == nil {
		return nil
	}
	from := i.From
	for _, d := range pl.base().Owed {
		if d.At != nil && d.More == 0 {
			from = lower(from, d.At)
		}
	}
	return &connector.Range{Column: i.Column, From: from.value(i.Kind), To: i.To.value(i.Kind)}
}

// PlanForTarget picks the overlap strategy once the writer is known, and checks the target against the watermark.
// It returns a new range if the run must start lower.
func (pl *Planner) PlanForTarget(ctx context.Context, load connector.Load) (changed *connector.Range, err error) {
	i, keyed := pl.Increment, pl.Writes.Traits().Keyed
	if load.Tables > 1 && i.Kind == record.KindLong {
		return nil, fmt.Errorf("the source's %d tables may each number %s on their own, and one watermark would skip rows: make each a stream", load.Tables, i.Column)
	}
	// A row that is read again merges with itself only if it comes to rest in the same place.
	i.Remember = !keyed || slices.ContainsFunc(pl.Targets, pipe.Relayed) || slices.ContainsFunc(pl.Destinations(), pipe.Dated)
	if i.Delivery, i.Again, err = pl.planDelivery(ctx, load); err != nil {
		return nil, err
	}
	i.Unseen = pl.Every(pipe.Unseen)
	if last := pl.base(); !keyed && last.High != nil && len(last.Hashed) == 0 {
		return nil, errors.New("the last run's writer replaced rows by key and this one does not, so the rows at the watermark would be doubled: " + last.redoAdvice(pl.Env.Zone))
	}
	if !i.Again {
		return nil, nil
	}
	pl.Env.Logger.Info("the rows of the last run's day are gone or about to be deleted, so they are copied again")
	return pl.setBounds()
}

// Resume goes on with a stored increment, under an overlap that may have been shortened.
func (pl *Planner) Resume(i *Increment) {
	pl.Increment, pl.resumed = i, true
	if i == nil {
		return
	}
	next := i.To.minus(i.Kind, pl.Incremental.OverlapIDs, pl.Incremental.Overlap)
	firm := next
	if i.Outlook != nil {
		next, firm, _ = i.bounds(pl.Incremental)
	}
	if i.Next.under(next) {
		i.Next, i.Shortened = next, true
	}
	i.Firm = higher(i.Firm, higher(firm, i.Next))
}

// highest makes the column one of moments if the reader finds that its datetimes are zoned.
func (pl *Planner) highest(ctx context.Context, column *record.Column, at int) (*position, error) {
	scan := &maxScan{at: at, kind: column.Kind, zone: pl.Env.Zone}
	if finder := pl.Reads.MaxFinder; finder != nil {
		v, err := step.Call(ctx, pl.Limit, func(ctx context.Context) (record.Value, error) { return finder.Max(ctx, column.Name) })
		_, zoned := v.Offset()
		if column.Kind == record.KindDateTime && (zoned && v.Kind() == record.KindDateTime || v.IsNull() && pl.base().Kind == record.KindInstant) {
			column.Kind, column.Zoned, scan.kind = record.KindInstant, true, record.KindInstant
		}
		if err == nil {
			err = scan.see(v)
		}
		return scan.high, err
	}
	pl.Env.Logger.Warn("the reader cannot look up the cursor's highest value, so the whole source is read for it", "cursor", column.Name)
	err := pl.Reader.Read(ctx, connector.Split{}, scan)
	return scan.high, err
}

// maxScan is an Emitter that keeps one column's highest value.
type maxScan struct {
	at   int
	kind record.Kind
	zone *time.Location
	high *position
}

func (s *maxScan) see(v record.Value) error {
	at, err := positionOf(v, s.kind, s.zone)
	s.high = higher(s.high, at)
	return err
}

func (s *maxScan) Emit(row record.Record) error {
	if s.at < len(row) {
		_ = s.see(row[s.at]) // the copy rejects that row
	}
	return nil
}

func (*maxScan) Reject(record.Record, error) error { return nil }
func (*maxScan) Note(string, int64)                {}

func (pl *Planner) sourceHash() string {
	traits := pl.Reads.Traits()
	return pipe.ShortHash(cmp.Or(traits.Rows, traits.Identity))
}

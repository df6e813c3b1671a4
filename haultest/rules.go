package haultest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// The checks in this file hold a store to the rules of package connector/table.

// ruleRows is enough for three splits.
const ruleRows = 6

func (s writerSuite) few() writerSuite {
	s.data.Records = s.data.Records[:min(len(s.data.Records), ruleRows)]
	return s
}

// statements crashes at every step, and edits both lists before each try: one statement is new, and the others move.
func (s writerSuite) statements(t *testing.T) error {
	const before, after, kept = 100, 200, 99 // entries of the log
	store := new(dyingStore)
	job, target, data := s.few().job(t, func(job *haul.Job) { job.State = store })
	if target.WithStatements == nil {
		t.Skip("the target has no WithStatements")
	}
	err := crashUntilDone(t.Context(), store, func(try int) haul.Job {
		list := func(first int) []string {
			return append(make([]string, try), target.Log(first+try), target.Log(first+kept), target.Log(first+kept))
		}
		job.Writer = target.WithStatements(list(before), list(after))
		return job
	}, len(data.Records))
	if err != nil {
		return err
	}
	logged, err := target.ReadLog(t.Context())
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	runs, edits := map[int64]int{}, map[int64]int{}
	for _, record := range logged {
		entry, _ := record[0].Long()
		runs[entry]++
		if entry%100 != kept {
			edits[entry/100*100]++
		}
	}
	for _, first := range []int64{before, after} {
		if runs[first+kept] != 2 {
			return fmt.Errorf("a statement that is listed twice ran %d times", runs[first+kept])
		}
		if edits[first] < 2 {
			return errors.New("a statement that was added between two tries did not run")
		}
	}
	return holds(t, target, data)
}

// source says whether the job has left its columns unlisted.
type source struct {
	haul.Reader
	unlisted bool
}

func (s source) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{AllColumns: s.unlisted} }

// columns writes from a source that has the target's columns in reverse order.
func (s writerSuite) columns(t *testing.T) error {
	data := s.few().data
	target := s.newTarget(t, data.Schema)
	if target.WithColumns == nil || len(data.Schema) < 2 {
		t.Skip("the target has no WithColumns, or only one column")
	}
	names := reversed(data.Schema.Names())
	write := func(records []haul.Record, list []string, rename func(i int) string) error {
		schema := reversed(data.Schema)
		for i := range schema {
			schema[i].Name = rename(i)
		}
		var rows []haul.Record
		for _, record := range records {
			rows = append(rows, reversed(record))
		}
		_, err := haul.Run(t.Context(), haul.Job{Reader: source{reader.Memory(schema, rows...), list != nil}, Writer: target.WithColumns(list)})
		return err
	}
	upper := func(i int) string { return strings.ToUpper(names[i]) }
	other := func(i int) string { return fmt.Sprint("other", i) }
	for want, list := range map[string][]string{
		"there is no column absent": append([]string{"absent"}, names[1:]...),
		"is listed twice":           append([]string{upper(1)}, names[1:]...),
		"are to be written":         names[1:],
	} {
		if err := write(data.Records, list, other); err == nil || !strings.Contains(err.Error(), want) {
			return errors.Join(fmt.Errorf("the columns %q were not refused with %q", list, want), err)
		}
	}
	err := write(data.Records, []string{"*"}, func(i int) string { return append([]string{"other"}, names[1:]...)[i] })
	if err == nil || !strings.Contains(err.Error(), "not all names match") {
		return errors.Join(errors.New("* was not refused, though columns would land under the names of others"), err)
	}
	listed := slices.Clone(names)
	listed[0] = upper(0)
	third := len(data.Records) / 3
	err = errors.Join(write(data.Records[:third], nil, upper), write(data.Records[third:2*third], []string{"*"}, upper), write(data.Records[2*third:], listed, other))
	if err != nil {
		return err
	}
	return holds(t, target, data)
}

func reversed[S ~[]E, E any](list S) S {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}

// failingReader fails at one split, and notes the others.
type failingReader struct {
	haul.Reader
	failAt int
	read   *[]int
}

func (r failingReader) ReaderAbilities() connector.ReaderAbilities {
	return connector.ReaderAbilitiesOf(r.Reader)
}

func (r failingReader) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	if split.Index == r.failAt {
		return errCrash
	}
	*r.read = append(*r.read, split.Index)
	return r.Reader.Read(ctx, split, out)
}

// staging requires that a resumed run keeps a staged split while it is intact, and copies it again once it is lost.
func (s writerSuite) staging(t *testing.T) error {
	job, target, data := s.few().job(t, func(job *haul.Job) { job.State, job.Workers = new(state.Memory), 1 })
	if target.LoseStaging == nil || len(data.Records) < ruleRows {
		t.Skip("the target has no LoseStaging, or there are too few rows")
	}
	var read []int
	whole := job.Reader
	for _, failAt := range []int{1, 2} {
		job.Reader = failingReader{whole, failAt, &read}
		if _, err := haul.Run(t.Context(), job); !errors.Is(err, errCrash) {
			return errors.Join(errors.New("the reader's error was not returned"), err)
		}
	}
	if !slices.Equal(read, []int{0, 1}) {
		return fmt.Errorf("a staged split was not found again: the splits %v were read", read)
	}
	if err := target.LoseStaging(t.Context()); err != nil {
		return fmt.Errorf("lose the staged rows: %w", err)
	}
	job.Reader = whole
	if _, err := haul.Run(t.Context(), job); err != nil {
		return fmt.Errorf("after the staged rows were lost: %w", err)
	}
	return holds(t, target, data)
}

// inexact writes one digit too many to each column that has a limit.
func (s writerSuite) inexact(t *testing.T) error {
	target := s.newTarget(t, s.data.Schema)
	if len(target.Limited) == 0 || len(s.data.Records) == 0 {
		t.Skip("the target has no Limited columns")
	}
	want := slices.Clone(s.data.Records[0])
	wide, tooFine := slices.Clone(s.data.Schema), slices.Clone(want)
	var limited []int
	for _, name := range target.Limited {
		at := wide.Index(name)
		if at < 0 {
			return fmt.Errorf("the data has no column %s", name)
		}
		want[at], tooFine[at] = withExtraDigit(wide[at])
		wide[at].Precision, wide[at].Scale = 0, 9
		limited = append(limited, at)
	}
	for _, at := range limited {
		row := slices.Clone(want)
		row[at] = tooFine[at]
		var bad haul.Rejection
		note := func(r haul.Rejection) error {
			bad = r
			return nil
		}
		_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(wide, row), Writer: target.Writer, OnReject: note})
		if !errors.Is(err, haul.ErrErrorLimit) || !strings.EqualFold(bad.Column, wide[at].Name) || !errors.Is(err, haul.ErrInexact) {
			return errors.Join(fmt.Errorf("%v was not a bad row with ErrInexact and the column %s", row[at], wide[at].Name), err)
		}
	}
	if _, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(wide, tooFine), Writer: target.Writer, Round: true}); err != nil {
		return fmt.Errorf("with Round: %w", err)
	}
	return holds(t, target, Table{s.data.Schema, []haul.Record{want}})
}

// zoneAndNotation writes a time to each typed column as text, and as the other kind of time.
func (s writerSuite) zoneAndNotation(t *testing.T) error {
	zone := time.FixedZone("", 5*3600)
	moment := time.Date(2001, 2, 3, 4, 5, 6, 0, zone)
	notation, err := haul.NewNotation(haul.Spellings{DateTime: "dd/MM/yyyy HH:mm:ss"})
	if err != nil {
		return err
	}
	other := map[haul.Kind]haul.Value{haul.KindDateTime: haul.Instant(moment), haul.KindInstant: haul.DateTime(moment)}
	names := s.newTarget(t, s.data.Schema).Typed
	if len(names) == 0 || len(s.data.Records) == 0 {
		t.Skip("the target has no Typed columns")
	}
	for _, name := range names {
		at := s.data.Schema.Index(name)
		if at < 0 || other[s.data.Schema[at].Kind].IsNull() {
			return fmt.Errorf("the data has no datetime or instant %s", name)
		}
		column, want := s.data.Schema[at], slices.Clone(s.data.Records[0])
		want[at] = date(column, moment)
		for _, v := range []haul.Value{haul.String("03/02/2001 04:05:06"), other[column.Kind]} {
			target, schema, row := s.newTarget(t, s.data.Schema), slices.Clone(s.data.Schema), slices.Clone(want)
			schema[at], row[at] = haul.Column{Name: name, Kind: v.Kind()}, v
			_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(schema, row), Writer: target.Writer, Zone: zone, Notation: notation})
			if err == nil {
				err = holds(t, target, Table{s.data.Schema, []haul.Record{want}})
			}
			if err != nil {
				return fmt.Errorf("the %v %v into %s, five hours east of UTC: %w", v.Kind(), v, name, err)
			}
		}
	}
	return nil
}

// withExtraDigit returns a value that fits the column, and the same with a further digit 1, which rounding and cutting both drop.
func withExtraDigit(column haul.Column) (fits, tooFine haul.Value) {
	finer := column
	finer.Scale++
	switch moment := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC); column.Kind {
	case haul.KindDecimal:
		finer.Precision = finer.Scale + 1
		zeros := strings.Repeat("0", finer.Scale)
		return decimal(finer, "", "0"+zeros), decimal(finer, "", zeros+"1")
	case haul.KindTime:
		return haul.Time(time.Hour), haul.Time(time.Hour + tick(finer))
	default:
		return date(column, moment), date(finer, moment.Add(tick(finer)))
	}
}

// unknownVersion is above that of any stored format.
const unknownVersion = 9999

// fromTheFuture returns stored JSON as a later release might write it.
func fromTheFuture(stored json.RawMessage) json.RawMessage {
	fields := map[string]json.RawMessage{}
	_ = json.Unmarshal(stored, &fields) // what is no object becomes one
	fields["version"] = json.RawMessage(fmt.Sprint(unknownVersion))
	changed, _ := json.Marshal(fields) // made of valid JSON
	return changed
}

func wantVersionError(what string, err error) error {
	if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("the %s has version %d", what, unknownVersion)) {
		return errors.Join(fmt.Errorf("a %s of an unknown version was not refused as such", what), err)
	}
	return nil
}

func (s readerSuite) versions(t *testing.T) error {
	splits, err := s.plan(t.Context(), haul.SplitRequest{Count: 2})
	if err != nil || len(splits) == 0 {
		return err
	}
	splits[0].Body = fromTheFuture(splits[0].Body)
	return wantVersionError("split", s.started(t.Context(), func(r haul.Reader) error { return s.readAll(t.Context(), r, splits) }))
}

// versions verifies the load if it can, since some stores read their token and receipts only then.
func (s writerSuite) versions(t *testing.T) error {
	return errors.Join(s.few().futureLoad(t, "token"), s.few().futureLoad(t, "receipt"))
}

func (s writerSuite) futureLoad(t *testing.T, what string) error {
	ctx := t.Context()
	job := haul.Job{Reader: reader.Memory(s.data.Schema, s.data.Records...), Writer: s.newTarget(t, s.data.Schema).Writer, Verify: true}
	job.Verify = checkPlan(ctx, job) == nil
	return withSession(ctx, job, func(session *haul.Session) error {
		plan, err := session.Plan(ctx)
		if err == nil {
			plan, err = session.Prepare(ctx, plan)
		}
		if err != nil || len(plan.Streams[0].Splits) == 0 {
			return err
		}
		stream := &plan.Streams[0]
		changed := what == "token" && len(stream.Load.Token) > 0
		if changed {
			stream.Load.Token = fromTheFuture(stream.Load.Token)
		}
		result, err := session.RunSplit(ctx, plan, 0, stream.Splits[0])
		if what == "receipt" && len(result.Receipt) > 0 {
			result.Receipt, changed = fromTheFuture(result.Receipt), true
		}
		if err == nil {
			_, err = session.Publish(ctx, plan, []haul.Result{result})
		}
		if !changed {
			return err
		}
		return wantVersionError(what, err)
	})
}

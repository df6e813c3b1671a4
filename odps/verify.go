package odps

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aliyun/aliyun-odps-go-sdk/odps/datatype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/cell/decimal"
)

// checkVerifiable refuses a load whose rows could not be told from others afterwards.
// settled says that no statement is still to run before the load.
func (w *writing) checkVerifiable(ctx context.Context, settled bool) error {
	if slices.ContainsFunc(w.config.After, func(statement string) bool { return strings.TrimSpace(statement) != "" }) {
		return errors.New("the copy cannot be verified before the statements after the load, which might change it: run them separately")
	}
	r, err := w.readBack(w.mayWrite)
	if err != nil || w.config.Mode == Overwrite || !settled {
		return err
	}
	wholes, err := r.openSessions(ctx)
	if err != nil {
		return fmt.Errorf("verifying must read the target: %w", err)
	}
	for _, whole := range wholes {
		if whole.Count > 0 {
			return fmt.Errorf("the copy cannot be verified: %s has %d rows already, and may get more; overwrite, or name a partition that is empty",
				w.table.label(whole.Partition), whole.Count)
		}
	}
	return nil
}

// mayWrite reports whether a partition has the levels that the writer fixes.
func (w *writing) mayWrite(spec string) bool {
	has := strings.Split(spec, ",")
	return w.fixed == "" || !slices.ContainsFunc(strings.Split(w.fixed, ","), func(level string) bool { return !slices.Contains(has, level) })
}

// ReadBack reads the partitions that got rows, or with no receipts all that the writer may write to.
func (w *writing) ReadBack(_ context.Context, load haul.Load, receipts []haul.Receipt) (haul.Reader, error) {
	if err := w.match(load); err != nil {
		return nil, err
	}
	if receipts == nil || !w.dynamic {
		return w.readBack(w.mayWrite)
	}
	written := map[string]bool{}
	for _, text := range receipts {
		r, err := table.Decode[receipt]("receipt", text, formatVersion)
		if err != nil {
			return nil, err
		}
		for _, b := range r.Blocks {
			written[b.Partition] = true
		}
	}
	return w.readBack(func(spec string) bool { return written[spec] })
}

func (w *writing) readBack(wanted func(spec string) bool) (*reading, error) {
	r := &reading{env: w.env, client: w.client, table: w.table, sealLevels: w.config.PartitionValue != nil, config: Reader{
		Columns: w.columns, Compress: true,
		Choose: func(_ context.Context, _, specs []string) ([]string, error) {
			return slices.DeleteFunc(specs, func(spec string) bool { return !wanted(spec) }), nil
		},
	}}
	return r, r.project()
}

func (w *writing) Comparison(_ context.Context, load haul.Load) (haul.Comparison, error) {
	c := haul.Comparison{AfterPublish: true}
	if err := w.match(load); err != nil || len(load.Schema) == 0 {
		return c, err
	}
	c.Columns = make([]haul.Form, len(w.columns))
	for _, f := range w.fields {
		c.Columns[f.source] = w.form(f.column, load.Schema[f.source])
	}
	for _, l := range w.levels {
		switch {
		case l.source < 0:
		case w.config.PartitionValue == nil:
			c.Columns[l.source].Kind = l.kind
		default:
			c.Columns[l.source] = haul.Form{Kind: haul.KindBytes, Normalize: func(v haul.Value) haul.Value { return w.routed(l.column, v) }}
		}
	}
	return c, nil
}

// seal begins a partition value that PartitionValue must not rewrite again. No text begins with it.
const seal = "\xff"

func sealLevel(name, value string) haul.Value { return haul.Bytes([]byte(seal + name + "=" + value)) }

// routed returns the level that a value is written to, as [sealLevel] spells it.
func (w *writing) routed(level column, v haul.Value) haul.Value {
	if bytes.HasPrefix(v.Raw(), []byte(seal)) {
		return v
	}
	value, err := w.config.PartitionValue(level.name, v)
	if err != nil {
		return v
	}
	spec, err := appendLevel(nil, level, value, w.env.Zone)
	if err != nil {
		return v
	}
	return haul.Bytes(append([]byte(seal), spec...))
}

func (w *writing) form(c column, source haul.Column) haul.Form {
	var stored func(haul.Value) (haul.Value, error)
	switch fits := source.Kind == haul.KindLong || source.Kind == haul.KindDecimal && source.Precision > 0 && source.Scale <= c.scale; {
	case c.nested():
		stored = func(v haul.Value) (haul.Value, error) { return w.respell(c, v) }
	case c.id == datatype.JSON:
		stored = sortJSON
	case c.id == datatype.CHAR:
		stored = func(v haul.Value) (haul.Value, error) { return haul.RawString(bytes.TrimRight(v.Raw(), " ")), nil }
	case c.id == datatype.FLOAT:
		stored = func(v haul.Value) (haul.Value, error) {
			f, err := v.Float()
			return haul.Float(f), err
		}
	case c.id == datatype.DATETIME && w.config.Round:
		stored = func(v haul.Value) (haul.Value, error) {
			at, err := v.Time()
			return haul.Instant(at.Truncate(time.Millisecond)), err
		}
	case c.id == datatype.DECIMAL && w.config.Round && !fits:
		stored = func(v haul.Value) (haul.Value, error) {
			if decimal.Check(v.Raw(), c.size, c.scale) == nil {
				return v, nil
			}
			e := encoder{round: true}
			if err := e.decimal(c.dataType, v); err != nil {
				return v, err
			}
			return haul.Parse(haul.KindDecimal, e.text, nil)
		}
	}
	nullable := w.config.EmptyAsNull && (source.Kind == haul.KindString || source.Kind == haul.KindNull)
	if stored == nil && !nullable && (w.env.Notation == nil || source.Kind == c.kind) {
		return haul.Form{Kind: c.kind}
	}
	return haul.Form{Kind: c.kind, Normalize: func(v haul.Value) haul.Value {
		if nullable && v == haul.String("") {
			return haul.Null()
		}
		if applied, err := w.env.Notation.Apply(v, c.kind, w.env.Zone); err == nil {
			v = applied
		}
		if stored != nil && v.Kind() == c.kind {
			if changed, err := stored(v); err == nil {
				v = changed
			}
		}
		if nullable && v == haul.String("") { // as a CHAR of blanks now is
			return haul.Null()
		}
		return v
	}}
}

// respell returns an array, map or struct as a reader would show it.
func (w *writing) respell(c column, v haul.Value) (haul.Value, error) {
	e := encoder{zone: w.env.Zone, notation: w.env.Notation, round: w.config.Round}
	if err := e.value(c.dataType, v); err != nil {
		return v, err
	}
	d := decoder{zone: w.env.Zone, rest: e.row}
	d.appendJSON(c.dataType, false)
	return haul.RawString(d.json), d.fault
}

// sortJSON does away with blanks and the order of keys, which a JSON column need not keep.
func sortJSON(v haul.Value) (haul.Value, error) {
	var tree any
	in := json.NewDecoder(bytes.NewReader(v.Raw()))
	in.UseNumber()
	if err := in.Decode(&tree); err != nil {
		return v, err
	}
	text, err := json.Marshal(tree)
	return haul.RawString(text), err
}

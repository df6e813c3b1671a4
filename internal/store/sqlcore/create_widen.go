package sqlcore

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/drift"
)

// Widening is how a column must change to hold all that its source may.
type Widening struct {
	// Field has the Position -1 if the source has lost the column.
	Field
	// Held is the column as it is, and Wide as it must be, if Retype is set.
	Held, Wide haul.Column
	Retype     bool
	// Members are those that an enum lacks.
	Members []string
	// Relisted has all of a set's members, if it would otherwise spell its values in another order than the source.
	Relisted []string
	// Recode is for MySQL's UTF-8 of three bytes, once the source has four.
	Recode bool
	// Relax drops NOT NULL.
	Relax      bool
	Statements []string
}

// widenings has no statements for a column that the store cannot widen.
func (w *writer) widenings(ctx context.Context, conn *sql.Conn, found Table, fields []Field, load haul.Load) (all []Widening, _ error) {
	builder, ok := w.dialect.(Builder)
	if !ok || found.View || len(load.Schema) == 0 {
		return nil, nil
	}
	required := func(c Column) bool {
		inKey := slices.ContainsFunc(found.Indexes, func(i Index) bool { return i.Primary && slices.Contains(i.Columns, c.Name) })
		return c.NotNull && !c.Serial && c.Sequence == "" && !c.Generated && !inKey
	}
	for _, f := range fields {
		from, members := f.Source, membersOf(f.Source, load.Table)
		held, has, err := builder.Holds(ctx, conn, f.Column, len(members) > 0)
		if err != nil {
			return nil, err
		}
		// Only advice is given without the source's catalogue, and only once a NULL has come.
		nullable := drift.Nullable(from, load) || !load.Table.Followed && load.ByName && from.Native.Column != "" && !from.NotNull
		one := Widening{Field: f, Held: held, Relax: required(f.Column) && nullable}
		if from.Length = TextLength(from, members); sized(from, load) {
			one.Wide, one.Retype = wider(from, held)
			if reshapes(f, held, members) {
				one.Wide, one.Retype = unshaped(from, f, held), true
			}
			one.Recode = from.Native.Charset == "utf8mb4" && (f.Charset == "utf8" || f.Charset == "utf8mb3")
		}
		if len(has) > 0 {
			one.Members = slices.DeleteFunc(slices.Clone(members), func(m string) bool { return slices.Contains(has, m) })
		}
		if shapeOf(f.Type) == "set" && shapeOf(from.Native.Type) == "set" {
			one.Relisted = relisted(members, slices.Concat(has, one.Members))
		}
		if one.Retype || one.Relax || one.Recode || len(one.Members)+len(one.Relisted) > 0 {
			all = append(all, one)
		}
	}
	for _, c := range found.Columns {
		if required(c) && c.Default == "" && !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == c.Name }) {
			all = append(all, Widening{Field: Field{Column: c, Position: -1}, Relax: true})
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	if err := w.checkTexts(ctx, conn, builder, found, all, load); err != nil {
		return nil, err
	}
	return all, builder.Widen(ctx, conn, found, all)
}

// wider is [drift.Wider], and gives a date the time of day that a table's column has.
func wider(from, held haul.Column) (haul.Column, bool) {
	if held.Kind != haul.KindDate || from.Kind == haul.KindDate || !from.Kind.HasDay() || from.Native.Column == "" {
		return drift.Wider(from, held)
	}
	if held.Kind, held.Scale = from.Kind, SecondDigits(from); from.Zoned {
		held.Kind = haul.KindInstant
	}
	return held, true
}

var shapingType = regexp.MustCompile(`^(?:(enum|set|binary)|(char)(?:acter)?)\(`)

// shapeOf names a type that pads, trims or respells what it is given.
func shapeOf(declared string) string {
	if match := shapingType.FindStringSubmatch(declared); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// reshapes reports whether a column would pad, trim or respell values that its source keeps as they are.
func reshapes(f Field, held haul.Column, members []string) bool {
	own, from := shapeOf(f.Type), shapeOf(f.Source.Native.Type)
	if from == "" && len(members) > 0 {
		from = "enum"
	}
	if own == "" || f.Store == "sqlite" || f.Source.Kind != held.Kind || from == "" && !drift.DeclaresText(f.Source) {
		return false
	}
	return own != from && (own != "char" || from == "") || own == "binary" && f.Source.Length != held.Length
}

// unshaped is the text or bytes of varying length that hold the values of both.
func unshaped(from haul.Column, f Field, held haul.Column) haul.Column {
	own := held
	own.Native.Type = f.Type
	if held.Length = max(from.Length, TextLength(own, ListedMembers(f.Type))); from.Length == 0 {
		held.Length = 0
	}
	return held
}

// relisted returns the source's members and then the others, unless the list has the source's in their order.
func relisted(source, listed []string) []string {
	inSource := func(m string) bool { return slices.Contains(source, m) }
	if slices.Equal(source, slices.DeleteFunc(slices.Clone(listed), func(m string) bool { return !inSource(m) })) {
		return nil
	}
	return slices.Concat(source, slices.DeleteFunc(listed, inSource))
}

// checkTexts refuses a column that should follow its source to text, and cannot. No bad row would tell of that.
func (w *writer) checkTexts(ctx context.Context, conn *sql.Conn, builder Builder, found Table, all []Widening, load haul.Load) error {
	for _, one := range all {
		parses := drift.IsText(one.Source, one.Held)
		if !w.AlterTable || !one.Retype || !parses && !reshapes(one.Field, one.Held, membersOf(one.Source, load.Table)) {
			continue
		}
		one.Relax, one.Recode, one.Members = false, false, nil
		alone := []Widening{one}
		if err := builder.Widen(ctx, conn, found, alone); err != nil {
			return err
		}
		if len(alone[0].Statements) == 0 {
			harm := "pad, trim or respell values"
			if parses {
				harm = "change values such as 007"
			}
			return fmt.Errorf("the column %s is %s in the source, and its type %s here would %s and cannot be altered: "+
				"make the table anew, as createTable does after DROP TABLE %s", one.Name, one.Source.Native.Type, one.Type, harm, found.SQL)
		}
	}
	return nil
}

// takes reports whether the change is what a value needs.
func (c Widening) takes(v haul.Value) bool {
	if v.IsNull() {
		return c.Relax
	}
	if c.Retype && c.Held.Kind == haul.KindDate {
		return v.Kind() != haul.KindDate
	}
	if c.Recode && strings.ContainsFunc(v.String(), func(r rune) bool { return r > 0xffff }) {
		return true
	}
	isNew := func(member string) bool { return slices.Contains(c.Members, member) }
	return c.Retype && drift.Outgrows(v, c.Held) || isNew(v.String()) || slices.ContainsFunc(strings.Split(v.String(), ","), isNew)
}

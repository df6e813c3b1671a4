package sqlite

import (
	"context"
	"database/sql"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func (d writeDialect) Reading() sqlcore.ReadDialect {
	return readDialect{dialect: d.dialect, readsBack: true}
}

// BadLiteral is false, since any column can be compared with any value.
func (writeDialect) BadLiteral(error) bool { return false }

func (d writeDialect) Storages(_ context.Context, _ *sql.Conn, _ sqlcore.Table, columns []sqlcore.Field, _ haul.Schema, _ haul.Env) (storages []sqlcore.Storage, _ error) {
	l := &loader{writeDialect: d}
	for _, column := range columns {
		f := &field{column, columnOf(column.Name, column.Type).Kind}
		storage := table.Storage{Kind: f.kind, OwnConversion: f.kind == haul.KindNull, Encode: func(v haul.Value) (haul.Value, error) {
			argument, err := l.argument(f, v)
			if err != nil {
				return v, err
			}
			return haul.ValueOf(argument)
		}}
		if f.kind >= haul.KindDate {
			// It comes back as text, to which the job's notation must not apply.
			storage.Once = true
			if f.takesAnything() || f.getsText() { // it is copied, and found, by that text
				storage.Kind = haul.KindString
			}
		}
		if d.round && f.kind == haul.KindDecimal {
			storage.Fits = table.FitsNone
		}
		if f.kind == haul.KindNull && f.Type != "" {
			storage.Normalize = normalizeNumeric
		}
		storages = append(storages, sqlcore.Storage{Storage: storage})
	}
	return storages, nil
}

// normalizeNumeric is for a type that SQLite does not know, in which it stores a number in its plainest form.
func normalizeNumeric(v haul.Value) haul.Value {
	if v.Kind() == haul.KindString {
		if number, err := haul.Decimal(v.String()); err == nil {
			if x, err := exactNumber(number); err == nil {
				v = haul.Row(x)[0]
			}
		}
	}
	if v.Kind() == haul.KindDouble {
		if whole, err := v.Convert(haul.KindLong, nil); err == nil {
			return whole
		}
	}
	return v
}

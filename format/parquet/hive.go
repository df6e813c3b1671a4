package parquet

import (
	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// HiveTable implements [format.HiveDescriber].
func (f Format) HiveTable(schema haul.Schema) (format.HiveTable, error) {
	table := format.HiveTable{StoredAs: "PARQUET"}
	e, err := f.newEncoder(schema)
	if err != nil {
		return table, err
	}
	for _, t := range e.columns {
		if t.hive.Kind == hivetype.Instant {
			t.hive.Kind = hivetype.Timestamp // Hive's Parquet tables have no other
		}
		table.Columns = append(table.Columns, format.HiveColumn{Name: t.name, Type: t.hive.String()})
	}
	return table, nil
}

// Stored describes the columns of the files that are written for a schema.
func (f Format) Stored(schema haul.Schema) (haul.Schema, error) {
	e, err := f.newEncoder(schema)
	if err != nil {
		return nil, err
	}
	stored := make(haul.Schema, len(e.columns))
	for i, t := range e.columns {
		stored[i] = t.hive.Column(t.name)
		stored[i].NotNull = t.defined == 0
		if t.countsMicros() {
			stored[i].Scale = microDigits
		}
	}
	return stored, nil
}

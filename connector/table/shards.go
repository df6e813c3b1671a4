package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// CheckShards fails unless a load has one target table, or one for each source table.
func CheckShards(load connector.Load, targets int) error {
	if targets > 1 && load.Tables != targets {
		return fmt.Errorf("there are %d target tables and %d source tables: give one target table, or one for each source table", targets, load.Tables)
	}
	return nil
}

// TargetOf returns the target that a split is written to: the only one, or the one in its source table's position.
func TargetOf[T any](targets []T, split connector.Split) (T, error) {
	if len(targets) == 1 {
		return targets[0], nil
	}
	return ShardOf(targets, split)
}

// ShardOf returns the shard that a split was planned for.
func ShardOf[T any](shards []T, split connector.Split) (none T, _ error) {
	if split.Table < 0 || split.Table >= len(shards) {
		return none, fmt.Errorf("the split is for shard %d, and there are only %d shards", split.Table, len(shards))
	}
	return shards[split.Table], nil
}

// Widen changes the first shard's schema so that it holds another shard's values too.
func Widen(schema, other record.Schema) error {
	if len(other) != len(schema) {
		return fmt.Errorf("it has %d columns, and the first shard has %d", len(other), len(schema))
	}
	for i, column := range other {
		wide := &schema[i]
		if !strings.EqualFold(column.Name, wide.Name) && schema.Index(column.Name) >= 0 && other.Index(wide.Name) >= 0 {
			return fmt.Errorf("its column %d is %s, and the first shard's is %s: list the columns", i+1, column.Name, wide.Name)
		}
		wide.NotNull = wide.NotNull && column.NotNull
		wide.Volatile = wide.Volatile || column.Volatile
		wide.Zoned = wide.Zoned && column.Zoned
		if wide.Key != column.Key || wide.KeyOf != column.KeyOf {
			wide.Key, wide.KeyOf = 0, 0
		}
		wide.Unique = 0 // each shard has its own
		if wide.Collation != column.Collation {
			wide.Collation = ""
		}
		widenNative(wide, column)
		widenSize(wide, column)
	}
	return nil
}

// widenNative keeps what both types have in common, so that the store's own values still arrive.
func widenNative(wide *record.Column, other record.Column) {
	ours, theirs := &wide.Native, other.Native
	// Text that only its character set can hold comes as bytes, and could not be told from those of another shard.
	hasBytes := wide.Kind == record.KindBytes || other.Kind == record.KindBytes
	oneCharset := ours.Charset == "" || theirs.Charset == "" || ours.Charset == theirs.Charset
	switch {
	case wide.Kind != other.Kind && !hasBytes && oneCharset:
		*ours = record.Native{Store: ours.Store, Charset: cmp.Or(ours.Charset, theirs.Charset)}
	case wide.Kind != other.Kind, ours.Charset != theirs.Charset, (ours.Element == "") != (theirs.Element == ""):
		*ours = record.Native{}
	case ours.Type != theirs.Type:
		ours.Type, ours.Default = "", ""
	}
}

// widenSize keeps a zero, which means no limit.
func widenSize(wide *record.Column, other record.Column) {
	if wide.Kind != other.Kind {
		wide.Kind, wide.Precision, wide.Scale = record.KindNull, 0, 0
		wide.Length, wide.Bits, wide.Unsigned = 0, 0, false
		return
	}
	whole := max(wide.Precision-wide.Scale, other.Precision-other.Scale)
	wide.Scale = max(wide.Scale, other.Scale)
	wide.Precision = (whole + wide.Scale) * min(wide.Precision, other.Precision, 1)
	wide.Length = max(wide.Length, other.Length) * min(wide.Length, other.Length, 1)
	bits := []int{wide.Bits, other.Bits}
	for i, unsigned := range []bool{wide.Unsigned, other.Unsigned} {
		if bits[i] > 0 && unsigned && wide.Unsigned != other.Unsigned {
			bits[i]++ // for the sign
		}
	}
	wide.Bits = slices.Max(bits) * min(slices.Min(bits), 1)
	wide.Unsigned = wide.Unsigned && other.Unsigned
}

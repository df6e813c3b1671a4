package sqlcore

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
)

// Key is the unique index that holds the source's key. In any mode but Insert, a row may meet only
// the row that has this very key, and is bad if an index finds another.
type Key struct {
	Index
	Parts []Field
	// OtherKeys are the other unique indexes that may find a row with another key: see [Key.Conflict].
	OtherKeys []Index

	written []Field
}

// SourceKey returns nil unless the source's key is known, and a unique index of written columns holds it.
// The key is Loose only if it may take two of the source's keys for one: see [Key.Collision].
func SourceKey(table Table, fields []Field, mode Mode) (key *Key) {
	for _, index := range table.Indexes {
		parts := index.fieldsIn(fields)
		covered, whole := 0, -1
		for _, f := range parts {
			if f.Source.Key > 0 {
				covered, whole = covered+1, f.Source.KeyOf
			}
		}
		if index.Unique && covered == whole && len(parts) == len(index.Columns) && (key == nil || len(parts) < len(key.Parts)) {
			key = &Key{Index: index, Parts: parts, written: fields}
		}
	}
	if key == nil {
		return nil
	}
	text := slices.ContainsFunc(key.Parts, Field.SourceKeyText)
	comparesOtherwise := func(f Field) bool {
		return f.SourceKeyText() && (key.Prefix || f.Collation == "" || f.Collation != f.Source.Collation)
	}
	key.Loose = key.Loose && slices.ContainsFunc(key.Parts, comparesOtherwise)
	numbered := func(name string) bool {
		column, _ := table.Column(name)
		return column.Serial && !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name })
	}
	for _, index := range table.Indexes {
		wider := !slices.ContainsFunc(key.Columns, func(name string) bool { return !slices.Contains(index.Columns, name) })
		harmless := wider && (index.Name == key.Name || !index.Loose || !text) || slices.ContainsFunc(index.Columns, numbered)
		// The row that such an index finds has changed or gone in the source, so Replace is right to delete it.
		harmless = harmless || mode == Replace && uniqueInSource(index, fields)
		if (index.Unique || index.PartlyUnique) && !harmless {
			key.OtherKeys = append(key.OtherKeys, index)
		}
	}
	return key
}

// uniqueInSource reports whether the source has no two rows that the index would take for one.
func uniqueInSource(index Index, fields []Field) bool {
	var inside, outside uint32
	for _, f := range fields {
		text := f.Source.Kind == haul.KindString || f.Collation != ""
		alike := !index.Loose || !text || f.Collation != "" && f.Collation == f.Source.Collation
		if slices.Contains(index.Columns, f.Name) && alike {
			inside |= f.Source.Unique
		} else {
			outside |= f.Source.Unique
		}
	}
	return !index.Prefix && inside&^outside != 0
}

// AtRisk reports whether a mode could merge rows that the source keeps apart.
func (k *Key) AtRisk() bool { return k != nil && (k.Loose || len(k.OtherKeys) > 0) }

// SourceKeyText reports whether the field takes a part of the source's key that may be a string.
func (f Field) SourceKeyText() bool {
	return f.Source.Key > 0 && (f.Source.Kind == haul.KindString || f.Source.Kind == haul.KindNull || f.Source.Kind == haul.KindBytes)
}

// Collision is the reason for a row that a loose key would merge with another.
func (k *Key) Collision() error {
	at := slices.IndexFunc(k.Parts, Field.SourceKeyText)
	return haul.BadRow(k.Parts[at].Name, errors.New("the table has a row whose key is spelt otherwise, and counts the two as equal: "+
		"give the key a collation that tells them apart, or delete that row if the source no longer has it"))
}

// conflict is the server's complaint about a row that has met one with another key.
type conflict struct {
	key   string
	cause error
}

func (t conflict) Error() string {
	return fmt.Sprintf("a row with another %s has this unique value in the table: delete that row if the source has changed or deleted it, "+
		"or drop the unique key if the source has both: %v", t.key, t.cause)
}

func (t conflict) Unwrap() error { return t.cause }

// Conflict is the reason for a row that has met another in a unique index of these columns.
// The row is tried again at the end of its split, by when the other may have changed.
func (k *Key) Conflict(columns []string, cause error) error {
	var blamed string
	for _, f := range k.written {
		if slices.Contains(columns, f.Name) && (blamed == "" || slices.Contains(k.Columns, blamed)) {
			blamed = f.Name
		}
	}
	return haul.BadRow(blamed, conflict{strings.Join(k.Columns, " and "), cause})
}

// IsConflict reports whether a reason is one of [Key.Conflict].
func IsConflict(reason error) bool {
	_, is := errors.AsType[conflict](reason)
	return is
}

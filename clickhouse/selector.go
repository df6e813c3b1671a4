package clickhouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector/table"
)

// Hidden returns the MATERIALIZED columns that every shard has, and that can be read.
func (r *sources) Hidden(context.Context) (names []string, _ error) {
	if !r.wholeTables {
		return nil, nil
	}
	first := r.shards[0]
	for _, c := range first.columns {
		_, unreadable := native.Parse(c.typeName)
		lacks := func(s *source) bool { return !s.has(c.name) }
		if c.computed == "MATERIALIZED" && unreadable == nil && !slices.Contains(first.schema.Names(), c.name) && !slices.ContainsFunc(r.shards, lacks) {
			names = append(names, c.name)
		}
	}
	return names, nil
}

func (s *source) has(name string) bool {
	return slices.ContainsFunc(s.columns, func(c column) bool { return c.name == name })
}

func (r *sources) Select(ctx context.Context, names []string) error {
	if !r.wholeTables {
		return nil
	}
	for i, s := range r.shards {
		own := names
		if missing := slices.IndexFunc(names, func(name string) bool { return !s.has(name) }); missing >= 0 && i == 0 {
			return fmt.Errorf("%w: table %s no longer has the column %s", haul.ErrSourceChanged, s.config.Table, names[missing])
		} else if missing >= 0 {
			var err error
			if own, err = s.counterparts(names); err != nil {
				return fmt.Errorf("shard %d: %w", i, err)
			}
		}
		if _, named := parseTableName(s.from); !named && slices.Equal(own, s.schema.Names()) {
			continue // the names of a join's columns may not select them
		}
		s.config.Columns, s.selected, s.schema = nil, nil, nil
		for _, name := range own {
			s.config.Columns = append(s.config.Columns, native.QuoteName(name))
		}
		if err := s.inspect(ctx); err != nil {
			return err
		}
	}
	return nil
}

// counterparts returns the columns of a shard that has other names than the first.
func (s *source) counterparts(names []string) ([]string, error) {
	has := s.schema.Names()
	for _, name := range names {
		if s.has(name) && !slices.Contains(has, name) {
			has = append(has, name)
		}
	}
	places, err := table.Pair(names, has)
	own := make([]string, len(places))
	for i, at := range places {
		own[i] = has[at]
	}
	return own, err
}

// checkResult fails unless a result still has the columns that were described.
func (s *source) checkResult(b *block) error {
	if len(b.vectors) != len(s.schema) {
		return fmt.Errorf("the result has %d columns, but had %d when it was checked", len(b.vectors), len(s.schema))
	}
	for i, then := range s.schema {
		now := b.types[i].Column(b.names[i])
		if b.types[i].Text() && then.Kind == haul.KindBytes {
			now.Kind = haul.KindBytes
		}
		// An expression may be named differently outside DESCRIBE.
		moved := now.Name != then.Name && slices.Contains(s.schema.Names(), now.Name)
		if moved || now.Kind != then.Kind || now.Precision != then.Precision || now.Scale != then.Scale || now.Bits != then.Bits {
			return fmt.Errorf("column %s has changed since the run began", then.Name)
		}
	}
	return nil
}

package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/retry"
	"github.com/rowhaul/haul/internal/store/statements"
)

func (r *reader) Schema(ctx context.Context) (haul.Schema, error) {
	var schema haul.Schema
	for i, s := range r.sources {
		err := r.inspect(ctx, s)
		if i == 0 {
			schema = slices.Clone(s.schema)
		} else if err == nil {
			err = table.Widen(schema, s.schema)
		}
		if err != nil {
			return nil, r.inShard(i, err)
		}
	}
	return schema, nil
}

func (r *reader) inShard(i int, err error) error {
	if err == nil || len(r.sources) == 1 {
		return err
	}
	return fmt.Errorf("%s: %w", strings.TrimSpace(fmt.Sprintf("shard %d %s", i, r.sources[i].Table)), err)
}

// inspect learns a source's table, key and schema, once.
func (r *reader) inspect(ctx context.Context, s *source) error {
	var first []string
	if lead := r.sources[0]; s != lead && s.whole != "" {
		if err := r.inspect(ctx, lead); err != nil {
			return err
		}
		first = lead.schema.Names()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schema != nil {
		return nil
	}
	var schema, result, computed haul.Schema
	err := s.server.with(ctx, func(conn *sql.Conn) (err error) {
		keyed, err := r.inspectTable(ctx, conn, s, first)
		if err != nil {
			return err
		}
		shape := r.dialect.Syntax().Query(s.query)
		base, err := s.baseTable(ctx, conn, shape.From)
		if err != nil {
			return err
		}
		if schema, err = r.probe(ctx, conn, s, s.query); err != nil {
			return err
		}
		stored := r.storedColumns(s, shape, base, schema)
		result = slices.Clone(schema) // a view may declare another type than it sends
		for i, volatile := range r.dialect.Syntax().Volatile(s.query, schema.Names()) {
			schema[i].Volatile = volatile
			// Servers are not always right about an expression.
			column, found := s.table.Column(schema[i].Name)
			schema[i].NotNull = schema[i].NotNull && found && column.NotNull
			schema[i].Ambiguous = r.DatesAreText && (schema[i].Kind >= haul.KindDate || schema[i].Kind == haul.KindNull)
			stored[i].describe(&schema[i])
			if measurer, ok := r.dialect.(Measurer); ok {
				schema[i].Length = measurer.Length(stored[i])
			}
			if stored[i].Name == "" || base.View {
				computed = append(computed, result[i])
			}
		}
		if keyed {
			markKeys(schema, s.table, stored)
		}
		return nil
	})
	if err == nil {
		err = r.pin(ctx, s, schema)
	}
	if pinner, ok := r.dialect.(NumberPinner); ok && err == nil && slices.ContainsFunc(computed, pinner.MayHideNumber) {
		err = r.pinNumbers(ctx, s, pinner, result)
	}
	if err == nil {
		s.schema = schema
	}
	return err
}

// inspectTable reports whether the table's keys hold for all rows that are read.
func (r *reader) inspectTable(ctx context.Context, conn *sql.Conn, s *source, first []string) (keyed bool, err error) {
	if s.Query != "" {
		s.query = r.dialect.Syntax().Trim(s.Query)
		if s.whole != "" {
			s.watched, err = s.server.describe(ctx, conn, s.whole)
		}
		if s.server.dialect.Answered(err) {
			s.watched, err = Table{}, nil // the query will say what is wrong, if anything is
		}
		return false, err
	}
	if s.table, err = s.server.describe(ctx, conn, s.Table); err != nil {
		return false, err
	}
	children := false
	if inheritor, ok := r.dialect.(Inheritor); ok && !r.Only && len(s.table.Columns) > 0 {
		err = within(ctx, lookUpTimeout, func(ctx context.Context) error {
			children, err = inheritor.Children(ctx, conn, &s.table)
			return err
		})
		if err != nil {
			return false, err
		}
	}
	s.watched, s.from = s.table, s.table.SQL
	if r.Only {
		s.from = r.dialect.SQL().Only + s.from
	}
	list := r.selectList(s.table)
	if s.whole != "" {
		list = r.listAll(s, first)
	}
	s.query = "SELECT " + list + "\nFROM " + s.from
	s.key, err = r.chooseKey(s.table)
	return !children, err
}

// probe returns the schema of a source's statement. It may close the connection.
func (r *reader) probe(ctx context.Context, conn *sql.Conn, s *source, query string) (schema haul.Schema, _ error) {
	if s.Table != "" {
		query = r.dialect.SQL().Page(query+r.where(), "", 0, 0)
	}
	err := within(ctx, planTimeout, func(ctx context.Context) (err error) {
		schema, err = r.dialect.Schema(ctx, conn, query)
		return err
	})
	if err == nil && len(schema) == 0 {
		return nil, errors.New("the query returns no columns")
	}
	return schema, err
}

// pin has a source's statement tell its values exactly, unless the server refuses it in that form.
func (r *reader) pin(ctx context.Context, s *source, schema haul.Schema) error {
	pinner, ok := r.dialect.(Pinner)
	if !ok || !pinner.NeedsPins(schema) {
		return nil
	}
	return s.server.with(ctx, func(conn *sql.Conn) error {
		var pinned string
		err := within(ctx, lookUpTimeout, func(ctx context.Context) (err error) {
			pinned, err = pinner.Pin(ctx, conn, s.query, schema)
			return err
		})
		if err != nil || pinned == s.query {
			return err
		}
		if _, err = r.probe(ctx, conn, s, pinned); err == nil {
			s.query = pinned
		} else if s.Query != "" && s.server.dialect.Answered(err) {
			return nil
		}
		return err
	})
}

// pinNumbers gives a source the first form of its statement that the server takes.
func (r *reader) pinNumbers(ctx context.Context, s *source, pinner NumberPinner, schema haul.Schema) error {
	var forms Forms
	err := s.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		forms, err = pinner.PinNumbers(ctx, conn, s.query, schema, s.Query != "")
		return err
	})
	if err != nil {
		return err
	}
	for _, query := range forms.Queries {
		err := s.server.with(ctx, func(conn *sql.Conn) error {
			_, err := r.probe(ctx, conn, s, query)
			return err
		})
		if err == nil {
			s.query = query
		}
		if err == nil || !s.server.dialect.Answered(err) || retry.Transient(err) {
			return err
		}
	}
	return forms.Refusal
}

// baseTable describes the one table that a source selects from. It has no columns if there is none.
func (s *source) baseTable(ctx context.Context, conn *sql.Conn, name string) (Table, error) {
	if len(s.watched.Columns) > 0 || name == "" {
		return s.watched, nil
	}
	base, err := s.server.describe(ctx, conn, name)
	if s.server.dialect.Answered(err) {
		return Table{}, nil // the query will say what is wrong, if anything is
	}
	return base, err
}

// storedColumns returns the table's column that a result has at each place, or none for an expression.
func (r *reader) storedColumns(s *source, shape statements.Query, base Table, schema haul.Schema) []Column {
	stored := make([]Column, len(schema))
	for i, origin := range shape.Origins(schema.Names(), r.dialect.Quote) {
		switch {
		case s.whole != "":
			stored[i], _ = base.Column(schema[i].Name)
		case origin.Column != "":
			stored[i], _ = base.Column(origin.Column)
		}
	}
	return stored
}

// selectList quotes the names of the table's columns, which may be reserved words, and leaves other SQL alone.
func (r *reader) selectList(table Table) string {
	if len(r.Columns) == 0 {
		return "*"
	}
	return Join(r.Columns, ", ", func(given string) string {
		column, found := table.Column(given)
		if found && strings.EqualFold(column.Name, given) && strings.ContainsFunc(given, unicode.IsLetter) {
			return r.dialect.Quote(column.Name)
		}
		return given
	})
}

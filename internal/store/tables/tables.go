// Package tables chooses among a database's tables by names and patterns, for every store's Streams.
package tables

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/oneshot"
)

// Not begins a name or pattern whose tables are left out, wherever it stands in the list.
const Not = "!"

// ErrTableGiven is the answer to a request for many tables from a reader that is set to one.
var ErrTableGiven = errors.New("a reader of many tables takes no Table, Query or Shards")

// own matches the tables that haul makes for itself.
var own = regexp.MustCompile(`^(haul_[a-z]+_v\d+(_|$)|_haul\d+_)`)

// List returns the first column of what catalogue reads.
func List(ctx context.Context, catalogue haul.Reader) (all []string, _ error) {
	if err := oneshot.Each(ctx, catalogue, func(row haul.Record) { all = append(all, strings.Clone(row[0].String())) }); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return all, nil
}

// Streams returns a stream for each table that [Choose] does.
func Streams(all, wanted []string, reader func(table string) haul.Reader, writer func(table string) haul.Writer) ([]haul.Stream, error) {
	chosen, _, err := Choose(all, wanted)
	if err != nil {
		return nil, err
	}
	streams := make([]haul.Stream, len(chosen))
	for i, table := range chosen {
		streams[i] = haul.Stream{Name: table, Reader: reader(table), Writer: writer(table)}
	}
	return streams, nil
}

// Choose returns the tables that are wanted, each once and in that order, and those that are excluded.
// A name need not be among all, since it may be a view's.
func Choose(all, wanted []string) (chosen []string, excluded map[string]bool, _ error) {
	c := newCatalogue(all)
	var found []string
	excluded = map[string]bool{}
	for _, item := range wanted {
		if _, excludes := c.exclusion(item); excludes {
			continue
		}
		matches := c.find(item)
		if len(matches) == 0 && IsPattern(item) {
			return nil, nil, fmt.Errorf("none of the database's %d tables matches %.100q", len(all), item)
		}
		if len(matches) == 0 {
			matches = []string{item}
		}
		found = append(found, matches...)
	}
	if len(found) == 0 {
		return nil, nil, errors.New(`name some tables, or all of them with "*"`)
	}
	c = newCatalogue(slices.Concat(all, found))
	for _, item := range wanted {
		if item, excludes := c.exclusion(item); excludes {
			if err := c.exclude(item, excluded); err != nil {
				return nil, nil, err
			}
		}
	}
	taken := map[string]bool{}
	for _, table := range found {
		if !taken[table] && !excluded[table] {
			taken[table], chosen = true, append(chosen, table)
		}
	}
	if len(chosen) == 0 {
		return nil, nil, ErrNoneLeft
	}
	return chosen, excluded, nil
}

// ErrNoneLeft is the answer to exclusions that leave no table.
var ErrNoneLeft = errors.New("every table is excluded")

// Find returns the tables that a name or pattern stands for. Only a name may differ in letter case, if no table has it as it is.
func Find(all []string, item string) []string { return newCatalogue(all).find(item) }

// IsPattern reports whether item has * for any text, or ? for one character.
func IsPattern(item string) bool { return strings.ContainsAny(item, "*?") }

// catalogue is sorted.
type catalogue []string

func newCatalogue(all []string) catalogue { return slices.Compact(slices.Sorted(slices.Values(all))) }

func (c catalogue) has(name string) bool {
	_, ok := slices.BinarySearch(c, name)
	return ok
}

// exclusion takes the mark off an item, unless it is part of a table's name.
func (c catalogue) exclusion(item string) (string, bool) {
	rest, marked := strings.CutPrefix(item, Not)
	return rest, marked && (!c.has(item) || c.has(rest))
}

func (c catalogue) find(item string) []string {
	if IsPattern(item) {
		return slices.DeleteFunc(c.matching("(?s)", item), own.MatchString)
	}
	if c.has(item) {
		return []string{item}
	}
	if at := slices.IndexFunc(c, func(name string) bool { return strings.EqualFold(name, item) }); at >= 0 {
		return []string{c[at]}
	}
	return nil
}

func (c catalogue) matching(flags, pattern string) []string {
	wanted, err := regexp.Compile(flags + "^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$")
	return slices.DeleteFunc(slices.Clone(c), func(name string) bool { return err != nil || !wanted.MatchString(name) })
}

// exclude refuses what looks like a slip of the pen. A pattern may be for tables that come and go.
func (c catalogue) exclude(item string, excluded map[string]bool) error {
	matches := c.find(item)
	for _, table := range matches {
		excluded[table] = true
	}
	if len(matches) > 0 || own.MatchString(item) {
		return nil
	}
	if !IsPattern(item) {
		return fmt.Errorf("there is no table %.100q to exclude; for one that is there only at times, write a pattern such as %.100q", item, item+"*")
	}
	if near := slices.DeleteFunc(c.matching("(?si)", item), own.MatchString); len(near) > 0 {
		return fmt.Errorf("the exclusion %.100q matches no table, since patterns heed letter case; there is %q", item, near[0])
	}
	return nil
}

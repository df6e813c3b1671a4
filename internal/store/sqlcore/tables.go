package sqlcore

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

// ErrTableGiven is the answer to a request for many tables from a reader that is set to one.
var ErrTableGiven = errors.New("a reader of many tables takes no Table, Query or Shards")

// Streams returns one stream for each table that is named, or that catalogue lists and a pattern
// matches. In a pattern, * is any text and ? is one character.
func Streams(ctx context.Context, catalogue haul.Reader, patterns []string, reader func(table string) haul.Reader, writer func(table string) haul.Writer) ([]haul.Stream, error) {
	if len(patterns) == 0 {
		return nil, errors.New(`name some tables, or all of them with "*"`)
	}
	var all []string
	if err := oneshot.Each(ctx, catalogue, func(row haul.Record) { all = append(all, row[0].String()) }); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	slices.Sort(all)
	var streams []haul.Stream
	taken := map[string]bool{}
	for _, pattern := range patterns {
		tables, err := matching(all, pattern)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			if !taken[table] {
				taken[table] = true
				streams = append(streams, haul.Stream{Name: table, Reader: reader(table), Writer: writer(table)})
			}
		}
	}
	return streams, nil
}

func matching(all []string, pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, "*?") {
		// As the catalogue spells it, so that a table which a pattern matches too is read once.
		if at := slices.IndexFunc(all, func(name string) bool { return strings.EqualFold(name, pattern) }); at >= 0 && !slices.Contains(all, pattern) {
			pattern = all[at]
		}
		return []string{pattern}, nil
	}
	wanted, err := regexp.Compile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$")
	if err != nil {
		return nil, err
	}
	tables := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == MarkerTable || !wanted.MatchString(name) })
	if len(tables) == 0 {
		return nil, fmt.Errorf("none of the database's %d tables matches %.100q", len(all), pattern)
	}
	return tables, nil
}

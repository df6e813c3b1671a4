package clickhouse

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
)

const (
	// minSplitRows is one granule, the least that the server reads.
	minSplitRows = 8192
	// maxSplits and maxSamples bound the memory of a plan.
	maxSplits       = 4096
	maxSamples      = 65536
	samplesPerSplit = 1000
	// maxHashed is enough columns to tell most rows apart. Every split reads them whole.
	maxHashed = 4
	// maxScans is how many splits by a hash are worth their scans just to keep splits small.
	maxScans = 16
	// planTimeout allows for a scan of the key's columns.
	planTimeout = time.Hour
)

// splitBody holds a condition on values. Parts and offsets would change as the server merges.
type splitBody struct {
	Version   int    `json:"version"`
	Condition string `json:"condition,omitempty"`
	// Outer is a condition on the result, for a query that a Condition cannot be put into.
	Outer string `json:"outer,omitempty"`
	// Types are those of the columns that Condition may use. With another type, a value may hash or
	// sort into another split.
	Types map[string]string `json:"types,omitempty"`
}

func (s *source) typesIn(condition string) map[string]string {
	types := map[string]string{}
	for _, c := range s.columns {
		if strings.Contains(condition, native.QuoteName(c.name)) || strings.Contains(condition, c.name) && mentions(c.name).MatchString(condition) {
			types[c.name] = c.typeName
		}
	}
	return types
}

func (s *source) checkTypes(planned map[string]string) error {
	for _, c := range s.columns {
		if was, ok := planned[c.name]; ok && !sameType(was, c.typeName) {
			return fmt.Errorf("table %s was split when column %s was %s, and it is now %s: abandon the run", s.config.Table, c.name, was, c.typeName)
		}
	}
	return nil
}

// mentions matches SQL that has the name as a word.
func mentions(name string) *regexp.Regexp {
	return regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `(\W|$)`)
}

// piece is a condition, and the share of the rows that meet it.
type piece struct {
	splitBody
	share float64
}

func pieceWhere(condition string, share float64) piece {
	return piece{splitBody{Condition: condition}, share}
}

// split cuts the table into ranges of a key, which the server finds by its indexes. Only a range
// that is still too large is cut by a hash, because each of those splits scans the whole range.
func (s *source) split(ctx context.Context, req haul.SplitRequest) (pieces []piece, rows int64, err error) {
	whole := []piece{{share: 1}}
	if s.config.Query != "" || s.config.Whole || req.Count <= 1 && req.MaxRows == 0 {
		return whole, 0, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, planTimeout, fmt.Errorf("the server did not answer in %v", planTimeout))
	defer cancel()
	switch pieces, rows, err = s.cut(ctx, req); {
	case refused(err) && s.config.SplitKey == "":
		// The user may be denied the key's columns, or Where may use an alias from Columns.
		s.logger.Warn("reading a table as one split", "table", s.config.Table, "error", err)
		return whole, 0, nil
	case err != nil:
		return nil, 0, fmt.Errorf("split table %s: %w", s.config.Table, err)
	}
	return pieces, rows, nil
}

func (s *source) cut(ctx context.Context, req haul.SplitRequest) (best []piece, rows int64, err error) {
	best = []piece{{share: 1}}
	keys, hashed, err := s.splitKeys(ctx)
	if err != nil || len(keys) == 0 && len(hashed) == 0 {
		return best, 0, err
	}
	err = s.each(ctx, s.selection("count()", ""), func(_ *block, record haul.Record) { rows, _ = record[0].Long() })
	count := min(req.Pieces(rows, minSplitRows), maxSplits)
	if err != nil || count == 1 {
		return best, rows, err
	}
	if rowwise, err := s.rowwise(ctx); !rowwise {
		return best, 0, err
	}

	scans := float64(min(count, max(req.Count, maxScans)))
	parts := func(p piece) int { return int(math.Round(p.share * scans)) }
	for _, key := range keys {
		ranges, err := s.ranges(ctx, key, rows, count)
		if err != nil {
			return nil, 0, err
		}
		if largest(ranges).share < largest(best).share {
			best = ranges
		}
		if parts(largest(best)) <= 1 && len(best) > 1 {
			break
		}
	}

	var pieces []piece
	for _, p := range best {
		n := parts(p)
		if n <= 1 || len(hashed) == 0 {
			pieces = append(pieces, p)
			continue
		}
		for i := range n {
			bucket := fmt.Sprintf("cityHash64(%s) %% %d = %d", strings.Join(hashed, ", "), n, i)
			pieces = append(pieces, pieceWhere(and(p.Condition, bucket), p.share/float64(n)))
		}
	}
	return pieces, rows, nil
}

func largest(pieces []piece) piece {
	most := pieces[0]
	for _, p := range pieces {
		if p.share > most.share {
			most = p
		}
	}
	return most
}

// key is a list of SQL expressions to cut into ranges.
type key struct {
	expressions []string
	nullable    bool // such a key has one expression
}

// splitKeys returns the keys to try, best first, and the arguments of a hash.
func (s *source) splitKeys(ctx context.Context) (keys []key, hashed []string, err error) {
	var candidates [][]string
	var hashable []string
	name, named := parseTableName(s.from)
	if column, ok := findColumn(s.columns, s.config.SplitKey); ok {
		hashable = []string{native.QuoteName(column.name)}
		candidates = [][]string{hashable}
	} else if named {
		table, err := s.layoutOf(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		// Where merges replace or sum the rows of one key, those rows must stay in one split.
		hashable = table.sortingKey
		if table.keepsRows() {
			hashable = s.storedColumns()
		}
		candidates = [][]string{table.sortingKey}
		if len(table.partitionKey) > 0 {
			candidates = append(candidates, slices.Concat(table.partitionKey, table.sortingKey))
		}
	}

	types, err := s.typesOf(ctx, slices.Concat(append(candidates, hashable)...))
	if err != nil {
		return nil, nil, err
	}
	for _, candidate := range candidates {
		if k := orderedPrefix(candidate, types); len(k.expressions) > 0 {
			keys = append(keys, k)
		}
	}
	for _, expression := range hashable {
		if t := types[expression]; t != nil && len(hashed) < maxHashed {
			if argument, ok := t.HashArgument(expression); ok {
				hashed = append(hashed, argument)
			}
		}
	}
	return keys, hashed, nil
}

// storedColumns returns the columns whose values are on disk, those being read first. A column with
// a default such as now() is left out: in parts older than it, each query works it out anew.
func (s *source) storedColumns() []string {
	var read, others []string
	for _, column := range s.columns {
		switch name := native.QuoteName(column.name); {
		case column.computed != "":
		case s.schema.Index(column.name) >= 0:
			read = append(read, name)
		default:
			others = append(others, name)
		}
	}
	return append(read, others...)
}

// typesOf returns the types of the expressions that are fit to split by.
func (s *source) typesOf(ctx context.Context, expressions []string) (map[string]*native.Type, error) {
	// In a condition, an alias from Columns would stand in for the column of that name.
	for _, column := range s.columns {
		aliased := func(c haul.Column) bool { return c.Name == column.name }
		if len(s.selected) > 0 && slices.ContainsFunc(s.schema, aliased) && s.shadows(column.name) {
			expressions = slices.DeleteFunc(expressions, mentions(column.name).MatchString)
		}
	}
	slices.Sort(expressions)
	expressions = slices.Compact(expressions)
	if len(expressions) == 0 {
		return nil, nil
	}
	columns, err := s.describe(ctx, "(SELECT "+strings.Join(expressions, ", ")+" FROM "+s.from+"\n)")
	if err != nil || len(columns) != len(expressions) {
		return nil, err
	}
	types := map[string]*native.Type{}
	for i, column := range columns {
		if t, err := native.Parse(column.typeName); err == nil {
			types[expressions[i]] = t
		}
	}
	return types, nil
}

// shadows reports whether a result column of that name may be something else than the table's.
func (s *source) shadows(name string) bool {
	return !slices.Contains(s.selected, native.QuoteName(name)) && slices.ContainsFunc(s.selected, func(text string) bool {
		return strings.Contains(text, name)
	})
}

func orderedPrefix(expressions []string, types map[string]*native.Type) (k key) {
	for _, expression := range expressions {
		t := types[expression]
		if t == nil || !t.Ordered() || t.Nullable && len(k.expressions) > 0 {
			break
		}
		if !slices.Contains(k.expressions, expression) {
			k.expressions = append(k.expressions, expression)
		}
		k.nullable = t.Nullable
		if k.nullable {
			break
		}
	}
	return k
}

var looksAtOtherRows = regexp.MustCompile(`(?i)\b(distinct|over|top|neighbor|running\w+|rowNumberIn\w+)\b`)

// expressions returns those of the Columns that are not just a name.
func (s *source) expressions() []string {
	return slices.DeleteFunc(slices.Clone(s.selected), func(text string) bool {
		_, ok := findColumn(s.columns, text)
		return ok
	})
}

// rowwise reports whether the Columns give the same result in splits as they do at once.
func (s *source) rowwise(ctx context.Context) (bool, error) {
	expressions := s.expressions()
	if len(expressions) == 0 {
		return true, nil
	}
	if slices.ContainsFunc(expressions, looksAtOtherRows.MatchString) {
		return false, nil
	}
	aggregates := false // only they make a row out of none
	err := s.stream(ctx, s.statement("0"), nil, func(*block) error {
		aggregates = true
		return nil
	})
	return err == nil && !aggregates, err
}

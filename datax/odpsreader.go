package datax

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // DataX's conditions on partitions are in SQLite's dialect

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/odps"
)

const (
	partitionQueryHint = "/*query*/"
	// partitionTable is the name that conditions use in subqueries, as for the latest day.
	partitionTable = "DataXODPSReaderPPR"
)

func odpsReader(p Param) haul.Reader {
	r := odpsSource{
		config: odps.Reader{
			Service: odpsService(p), Table: strings.TrimSpace(p.Get("table").Required().Text("")), Columns: p.Get("column").Required().Texts(),
			Compress: p.Get("isCompress").Bool(false), NestedStrings: true,
		},
		mayBeNone: p.Get("successOnNoPartition").Bool(false),
		strict:    p.Settings().Strict,
	}
	r.config.CurrentProject = p.Get("packageAuthorizedProject").Text("")
	if p.Get("splitMode").Choice("record", "record", "partition") == "partition" {
		r.config.SplitBy = odps.ByPartition
	}
	for _, element := range p.Get("partition").List() {
		filter, err := parsePartitionFilter(element.Text(""))
		if err != nil {
			element.Failf("%v", err)
		}
		r.filters = append(r.filters, filter)
	}
	for _, key := range []string{"preSql", "postSql"} {
		p.Get(key).Refuse("a reader changes nothing; run the statements before or after the job")
	}
	return r
}

// odpsSource is an odps.Reader that chooses partitions as DataX does.
type odpsSource struct {
	config            odps.Reader
	filters           []partitionFilter
	mayBeNone, strict bool
}

func (s odpsSource) Schema(ctx context.Context) (haul.Schema, error) { return oneshot.Schema(ctx, s) }

func (s odpsSource) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	return oneshot.Read(ctx, s, split, out)
}

func (s odpsSource) StartReader(ctx context.Context, env haul.Env) (haul.ReadCloser, error) {
	s.config.Choose = func(ctx context.Context, levels, specs []string) ([]string, error) {
		return s.choose(ctx, env.Logger, levels, specs)
	}
	return s.config.StartReader(ctx, env)
}

func (s odpsSource) choose(ctx context.Context, logger *slog.Logger, levels, specs []string) (chosen []string, err error) {
	switch {
	case len(levels) == 0 && len(s.filters) > 0:
		return nil, errors.New("it is not partitioned, yet a partition is given")
	case len(levels) > 0 && len(s.filters) == 0:
		return nil, fmt.Errorf(`a partition is required; for all of them, write "%s=*"`, strings.Join(levels, "=*,"))
	}
	var unmatched []string
	for _, filter := range s.filters {
		matched, err := filter.match(ctx, levels, specs)
		if err != nil {
			return nil, fmt.Errorf("partition %q: %w", filter.text, err)
		}
		chosen = append(chosen, matched...)
		if len(matched) == 0 {
			unmatched = append(unmatched, filter.text)
		}
	}
	switch {
	case len(unmatched) == 0:
	case !s.mayBeNone && (s.strict || len(chosen) == 0):
		return nil, fmt.Errorf("none of its %d partitions matches %q", len(specs), unmatched)
	default:
		logger.WarnContext(ctx, "no partition matches", "table", s.config.Table, "partition", unmatched)
	}
	return chosen, nil
}

// partitionFilter is one element of "partition": a condition, or a regular expression for each level.
type partitionFilter struct {
	text, condition string
	values          map[string]*regexp.Regexp // by the level's name in lower case
}

func parsePartitionFilter(text string) (f partitionFilter, err error) {
	f = partitionFilter{text: text, values: map[string]*regexp.Regexp{}}
	if condition, ok := strings.CutPrefix(strings.TrimSpace(text), partitionQueryHint); ok {
		f.condition = strings.Trim(condition, "; \t\r\n")
		if f.condition == "" {
			return f, errors.New("needs a condition after " + partitionQueryHint)
		}
		if strings.Contains(f.condition, ";") { // the driver would run what follows
			return f, errors.New("must be one condition, with no semicolon inside")
		}
		return f, nil
	}
	if strings.TrimSpace(text) == "*" {
		return f, nil
	}
	for part := range strings.SplitSeq(strings.NewReplacer("'", "", "/", ",").Replace(text), ",") {
		name, value, _ := strings.Cut(part, "=")
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
		if value == "" || f.values[name] != nil {
			return f, errors.New("must be name=value for each level, once")
		}
		if f.values[name], err = regexp.Compile("^(?:" + strings.NewReplacer(".*", ".*", "*", ".*").Replace(value) + ")$"); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f partitionFilter) match(ctx context.Context, levels, specs []string) (matched []string, err error) {
	if f.condition != "" {
		return f.query(ctx, levels, specs)
	}
	if len(f.values) == 0 {
		return specs, nil
	}
	patterns := make([]*regexp.Regexp, len(levels))
	for i, level := range levels {
		patterns[i] = f.values[strings.ToLower(level)]
	}
	if len(f.values) != len(levels) || slices.Contains(patterns, nil) {
		return nil, fmt.Errorf("it must name the levels %s, and no others", strings.Join(levels, ", "))
	}
	for _, spec := range specs {
		if slices.EqualFunc(patterns, partitionValues(levels, spec), (*regexp.Regexp).MatchString) {
			matched = append(matched, spec)
		}
	}
	return matched, nil
}

// partitionValues cuts at the levels' names, since a value may hold a comma.
func partitionValues(levels []string, spec string) []string {
	values := make([]string, len(levels))
	rest := strings.TrimPrefix(spec, levels[0]+"=")
	for i, next := range levels[1:] {
		values[i], rest, _ = strings.Cut(rest, ","+next+"=")
	}
	values[len(levels)-1] = rest
	return values
}

// query compares digits as numbers, as DataX does, and returns the specs as they are spelt.
func (f partitionFilter) query(ctx context.Context, levels, specs []string) (matched []string, err error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tx, err := db.BeginTx(ctx, nil) // keeps to one connection, which is the database
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // nothing is worth keeping
	columns := "partitionName TEXT"
	for _, level := range levels {
		columns += `, "` + strings.ReplaceAll(level, `"`, `""`) + `" NUMERIC`
	}
	if _, err := tx.ExecContext(ctx, "CREATE TABLE "+partitionTable+" ("+columns+")"); err != nil {
		return nil, err
	}
	for _, spec := range specs {
		row := []any{spec}
		for _, value := range partitionValues(levels, spec) {
			row = append(row, value)
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO "+partitionTable+" VALUES (?"+strings.Repeat(", ?", len(levels))+")", row...); err != nil {
			return nil, err
		}
	}
	rows, err := tx.QueryContext(ctx, "SELECT partitionName FROM "+partitionTable+" WHERE "+f.condition)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var spec string
		if err := rows.Scan(&spec); err != nil {
			return nil, err
		}
		matched = append(matched, spec)
	}
	return matched, rows.Err()
}

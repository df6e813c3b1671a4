package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// ranges cuts the key into about count pieces, at the values of a sample that the server has sorted.
// The pieces cover every value, so a poor sample costs balance and no rows.
func (s *source) ranges(ctx context.Context, k key, rows int64, count int) ([]piece, error) {
	list := strings.Join(k.expressions, ", ")
	samples := min(int64(count)*samplesPerSplit, maxSamples)
	query := s.selection(list, fmt.Sprintf("rand64() %% %d = 0", max(rows/samples, 1))) + "\nORDER BY " + list

	// A run is the samples that have one value.
	type run struct {
		literals []string
		before   int // the samples that are smaller
	}
	var runs []run
	var values, nulls int
	err := s.each(ctx, query, func(b *block, record haul.Record) {
		if record[0].IsNull() {
			nulls++
			return
		}
		literals := make([]string, len(record))
		for i, v := range record {
			literals[i] = b.types[i].Literal(v)
		}
		if len(runs) == 0 || !slices.Equal(literals, runs[len(runs)-1].literals) {
			runs = append(runs, run{literals, values})
		}
		values++
	})
	if err != nil || values == 0 {
		return []piece{{share: 1}}, err
	}

	var pieces []piece
	total := float64(values + nulls)
	count = max(count*values/(values+nulls), 1)
	lower, start, next := "", 0, 1
	for i := 1; i < len(runs) && next < count; i++ {
		end := values
		if i+1 < len(runs) {
			end = runs[i+1].before
		}
		// A cut goes to the nearer edge of the run that it falls in.
		middle := (runs[i].before + end) / 2
		if middle*count < next*values {
			continue
		}
		cut := runs[i]
		pieces = append(pieces, pieceWhere(and(lower, k.compare("<", cut.literals)), float64(cut.before-start)/total))
		lower, start = k.compare(">=", cut.literals), cut.before
		next = middle*count/values + 1
	}
	if k.nullable {
		operand := "(" + k.expressions[0] + ")"
		pieces = append(pieces, pieceWhere(operand+" IS NULL", float64(nulls)/total))
		if lower == "" {
			lower = operand + " IS NOT NULL"
		}
	}
	return append(pieces, pieceWhere(lower, float64(values-start)/total)), nil
}

func (k key) compare(operator string, literals []string) string {
	operands := make([]string, len(k.expressions))
	for i, expression := range k.expressions {
		operands[i] = "(" + expression + ")"
	}
	return table.CompareKey(operands, operator, literals)
}

func and(a, b string) string {
	if a == "" {
		return b
	}
	return a + " AND " + b
}

package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
)

// Max has the server find the highest number or date. Values of other types, such as text that
// the column converts, have another order there, and are all read.
func (s *source) Max(ctx context.Context, name string) (haul.Value, error) {
	at := slices.IndexFunc(s.columns, func(c Column) bool { return c.Name == name })
	if at < 0 {
		return haul.Null(), fmt.Errorf("the field %q is not read", name)
	}
	column, ordered := s.columns[at], "date"
	if column.Kind == haul.KindLong || column.Kind == haul.KindDecimal {
		column.Kind, ordered = haul.KindLong, "number"
	}
	one := *s
	var err error
	if one.paths, err = newPathTree([]Column{column}); err != nil {
		return haul.Null(), err
	}
	d := newDecoder([]Column{column}, one.paths, s.lenient)
	var high haul.Value
	see := func(document []byte) error {
		if record, err := d.decode(document); err == nil { // the copy rejects the others
			if v, err := convert(record[0], column.Kind, s.notation, s.zone); err == nil && table.CursorAbove(v, high) {
				high = v
			}
		}
		return nil
	}
	where := func(operator string, operand any) bson.D {
		return both(s.where, bson.D{{Key: name, Value: bson.D{{Key: operator, Value: operand}}}})
	}

	rest := s.where
	top := one.findOptions().SetSort(bson.D{{Key: name, Value: -1}}).SetLimit(1)
	if err := one.scan(ctx, search{filter: where("$type", ordered), opts: top}, see); err != nil {
		if _, refused := errors.AsType[driver.ServerError](err); !refused || errors.Is(err, haul.ErrRetryable) {
			return haul.Null(), err
		}
	} else if !high.IsNull() {
		rest = where("$not", bson.D{{Key: "$type", Value: ordered}})
	}
	err = one.scan(ctx, search{filter: rest, opts: one.findOptions()}, see)
	if err == nil && high.IsNull() && s.all {
		err = s.checkHasField(ctx, name)
	}
	return high, err
}

// checkHasField refuses a cursor that is misspelt, as far as documents can tell.
func (s *source) checkHasField(ctx context.Context, name string) error {
	var found [2]bool
	for i, filter := range []bson.D{{}, {{Key: name, Value: bson.D{{Key: "$exists", Value: true}}}}} {
		err := s.scan(ctx, search{filter: filter, opts: options.Find().SetProjection(idIndex).SetLimit(1)}, func([]byte) error {
			found[i] = true
			return nil
		})
		if err != nil {
			return err
		}
	}
	if found[0] && !found[1] {
		return fmt.Errorf("no document of %s has the field %q: name another as the cursor", s.name(), name)
	}
	return nil
}

// Horizon never claims to know all: clients set the values, and take their time to send them.
func (s *source) Horizon(ctx context.Context, name string) (h connector.Horizon, _ error) {
	g, err := s.hello(ctx, s.member)
	if err != nil {
		return h, err
	}
	if g.Secondary {
		g.Now = g.LastWrite.Date // it has seen nothing later
	}
	switch at := slices.IndexFunc(s.columns, func(c Column) bool { return c.Name == name }); {
	case at < 0:
		return h, fmt.Errorf("the field %q is not read", name)
	case s.columns[at].Kind != haul.KindLong && s.columns[at].Kind != haul.KindDecimal:
		h.Now = haul.Instant(g.Now)
	}
	if g.SetName == "" && g.Router == "" {
		return h, nil // a standalone server has no transactions
	}
	if h.Open, err = s.oldestTransaction(ctx, true); hasCode(err, codeUnauthorized) {
		h.Open, err = s.oldestTransaction(ctx, false)
	}
	if err != nil && !hasCode(err, codeUnauthorized) {
		return h, s.fail("ask for the transactions beside", err)
	}
	return h, nil
}

func (s *source) oldestTransaction(ctx context.Context, allUsers bool) (time.Duration, error) {
	cursor, err := s.admin().Aggregate(ctx, driver.Pipeline{
		{{Key: "$currentOp", Value: bson.D{{Key: "allUsers", Value: allUsers}, {Key: "idleSessions", Value: true}}}},
		{{Key: "$group", Value: append(byID(nil), bson.E{Key: "micros", Value: bson.D{{Key: "$max", Value: "$transaction.timeOpenMicros"}}})}},
	})
	var oldest []struct{ Micros int64 }
	if err == nil {
		err = cursor.All(ctx, &oldest)
	}
	if len(oldest) == 0 {
		return 0, err
	}
	return time.Duration(oldest[0].Micros) * time.Microsecond, err
}

// since is a filter that leaves out the numbers or dates below the range. It lets values of every
// other type through, as it does the few above the range, for the engine to judge.
func (s *source) since(r *haul.Range) (bson.Raw, error) {
	if r == nil || r.From.IsNull() {
		return nil, nil
	}
	var bound any
	if r.From.Kind() == haul.KindLong {
		bound, _ = r.From.Long()
	} else {
		from, err := r.From.Time()
		if err != nil {
			return nil, err
		}
		if r.From.Kind() != haul.KindInstant { // the earliest moment that may show this reading
			_, before := from.Add(-24 * time.Hour).In(s.zone).Zone()
			_, after := from.Add(24 * time.Hour).In(s.zone).Zone()
			from = from.Add(-time.Duration(max(before, after)) * time.Second)
		}
		bound = bson.DateTime(from.UnixMilli())
	}
	return bson.Marshal(bson.D{{Key: r.Column, Value: bson.D{{Key: "$not", Value: bson.D{{Key: "$lt", Value: bound}}}}}})
}

// narrowed returns the source with a further filter, if there is one.
func (s *source) narrowed(filter bson.Raw) *source {
	narrow := *s
	if filter != nil {
		narrow.where = both(s.where, filter)
	}
	return &narrow
}

func both(a, b any) bson.D { return bson.D{{Key: "$and", Value: bson.A{a, b}}} }

package incremental

import (
	"math"
	"slices"
	"time"

	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/record"
)

// position is a cursor's value: an integer, or the seconds and nanoseconds of a date kind. Nil is open.
type position [2]int64

// positionOf takes v as a cursor of the kind.
func positionOf(v record.Value, kind record.Kind, zone *time.Location) (*position, error) {
	v, err := v.Convert(kind, zone)
	if err != nil || v.IsNull() {
		return nil, err
	}
	if kind == record.KindLong {
		n, err := v.Long()
		return &position{n}, err
	}
	t, err := v.Time()
	return &position{t.Unix(), int64(t.Nanosecond())}, err
}

func (p *position) below(q *position) bool { return slices.Compare(p[:], q[:]) < 0 }

func (p *position) value(kind record.Kind) record.Value {
	if p == nil {
		return record.Value{}
	}
	switch kind {
	case record.KindDate:
		return record.Date(time.Unix(p[0], 0).UTC())
	case record.KindDateTime:
		return record.DateTime(time.Unix(p[0], p[1]).UTC())
	case record.KindInstant:
		return record.Instant(time.Unix(p[0], p[1]))
	}
	return record.Long(p[0])
}

// minus returns the position that is that many numbers, or that much time, below p.
func (p *position) minus(kind record.Kind, ids int64, span time.Duration) *position {
	switch {
	case p == nil:
		return nil
	case kind == record.KindLong:
		return &position{max(p[0], math.MinInt64+ids) - ids}
	}
	t := time.Unix(p[0], p[1]).Add(-span)
	switch {
	case !civil.InRange(t.Unix()):
		return nil
	case kind == record.KindDate:
		return &position{civil.Midnight(t.Unix())}
	}
	return &position{t.Unix(), int64(t.Nanosecond())}
}

// higher and lower take nil for a position below all others.
func higher(p, q *position) *position {
	if p == nil || q != nil && p.below(q) {
		return q
	}
	return p
}

func lower(p, q *position) *position {
	if higher(p, q) == p {
		return q
	}
	return p
}

// under reports whether p is below the lower bound, if there is one.
func (p *position) under(bound *position) bool { return bound != nil && (p == nil || p.below(bound)) }

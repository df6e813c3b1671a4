package mysql

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/record"
)

// zones has the sessionZone of each server and name that a run has met.
type zones struct{ sync.Map }

type zonesKey struct{}

func newZones(env haul.Env) *zones { return env.Shared(zonesKey{}, new(zones)).(*zones) }

func (known *zones) of(ctx context.Context, conn *sql.Conn) (*sessionZone, error) {
	var name string
	if err := conn.QueryRowContext(ctx, "SELECT CONCAT("+thisServer+", ' ', @@time_zone)").Scan(&name); err != nil {
		return nil, err
	}
	if z, found := known.Load(name); found {
		return z.(*sessionZone), nil
	}
	z, err := learnZone(ctx, conn, []sqlcore.Field{{Column: sqlcore.Column{Type: "timestamp"}}})
	if err != nil {
		return nil, err
	}
	known.Store(name, &z)
	return &z, nil
}

// date gives a record's TIMESTAMP its offset, and moves it to the clock, if any. Where nothing tells two moments apart, it is the first, as for the server.
func (z *sessionZone) date(row haul.Record, s pinned, clock *time.Location) {
	v := &row[s.at]
	if v.Kind() != haul.KindDateTime {
		return
	}
	offset := z.periods[0].offset
	if len(z.periods) > 1 {
		t, _ := v.Time() // it is a datetime, so there is no error
		reading := t.Unix()
		offset = z.offsetAt(reading - daySeconds)
		if later := z.offsetAt(reading + daySeconds); later != offset {
			pinned := s.pin > 0 && row[s.pin].Equal(haul.Long(reading-later))
			if pinned || z.offsetAt(reading-offset) != offset {
				offset = later
			}
		}
	}
	if clock == nil {
		*v = v.WithOffset(int(offset))
		return
	}
	t, _ := v.Time() // it is a datetime, so there is no error
	*v = record.ZonedDateTime(t.Add(-time.Duration(offset) * time.Second).In(clock))
}

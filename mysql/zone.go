package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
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

// Pin adds the moment of each TIMESTAMP that the query selects by name, if the zone's clocks ever change.
func (d readDialect) Pin(ctx context.Context, conn *sql.Conn, query string, schema haul.Schema) (string, error) {
	z, err := d.zones.of(ctx, conn)
	if err != nil || len(z.periods) <= 1 {
		return query, err
	}
	shape := statements.MySQL.Query(query)
	first, last := slices.Index(shape.Items, "*"), -1
	for i, item := range shape.Items {
		if item == "*" {
			last = i
		}
	}
	var pins strings.Builder
	for i, column := range schema {
		name := quote(column.Name)
		switch fromEnd := len(shape.Items) - len(schema) + i; {
		case !column.Zoned || len(shape.Items) == 0 || first < 0 && len(shape.Items) != len(schema):
			continue
		case first < 0 || i < first:
			name = shape.Items[i]
		case fromEnd > last:
			name = shape.Items[fromEnd]
		}
		if name != "" {
			fmt.Fprintf(&pins, "\n, CAST(FLOOR(UNIX_TIMESTAMP(%s)) AS SIGNED) AS %s%d\n", name, sqlcore.PinPrefix, i)
		}
	}
	return query[:shape.ItemsEnd] + pins.String() + query[shape.ItemsEnd:], nil
}

// stamp is a TIMESTAMP in a result. Its pin is the place of its moment, or zero.
type stamp struct{ at, pin int }

// stamps also returns how many of a result's columns come before the pins.
func stamps(decoders []decoder) (all []stamp, shown int) {
	pins := map[int]int{}
	for shown = len(decoders); shown > 0; shown-- {
		number, isPin := strings.CutPrefix(decoders[shown-1].Name, sqlcore.PinPrefix)
		at, err := strconv.Atoi(number)
		if !isPin || err != nil {
			break
		}
		pins[at] = shown - 1
	}
	for i, c := range decoders[:shown] {
		if c.Zoned {
			all = append(all, stamp{i, pins[i]})
		}
	}
	return all, shown
}

// date gives a record's TIMESTAMP its offset. Where nothing tells two moments apart, it is the first, as for the server.
func (z *sessionZone) date(record haul.Record, s stamp) {
	v := &record[s.at]
	if v.Kind() != haul.KindDateTime {
		return
	}
	offset := z.periods[0].offset
	if len(z.periods) > 1 {
		t, _ := v.Time() // it is a datetime, so there is no error
		reading := t.Unix()
		offset = z.offsetAt(reading - daySeconds)
		if later := z.offsetAt(reading + daySeconds); later != offset {
			pinned := s.pin > 0 && record[s.pin].Equal(haul.Long(reading-later))
			if pinned || z.offsetAt(reading-offset) != offset {
				offset = later
			}
		}
	}
	*v = v.WithOffset(int(offset))
}

package matrix

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/transform"
)

// sabotaged is a store whose reader's values pass through a fault.
type sabotaged struct {
	store
	fault func(haul.Record) (haul.Record, error)
}

func (s sabotaged) reader(tab *table) plugin {
	p := s.store.reader(tab)
	p.edit = func(job *haul.Job) { job.Streams[0].Transforms = []haul.Transform{transform.Func(s.fault)} }
	return p
}

func TestTheMatrixFindsFaults(t *testing.T) {
	change := func(change func(haul.Value) haul.Value) func(haul.Record) (haul.Record, error) {
		return func(row haul.Record) (haul.Record, error) {
			if !row[1].IsNull() {
				row[1] = change(row[1])
			}
			return row, nil
		}
	}
	moment := func(change func(time.Time) haul.Value) func(haul.Value) haul.Value {
		return func(v haul.Value) haul.Value { return change(must(v.Time())) }
	}
	for name, c := range map[string]struct {
		declared, want string
		fault          func(haul.Record) (haul.Record, error)
	}{
		"none":                        {"INTEGER", "", change(func(v haul.Value) haul.Value { return v })},
		"an integer through a double": {"INTEGER", "WRONG", change(func(v haul.Value) haul.Value { return haul.Long(int64(must(v.Double())) / 2 * 2) })},
		"the last bit of a double":    {"REAL", "WRONG", change(func(v haul.Value) haul.Value { return haul.Double(must(v.Double()) * (1 - 0x1p-53)) })},
		"trimmed text":                {"TEXT", "WRONG", change(func(v haul.Value) haul.Value { return haul.String(strings.TrimSuffix(v.String(), " ")) })},
		"NULL for a value":            {"BLOB", "WRONG", change(func(haul.Value) haul.Value { return haul.Null() })},
		"lost nanoseconds":            {"DATETIME", "WRONG", change(moment(func(t time.Time) haul.Value { return haul.DateTime(t.Truncate(time.Microsecond)) }))},
		"the host's zone":             {"TIMESTAMPTZ", "WRONG", change(moment(func(t time.Time) haul.Value { return haul.DateTime(t.In(hostZone)) }))},
		"a lost row": {"INTEGER", "UNACCOUNTED", func(row haul.Record) (haul.Record, error) {
			if row[1] == haul.Long(128) {
				return nil, nil
			}
			return row, nil
		}},
		"a needless bad row": {"INTEGER", "REJECTED", func(row haul.Record) (haul.Record, error) {
			if row[1] == haul.Long(128) {
				return nil, haul.BadRow("c001", errors.New("no"))
			}
			return row, nil
		}},
		"a bad row with no column": {"INTEGER", "BOOLEAN: NO COLUMN NAMED", func(row haul.Record) (haul.Record, error) {
			if row[1] == haul.Long(128) {
				return nil, errors.New("no")
			}
			return row, nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := entryNamed("sqlite")
			db := e.open(t)
			s := loadSource(t, side{e, sabotaged{db, c.fault}}, []*column{sqliteType(c.declared)})
			faults := s.copyToEach(t, side{e, db})
			if found := slices.ContainsFunc(faults, func(fault string) bool { return strings.Contains(fault, c.want) }); found != (c.want != "") {
				t.Errorf("got the faults %q, want %q", faults, c.want)
			}
		})
	}
}

func entryNamed(name string) entry {
	return entries[slices.IndexFunc(entries, func(e entry) bool { return e.name == name })]
}

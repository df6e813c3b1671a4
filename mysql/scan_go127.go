//go:build go1.27

package mysql

import (
	"database/sql"
	"database/sql/driver"

	"github.com/rowhaul/haul"
)

// slot is where the driver puts one column's cells without allocating.
type slot struct {
	// target points to one of the fields below: at first boxed, and then the one that suits what came in it.
	target any

	boxed    any
	text     sql.RawBytes
	long     int64
	unsigned uint64
	double   float64
}

// rowScanner takes cells straight from the driver's buffer.
func (d readDialect) rowScanner(rows driver.Rows, decoders []decoder, out haul.Auditor) scanRow {
	if prepared, ok := rows.(preparedRows); ok {
		rows = prepared.Rows
	}
	columns, ok := rows.(driver.RowsColumnScanner)
	if !ok {
		return d.boxedScanner(rows, decoders, out)
	}
	slots := make([]slot, len(decoders))
	for i := range slots {
		slots[i].target = &slots[i].boxed
	}
	return func(record haul.Record) (bad, failure error) {
		if err := columns.NextRow(); err != nil {
			return nil, err
		}
		for i := range slots {
			s, c := &slots[i], &decoders[i]
			err := columns.ScanColumn(driver.ScanContext{}, i, s.target)
			if err != nil { // a number cannot take NULL
				s.target = &s.boxed
				if err = columns.ScanColumn(driver.ScanContext{}, i, s.target); err != nil {
					return nil, err
				}
			}
			switch s.target.(type) {
			case *int64:
				record[i] = haul.Long(s.long)
			case *sql.RawBytes:
				record[i] = haul.Null()
				if s.text != nil {
					record[i], err = d.decodeText(c, s.text, out)
				}
			case *float64:
				record[i] = haul.Double(c.shown(s.double))
			case *uint64:
				record[i], err = c.unsigned(s.unsigned)
			default:
				record[i], err = d.decode(c, s.boxed, out)
				s.unbox(c)
			}
			if err != nil && bad == nil {
				bad = haul.BadRow(c.Name, err)
			}
		}
		return bad, nil
	}
}

// unbox chooses the next cell's target. After a NULL it stays boxed, since a failed scan costs more than a box.
func (s *slot) unbox(c *decoder) {
	switch s.boxed.(type) {
	case nil:
		return
	case int64:
		s.target = &s.long
	case []byte:
		s.target = &s.text
	case float64:
		s.target = &s.double
	}
	if c.bigUnsigned {
		s.target = &s.unsigned
	}
}

package odps

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"time"

	"github.com/aliyun/aliyun-odps-go-sdk/odps/datatype"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/civil"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errCut     = errors.New("the download ended early")
	errDamaged = errors.New("a row of the download is damaged")
	// errMiscounted means that rows which looked whole were not the ones sent.
	errMiscounted = errors.New("the rows of the download do not match its count or checksum")
	errHugeRow    = fmt.Errorf("a row is larger than %d MiB", maxRowBytes>>20)
	errYears      = errors.New("outside the years 1 to 9999")
)

// decoder reads a record stream. It parses a row in place, and again if the row was not all there.
type decoder struct {
	columns       []column
	zone          *time.Location
	nestedStrings bool
	// verbatim marks the STRING columns that give bytes for text that is not UTF-8.
	verbatim []bool

	source    io.Reader
	sourceErr error
	buffer    []byte
	unread    []byte // of buffer, from the start of a row
	rows      int64
	streamSum uint32

	// row is what next read, and lasts until it is called again. invalid says why it is a bad row.
	row     haul.Record
	invalid error

	rest     []byte // of unread
	fault    error  // once set, all reads give zero
	badValue error
	summed   []byte
	json     []byte
	keys     []haul.Value // of the maps being read
}

func (d *decoder) reset(source io.Reader) {
	if d.buffer == nil {
		d.buffer, d.row = make([]byte, 128<<10), make(haul.Record, len(d.columns))
	}
	d.source, d.sourceErr, d.unread, d.rows, d.streamSum = source, nil, nil, 0, 0
}

// next reads a row, and returns io.EOF only after a trailer that matches the rows.
func (d *decoder) next() error {
	for {
		err := d.parseRow()
		if !errors.Is(err, errCut) {
			return err
		}
		if err := d.fill(); err != nil {
			return err
		}
	}
}

// fill at least doubles what is known of the row, so that parsing it again stays linear.
func (d *decoder) fill() error {
	have := len(d.unread)
	switch {
	case errors.Is(d.sourceErr, io.EOF):
		return errCut
	case d.sourceErr != nil:
		return d.sourceErr
	case have >= maxRowBytes:
		return errHugeRow
	case 2*have > len(d.buffer):
		d.buffer = make([]byte, 2*have)
	}
	end := copy(d.buffer, d.unread)
	for end < max(2*have, 1) && d.sourceErr == nil {
		var n int
		n, d.sourceErr = d.source.Read(d.buffer[end:])
		end += n
	}
	d.unread = d.buffer[:end]
	return nil
}

func (d *decoder) parseRow() error {
	d.rest, d.fault, d.invalid, d.summed, d.json = d.unread, nil, nil, d.summed[:0], d.json[:0]
	clear(d.row)
	for {
		switch field := d.uvarint() >> 3; {
		case d.fault != nil:
			return d.fault
		case field == fieldRowEnd:
			return d.endRow()
		case field == fieldRowCount && len(d.summed) == 0:
			return d.endStream()
		case field == 0 || field > uint64(len(d.columns)):
			return errDamaged
		default:
			d.summed = binary.LittleEndian.AppendUint32(d.summed, uint32(field))
			c := &d.columns[field-1]
			d.badValue = nil
			if c.nested() {
				d.row[field-1] = d.value(c.dataType)
			} else {
				d.row[field-1] = d.scalar(c.dataType)
			}
			if d.badValue != nil && d.invalid == nil && (int(field) > len(d.verbatim) || !d.verbatim[field-1]) {
				d.invalid = haul.BadRow(c.name, d.badValue)
			}
		}
	}
}

func (d *decoder) value(t *dataType) haul.Value {
	if !t.nested() {
		return d.scalar(t)
	}
	start := len(d.json)
	d.appendJSON(t, false)
	return haul.RawString(d.json[start:])
}

func (d *decoder) endRow() error {
	sum := uint32(d.uvarint())
	if d.fault != nil {
		return d.fault
	}
	if sum != crc32.Checksum(d.summed, castagnoli) {
		return errDamaged
	}
	d.summed = binary.LittleEndian.AppendUint32(d.summed[:0], sum)
	d.streamSum = crc32.Update(d.streamSum, castagnoli, d.summed)
	d.unread = d.rest
	d.rows++
	return nil
}

func (d *decoder) endStream() error {
	rows, field, sum := protowire.DecodeZigZag(d.uvarint()), d.uvarint()>>3, uint32(d.uvarint())
	switch {
	case d.fault != nil:
		return d.fault
	case rows != d.rows || field != fieldStreamSum || sum != d.streamSum:
		return errMiscounted
	}
	return io.EOF
}

func (d *decoder) scalar(t *dataType) haul.Value {
	switch t.id {
	case datatype.TINYINT, datatype.SMALLINT, datatype.INT, datatype.BIGINT:
		return haul.Long(d.long())
	case datatype.BOOLEAN:
		b := byte(min(d.uvarint(), 1))
		d.summed = append(d.summed, b)
		return haul.Bool(b == 1)
	case datatype.FLOAT:
		if b := d.take(4); b != nil {
			return haul.Float(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case datatype.DOUBLE:
		if b := d.take(8); b != nil {
			return haul.Double(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case datatype.DATE:
		days := min(max(d.long(), math.MinInt32), math.MaxInt32)
		return haul.Date(d.moment(days*secondsPerDay, 0))
	case datatype.DATETIME:
		at := time.UnixMilli(d.long())
		return haul.Instant(d.moment(at.Unix(), int64(at.Nanosecond())))
	case datatype.TIMESTAMP, datatype.TIMESTAMP_NTZ:
		seconds, nanos := d.long(), protowire.DecodeZigZag(d.uvarint())
		d.summed = binary.LittleEndian.AppendUint32(d.summed, uint32(nanos))
		if t.id == datatype.TIMESTAMP {
			return haul.Instant(d.moment(seconds, nanos))
		}
		return haul.DateTime(d.moment(seconds, nanos))
	default:
		text := d.take(d.uvarint())
		v, err := haul.Parse(t.kind, text, nil)
		if err != nil {
			d.badValue = err
			return haul.Bytes(text)
		}
		return v
	}
	return haul.Null()
}

func (d *decoder) moment(seconds, nanos int64) time.Time {
	if !civil.InRange(seconds) {
		d.badValue = fmt.Errorf("%d seconds from 1970 is %w", seconds, errYears)
		seconds = 0
	}
	return time.Unix(seconds, nanos).UTC()
}

func (d *decoder) long() int64 {
	n := protowire.DecodeZigZag(d.uvarint())
	d.summed = binary.LittleEndian.AppendUint64(d.summed, uint64(n))
	return n
}

func (d *decoder) uvarint() uint64 {
	n, size := binary.Uvarint(d.rest)
	switch {
	case size == 0:
		d.fail(errCut)
	case size < 0:
		d.fail(errDamaged)
	default:
		d.rest = d.rest[size:]
	}
	return n
}

// take reads bytes that count toward the checksum as they are.
func (d *decoder) take(size uint64) []byte {
	switch {
	case size > maxRowBytes:
		d.fail(errDamaged)
	case size > uint64(len(d.rest)):
		d.fail(errCut)
	default:
		b := d.rest[:size]
		d.rest, d.summed = d.rest[size:], append(d.summed, b...)
		return b
	}
	return nil
}

func (d *decoder) fail(err error) { d.fault, d.rest = cmp.Or(d.fault, err), nil }

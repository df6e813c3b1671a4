package verify

import (
	"encoding/binary"
	"errors"

	"github.com/rowhaul/haul/run"
)

// digestRanges is how many ranges of keys a digest tells apart.
const digestRanges = 256

// Digest sums up rows in any order. The sums are kept for equal ranges of the key, which widen as
// keys spread, so that a difference can be placed without reading anything again.
type Digest struct {
	Rows int64
	// A key's range is its ordinal shifted right by Shift. Those from Low to High are in use, if Used.
	Shift     uint8
	Used      bool
	Low, High uint64
	Sums      [digestRanges]uint64
}

func (d *Digest) add(ordinal, hash uint64) {
	if at := ordinal >> d.Shift; !d.Used || at < d.Low || at > d.High {
		d.cover(ordinal)
	}
	d.Sums[ordinal>>d.Shift%digestRanges] += hash
}

func (d *Digest) cover(ordinal uint64) {
	if !d.Used {
		d.Used, d.Low, d.High = true, ordinal>>d.Shift, ordinal>>d.Shift
	}
	for max(d.High, ordinal>>d.Shift)-min(d.Low, ordinal>>d.Shift) >= digestRanges {
		d.widen()
	}
	d.Low, d.High = min(d.Low, ordinal>>d.Shift), max(d.High, ordinal>>d.Shift)
}

func (d *Digest) widen() {
	var sums [digestRanges]uint64
	for at, sum := range d.ranges {
		sums[at/2%digestRanges] += sum
	}
	d.Shift, d.Low, d.High, d.Sums = d.Shift+1, d.Low/2, d.High/2, sums
}

func (d *Digest) ranges(yield func(at, sum uint64) bool) {
	for i := uint64(0); d.Used && i <= d.High-d.Low; i++ {
		if !yield(d.Low+i, d.Sums[(d.Low+i)%digestRanges]) {
			return
		}
	}
}

// Merge adds the other's rows, or with a sign of -1 takes them away.
func (d *Digest) Merge(other *Digest, sign int64) {
	d.Rows += sign * other.Rows
	for d.Shift < other.Shift {
		d.widen()
	}
	for at, sum := range other.ranges {
		d.add(at<<other.Shift, uint64(sign)*sum)
	}
}

// differences returns the first and last ordinal of each run of ranges whose sums are not zero.
func (d *Digest) differences() (runs [][2]uint64) {
	for at, sum := range d.ranges {
		first, last := at<<d.Shift, (at+1)<<d.Shift-1
		switch {
		case sum == 0:
		case len(runs) > 0 && runs[len(runs)-1][1] == first-1:
			runs[len(runs)-1][1] = last
		default:
			runs = append(runs, [2]uint64{first, last})
		}
	}
	return runs
}

// Encode leaves out the ranges that are not in use.
func (d *Digest) Encode() []byte {
	data := binary.AppendUvarint(binary.AppendUvarint([]byte{d.Shift}, uint64(d.Rows)), d.Low)
	for _, sum := range d.ranges {
		data = binary.LittleEndian.AppendUint64(data, sum)
	}
	return data
}

// SumDigests adds up the digests of the splits.
func SumDigests(results []run.Result) (*Digest, error) {
	sum := new(Digest)
	for _, result := range results {
		part, err := decodeDigest(result.Digest)
		if err != nil {
			return nil, err
		}
		sum.Merge(part, 1)
	}
	return sum, nil
}

func decodeDigest(data []byte) (*Digest, error) {
	damaged := errors.New("a split's digest is missing or damaged")
	if len(data) == 0 || data[0] > 63 {
		return nil, damaged
	}
	d := &Digest{Shift: data[0]}
	rows, n := binary.Uvarint(data[1:])
	if n <= 0 {
		return nil, damaged
	}
	low, m := binary.Uvarint(data[1+n:])
	if m <= 0 {
		return nil, damaged
	}
	shift := d.Shift
	for data, d.Rows = data[1+n+m:], int64(rows); len(data) >= 8; data, low = data[8:], low+1 {
		d.add(low<<shift, binary.LittleEndian.Uint64(data))
	}
	return d, nil
}

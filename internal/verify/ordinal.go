package verify

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rowhaul/haul/record"
)

// ordinal maps a key to a number, and keeps the order. Keys that it cannot order share the place of zero.
func ordinal(v record.Value) uint64 {
	var n int64
	switch v.Kind() {
	case record.KindString, record.KindBytes:
		var first [8]byte
		copy(first[:], v.Raw())
		return binary.BigEndian.Uint64(first[:])
	case record.KindDecimal:
		whole, _, _ := bytes.Cut(v.Raw(), []byte("."))
		n, _ = record.RawString(whole).Long()
	case record.KindLong, record.KindBool:
		n, _ = v.Long()
	case record.KindTime:
		d, _ := v.Duration()
		n = int64(d)
	case record.KindDate, record.KindDateTime, record.KindInstant:
		t, _ := v.Time()
		n = t.Unix()
	}
	return uint64(n) ^ 1<<63
}

// spellOrdinal is the inverse of ordinal, as far as there is one.
func spellOrdinal(ordinal uint64, kind record.Kind) string {
	n := int64(ordinal ^ 1<<63)
	switch kind {
	case record.KindString, record.KindBytes:
		return fmt.Sprintf("%+q", strings.TrimRight(string(binary.BigEndian.AppendUint64(nil, ordinal)), "\x00"))
	case record.KindTime:
		return record.Time(time.Duration(n)).String()
	case record.KindDate:
		return record.Date(time.Unix(n, 0).UTC()).String()
	case record.KindDateTime:
		return record.DateTime(time.Unix(n, 0).UTC()).String()
	case record.KindInstant:
		return record.Instant(time.Unix(n, 0)).String()
	}
	return strconv.FormatInt(n, 10)
}

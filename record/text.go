package record

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/rowhaul/haul/internal/cell/civil"
)

// Append appends v's text form to dst, and nothing for NULL. It is the fast path for writers,
// and [Parse] reads it back exactly.
//
// The date kinds look like 2024-01-02, -838:59:59, 2024-01-02 10:20:30.5 and
// 2024-01-02T10:20:30.5Z. A double has the fewest digits that identify it, and an exponent only
// below 1e-6 and from 1e21. Bytes are appended as they are.
func (v Value) Append(dst []byte) []byte {
	switch v.kind {
	case KindLong:
		return strconv.AppendInt(dst, v.num, 10)
	case KindDouble:
		return appendDouble(dst, v.float())
	case KindBool:
		return strconv.AppendBool(dst, v.num != 0)
	case KindDate:
		return civil.AppendDate(dst, v.num)
	case KindTime:
		return civil.AppendDuration(dst, v.num)
	case KindDateTime:
		return civil.AppendDateTime(dst, v.num, v.nanos, ' ')
	case KindInstant:
		return append(civil.AppendDateTime(dst, v.num, v.nanos, 'T'), 'Z')
	default:
		return append(dst, v.text...)
	}
}

// String returns a copy of the text form that [Value.Append] describes, and "NULL" for NULL.
// It is for printing; [Value.Text] is for data.
func (v Value) String() string {
	switch v.kind {
	case KindNull:
		return "NULL"
	case KindString, KindBytes, KindDecimal:
		return strings.Clone(v.text)
	default:
		var buf [40]byte
		return string(v.Append(buf[:0]))
	}
}

// MarshalJSON writes NULL, bools, longs and finite doubles as JSON has them, bytes as a base64
// string, and the rest as strings, so that no parser rounds a decimal.
func (v Value) MarshalJSON() ([]byte, error) {
	switch {
	case v.kind == KindNull:
		return []byte("null"), nil
	case v.kind == KindBytes:
		return json.Marshal(base64.StdEncoding.EncodeToString(v.Raw()))
	case v.kind == KindLong, v.kind == KindBool, v.kind == KindDouble && finite(v.float()):
		return v.Append(nil), nil
	default:
		return json.Marshal(v.String())
	}
}

func appendDouble(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

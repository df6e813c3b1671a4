package mongo

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

// spelling is a form of Extended JSON.
type spelling int

const (
	relaxedForm spelling = iota
	// losslessForm is relaxed where that reads back with the same type.
	losslessForm
	canonicalForm
)

func formOf(canonical bool) spelling {
	if canonical {
		return canonicalForm
	}
	return relaxedForm
}

func appendJSON(dst []byte, v bsoncore.Value, canonical bool) ([]byte, error) {
	return appendSpelled(dst, v, formOf(canonical))
}

// appendSpelled appends v as Extended JSON, version 2. It leaves only rare types to the driver, whose
// encoder allocates for every value, and replaces invalid UTF-8 without a word.
func appendSpelled(dst []byte, v bsoncore.Value, form spelling) ([]byte, error) {
	canonical := form == canonicalForm
	switch v.Type {
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray:
		if form != relaxedForm {
			if key, _, _ := cutElement(v.Data[4:]); marksType(key) {
				return dst, fmt.Errorf("a field named %s would read back as a value of another type", key)
			}
		}
		return appendContainer(dst, v, form)
	case bsoncore.TypeString:
		return appendQuoted(dst, stringBytes(v))
	case bsoncore.TypeNull:
		return append(dst, "null"...), nil
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean()), nil
	case bsoncore.TypeInt32:
		return appendInteger(dst, `{"$numberInt":"`, v.AsInt64(), canonical), nil
	case bsoncore.TypeInt64:
		n := v.Int64()
		return appendInteger(dst, `{"$numberLong":"`, n, canonical || form == losslessForm && n >= math.MinInt32 && n <= math.MaxInt32), nil
	case bsoncore.TypeDouble:
		return appendDouble(dst, v.Double(), canonical), nil
	case bsoncore.TypeObjectID:
		return append(hex.AppendEncode(append(dst, `{"$oid":"`...), v.Data), `"}`...), nil
	case bsoncore.TypeDateTime:
		return appendDate(dst, v.DateTime(), canonical), nil
	case bsoncore.TypeDecimal128:
		// Beyond these exponents, plain digits are long or would read back as another spelling.
		if n := unpackDecimal(v.Decimal128()); !n.nan && !n.infinite && n.exponent <= 0 && n.exponent > -decimalDigits {
			return append(n.appendPlain(append(dst, `{"$numberDecimal":"`...)), `"}`...), nil
		}
	case bsoncore.TypeBinary:
		if subtype, data, ok := v.BinaryOK(); ok {
			dst = base64.StdEncoding.AppendEncode(append(dst, `{"$binary":{"base64":"`...), data)
			return append(hex.AppendEncode(append(dst, `","subType":"`...), []byte{subtype}), `"}}`...), nil
		}
	case 0:
		return dst, errDamaged
	}
	wrapped, err := bson.MarshalExtJSON(bson.D{{Key: "v", Value: bson.RawValue{Type: bson.Type(v.Type), Value: v.Data}}}, canonical, false)
	if err != nil {
		return dst, err
	}
	return append(dst, wrapped[len(`{"v":`):len(wrapped)-1]...), nil
}

func appendContainer(dst []byte, v bsoncore.Value, form spelling) (_ []byte, err error) {
	brackets := "[]"
	named := v.Type == bsoncore.TypeEmbeddedDocument
	if named {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	for name, item := range elements(v.Data) {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if named {
			if dst, err = appendQuoted(dst, name); err != nil {
				return dst, err
			}
			dst = append(dst, ':')
		}
		if dst, err = appendSpelled(dst, item, form); err != nil {
			return dst, err
		}
	}
	return append(dst, brackets[1]), nil
}

func appendQuoted(dst, text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return dst, errNotUTF8
	}
	return jsoncell.AppendString(dst, text), nil
}

func appendInteger(dst []byte, wrapper string, n int64, canonical bool) []byte {
	if !canonical {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(strconv.AppendInt(append(dst, wrapper...), n, 10), `"}`...)
}

func appendDouble(dst []byte, f float64, canonical bool) []byte {
	finite := !math.IsNaN(f) && !math.IsInf(f, 0)
	if canonical || !finite {
		dst = append(dst, `{"$numberDouble":"`...)
	}
	start := len(dst)
	dst = haul.Double(f).Append(dst)
	if finite && !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...) // or it would read back as an integer
	}
	if canonical || !finite {
		dst = append(dst, `"}`...)
	}
	return dst
}

func appendDate(dst []byte, millis int64, canonical bool) []byte {
	const year10000 = 253402300800000
	dst = append(dst, `{"$date":`...)
	if canonical || millis < 0 || millis >= year10000 {
		return append(appendInteger(dst, `{"$numberLong":"`, millis, true), '}')
	}
	return append(haul.Instant(time.UnixMilli(millis)).Append(append(dst, '"')), `"}`...)
}

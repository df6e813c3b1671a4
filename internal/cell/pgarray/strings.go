package pgarray

import (
	"bytes"
	"encoding/hex"
	"regexp"

	"github.com/rowhaul/haul/internal/cell/jsoncell"
	"github.com/rowhaul/haul/record"
)

var (
	hexString = regexp.MustCompile(`"\\\\x[0-9a-f]*"`)
	bitString = regexp.MustCompile(`"[01]+"`)
)

// IsBits reports whether elements of the type are strings of bits.
func IsBits(element string) bool { return element == "bit" || element == "varbit" }

// ToNumbers is [ToJSON] for a target whose elements are not strings. Bits are the number that they spell in binary.
func ToNumbers(source record.Column) func(record.Value) record.Value {
	if !IsBits(source.Native.Element) {
		return ToJSON(source)
	}
	return replacing(source, bitString, record.RawString, func(quoted []byte) []byte {
		number, _ := record.BitString(quoted[1:len(quoted)-1]).Convert(record.KindDecimal, nil) // all bits do
		return number.Append(nil)
	})
}

// ToStrings is [ToJSON] for a target whose elements are strings. An element that is JSON stays its text.
// A bytea gives its bytes, in Base64 if that is asked for; the result is then bytes, since it need not be UTF-8.
func ToStrings(source record.Column, base64 bool) func(record.Value) record.Value {
	if IsDocument(source.Native.Element) {
		source.Native.Element = "text"
	}
	if source.Native.Element != "bytea" {
		return ToJSON(source)
	}
	return replacing(source, hexString, record.Bytes, func(quoted []byte) []byte {
		data, _ := hex.AppendDecode(nil, quoted[len(`"\\x`):len(quoted)-1]) // the server prints whole bytes
		if base64 {
			return jsoncell.AppendValue(nil, record.Bytes(data))
		}
		return jsoncell.AppendString(nil, data)
	})
}

// replacing leaves JSON alone, so that what is read back for verifying is not converted twice.
func replacing(source record.Column, element *regexp.Regexp, as func([]byte) record.Value, replace func([]byte) []byte) func(record.Value) record.Value {
	return func(v record.Value) record.Value {
		if !bytes.HasPrefix(v.Raw(), []byte("{")) {
			return v
		}
		return as(element.ReplaceAllFunc(AppendJSON(nil, v.Raw(), source.Native.Element), replace))
	}
}

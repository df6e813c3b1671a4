package pgarray

import (
	"encoding/hex"
	"regexp"

	"github.com/rowhaul/haul/internal/cell/jsoncell"
	"github.com/rowhaul/haul/record"
)

var hexString = regexp.MustCompile(`"\\\\x[0-9a-f]*"`)

// ToStrings is [ToJSON] for a target whose elements are strings. An element that is JSON stays its text.
// A bytea gives its bytes, in Base64 if that is asked for; the result is then bytes, since it need not be UTF-8.
func ToStrings(source record.Column, base64 bool) func(record.Value) record.Value {
	if source.Native.Element == "json" || source.Native.Element == "jsonb" {
		source.Native.Element = "text"
	}
	toJSON := ToJSON(source)
	if toJSON == nil || source.Native.Element != "bytea" {
		return toJSON
	}
	return func(v record.Value) record.Value {
		if v.IsNull() {
			return v
		}
		return record.Bytes(hexString.ReplaceAllFunc(toJSON(v).Raw(), func(quoted []byte) []byte {
			data, _ := hex.AppendDecode(nil, quoted[len(`"\\x`):len(quoted)-1]) // the server prints whole bytes
			if base64 {
				return jsoncell.AppendValue(nil, record.Bytes(data))
			}
			return jsoncell.AppendString(nil, data)
		}))
	}
}

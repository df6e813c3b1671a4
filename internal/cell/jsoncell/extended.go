package jsoncell

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/rowhaul/haul"
)

// Unwrap returns the value that MongoDB's Extended JSON spells as an object of one key, such as
// {"$numberDecimal":"1.5"}. It is what a field of that type is read as, but that numbers stay text.
func Unwrap(key string, content []byte) (_ haul.Value, ok bool) {
	var text string
	var inner struct {
		Millis  string `json:"$numberLong"`
		Base64  []byte `json:"base64"`
		SubType string `json:"subType"`
	}
	isText := json.Unmarshal(content, &text) == nil && content[0] == '"'
	if !isText && json.Unmarshal(content, &inner) != nil {
		return haul.Null(), false
	}
	switch key {
	case "$numberDecimal", "$numberDouble", "$numberLong", "$numberInt", "$oid":
		return haul.String(text), isText
	case "$date":
		if millis, err := strconv.ParseInt(inner.Millis, 10, 64); err == nil {
			t := time.UnixMilli(millis).UTC()
			return haul.Instant(t), t.Year() >= 1 && t.Year() <= 9999
		}
		t, err := time.Parse(time.RFC3339Nano, text)
		return haul.Instant(t), err == nil
	case "$binary":
		if id := inner.Base64; len(id) == 16 && inner.SubType == "04" {
			return haul.String(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])), true
		}
		return haul.Bytes(inner.Base64), inner.SubType != ""
	}
	return haul.Null(), false
}

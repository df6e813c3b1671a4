package native

import (
	"encoding/base64"
	"regexp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

var (
	// binaryArray matches the type of an ORC, Parquet or MaxCompute array whose JSON has bytes in Base64.
	binaryArray  = regexp.MustCompile(`(?i)^(array<)+binary>`)
	base64String = regexp.MustCompile(`"[A-Za-z0-9+/=]*"`)
)

// innermost returns the type of an array's elements at the deepest level, or t if it is no array.
func (t *Type) innermost() *Type {
	for t.class == classArray {
		t = t.elements[0]
	}
	return t
}

// takesBase64 reports whether the source's elements must be decoded for the type.
func (t *Type) takesBase64(source haul.Column) bool {
	return t.class == classArray && t.innermost().Text() && binaryArray.MatchString(source.Native.Type)
}

// decodeBase64 gives bytes, since the JSON then need not be UTF-8.
func decodeBase64(array haul.Value) haul.Value {
	return haul.Bytes(base64String.ReplaceAllFunc(array.Raw(), func(quoted []byte) []byte {
		data, err := base64.StdEncoding.AppendDecode(nil, quoted[1:len(quoted)-1])
		if err != nil {
			return quoted // a transform has put it there
		}
		return jsoncell.AppendString(nil, data)
	}))
}

package hadoopio_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rowhaul/haul/format/rcfile"
	"github.com/rowhaul/haul/internal/test/formattest"
)

// columnarOf returns an RCFile with a row group for each list of cells, which are its only column.
func columnarOf(t *testing.T, groups ...[]string) []byte {
	_, data := load(t, "no-rows.rc")
	data = bytes.Replace(data, []byte("number\x014"), []byte("number\x011"), 1)
	for _, cells := range groups {
		var lengths, values []byte
		for _, cell := range cells {
			lengths, values = append(lengths, byte(len(cell))), append(values, cell...)
		}
		key := slices.Concat([]byte{byte(len(cells)), byte(len(values)), byte(len(values)), byte(len(lengths))}, lengths)
		data = slices.Concat(data, ints(len(key)+len(values), len(key), len(key)), key, values)
	}
	return data
}

func TestAnRCFileThatMayBeBinaryNeedsItsSerDeNamed(t *testing.T) {
	for name, groups := range map[string][][]string{
		"the ints 49 and 50":      {{"1", "2"}},
		"the smallint 12345":      {{"09"}},
		"the double 19.2":         {{"@3333333"}},
		"decimals":                {{"\x02\x01A", "\x02\x02AB"}},
		"a NULL among strings":    {{"some", "", "words"}},
		"a NULL in a later group": {{"some", "words"}, {""}},
	} {
		t.Run(name, func(t *testing.T) {
			data := columnarOf(t, groups...)
			formattest.Refuses(t, rcfile.Format{}, data, "LazyBinaryColumnarSerDe")
			if got := formattest.Records(t, rcfile.Format{TextSerDe: true}, data); len(got) != len(slices.Concat(groups...)) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestAnRCFileThatHasOneMeaningIsRead(t *testing.T) {
	for _, groups := range [][][]string{{{"1", "22"}, {"3"}}, {{"20250102"}}, {{"", "1", `\N`}}} {
		if got := formattest.Records(t, rcfile.Format{}, columnarOf(t, groups...)); len(got) != len(slices.Concat(groups...)) {
			t.Errorf("%q: got %v", groups, got)
		}
	}
}

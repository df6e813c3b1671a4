package jsoncell_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

func TestEveryCharacterReadsBack(t *testing.T) {
	text := []byte("数据")
	for c := range byte(128) {
		text = append(text, c, 'x')
	}
	quoted := jsoncell.AppendString(nil, text)
	var got string
	if err := json.Unmarshal(quoted, &got); err != nil || got != string(text) {
		t.Errorf("%s reads as %q, %v", quoted, got, err)
	}
}

func TestSpellingsAreFixedAndAllocateNothing(t *testing.T) {
	const want = `null true -1 0.5 "NaN" "/w==" "<\n\"" "\b\f\n\r\t\u001f"`
	values, controls := haul.Row(nil, true, -1, 0.5, math.NaN(), []byte{255}, "<\n\""), []byte("\b\f\n\r\t\x1f")
	got := make([]byte, 0, 100)
	allocations := testing.AllocsPerRun(10, func() {
		got = got[:0]
		for _, v := range values {
			got = append(jsoncell.AppendValue(got, v), ' ')
		}
		got = jsoncell.AppendString(got, controls)
	})
	if string(got) != want || allocations != 0 {
		t.Errorf("got %s in %v allocations, want %s in none", got, allocations, want)
	}
}

package file

import (
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

func TestABitStringIsStillOneAfterItWasPutAside(t *testing.T) {
	var s piles
	var p pile
	want := haul.Record{record.BitString([]byte("0101")), haul.String("0101")}
	s.add(&p, want)
	var got haul.Record
	err := s.replay(&p, len(want), func(batch []haul.Record) error {
		got = batch[0].Clone()
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

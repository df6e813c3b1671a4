package sqlcore

import (
	"testing"
	"time"
)

func TestOnlyAServerThatIsNeverQuickIsFar(t *testing.T) {
	for _, c := range []struct {
		milliseconds []time.Duration
		far          bool
	}{
		{nil, false},
		{[]time.Duration{30, 9}, false},
		{[]time.Duration{30, 1, 9, 9, 9, 9}, false},
		{[]time.Duration{21, 20, 25, 20}, true},
	} {
		var d distance
		for _, took := range c.milliseconds {
			d.observe(took * time.Millisecond)
		}
		if d.far() != c.far {
			t.Errorf("after replies in %d ms, far is %v", c.milliseconds, !c.far)
		}
	}
}

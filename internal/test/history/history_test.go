package history

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	histories = flag.Int("histories", 4*len(shapes), "how many months to play")
	first     = flag.Uint64("first", 0, "the seed of the first")
	last      = flag.Int("last", len(shapes), "play only that many kinds of job, from the end of their list")
)

const (
	days = 30
	// atOnce is more than there are cores, since some of the time goes to the disk.
	atOnce = 3
	// diaryShown is how many of the last events a failure shows.
	diaryShown = 12
)

// tally counts what has happened, by name.
type tally map[string]int

func TestAfterEverySuccessTheTargetEqualsTheModel(t *testing.T) {
	var (
		mu    sync.Mutex
		total = tally{}
		pool  errgroup.Group
	)
	pool.SetLimit(atOnce)
	for seed := *first; seed < *first+uint64(*histories); seed++ {
		pool.Go(func() error {
			t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					played := play(t, seed, shapes[len(shapes)-*last:])
					mu.Lock()
					defer mu.Unlock()
					for event, n := range played {
						total[event] += n
					}
				})
			})
			return nil
		})
	}
	_ = pool.Wait() // failures go to t
	for _, event := range slices.Sorted(maps.Keys(total)) {
		fmt.Printf("%8d %s\n", total[event], event)
	}
	for _, event := range []string{"successes", "killed", "overlapped", "rerun", "abandoned", "wrong variable", "left until the next night", "failed and left the old rows", "rows deleted by a mirror"} {
		if total[event] == 0 && *last == len(shapes) && *histories >= 4*len(shapes) && total["histories"] == *histories {
			t.Errorf("in no history: %s", event)
		}
	}
}

// These seeds have each found a fault that is too rare for the first few. They chose among the shapes that there were then.
func TestHistoriesThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{1648, 3505, 4945, 5072, 6800, 6972, 8028} {
		synctest.Test(t, func(t *testing.T) { play(t, seed, shapes[:16]) })
	}
	for _, seed := range []uint64{619, 781, 1599} {
		synctest.Test(t, func(t *testing.T) { play(t, seed, shapes[:20]) })
	}
}

func play(t *testing.T, seed uint64, among []shape) tally {
	time.Sleep(time.Until(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)))
	m := newMonth(t.Context(), seed, among[seed%uint64(len(among))], t.TempDir())
	m.fail(m.create())
	m.play(days)
	m.fail(m.close())
	m.tally["histories"]++
	if m.fault != nil {
		kind, _, _ := strings.Cut(m.fault.Error(), ":")
		m.tally["FAULT "+kind]++
		t.Errorf("%s, cursor %q, with a state %t: %v\n%s", m.name, m.cursor, m.state != nil, m.fault, strings.Join(m.diary[max(len(m.diary)-diaryShown, 0):], "\n"))
	}
	return m.tally
}

package clickhouse

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/store/retry"
)

// The server refuses two queries with one ID. So a lock is two IDs, which its holder keeps busy with
// queries that sleep, and that end in turn. That needs no privilege, and a dead run's lapse by themselves.

const (
	// defaultTurn is the time from the end of one of the queries to that of the other.
	defaultTurn = 8 * time.Second
	nap         = 100 * time.Millisecond
	// maxLocks is how many a run takes on one server, which allows only so many queries at once.
	// Two runs of one job meet at the first.
	maxLocks = 8
)

var errLockLost = errors.New("the queries that held it have ended")

// locksOn is the key under which a run's streams count their locks on a server.
type locksOn struct{ address string }

func (t *target) lock(ctx context.Context, place connector.Place, part string) (connector.Lock, error) {
	room := min(maxLocks, (t.conn.Stats().MaxOpenConns-t.env.Workers)/2)
	if room < 1 {
		return nil, errors.New("keeping other runs out takes two connections beside the workers': raise the Conn's MaxOpenConns")
	}
	if t.env.Shared(locksOn{place.Address}, new(atomic.Int64)).(*atomic.Int64).Add(1) > int64(room) {
		return new(queryLock), nil
	}
	name := fmt.Sprintf("haul_lock_%.12x_", sha256.Sum256([]byte(place.Name+"\x00"+part)))
	var l *queryLock
	err := retry.Policy{First: 3 * nap, Within: 3 * t.turn}.Until(ctx, func() (bool, error) {
		l = &queryLock{client: t.client, ids: [2]string{name + "0", name + "1"}}
		return l.take(ctx)
	})
	switch {
	case errors.Is(err, retry.ErrGaveUp):
		return nil, haul.ErrBusy
	case err != nil:
		return nil, err
	}
	return l, nil
}

// queryLock is a [connector.Lock]. Its zero value holds nothing.
type queryLock struct {
	*client
	ids     [2]string
	stop    context.CancelFunc
	holding sync.WaitGroup

	mu sync.Mutex
	// until is when each query ends, once it has been seen to run.
	until [2]time.Time
	// taken says that both have been seen. Behind a balancer they may never be, and the run goes on without that.
	taken bool
	lost  error
}

func (l *queryLock) take(ctx context.Context) (bool, error) {
	asking, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, id := range l.ids {
		if running, err := l.running(asking, id); running || err != nil {
			return false, err
		}
	}
	var holding context.Context
	holding, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	began := time.Now()
	for i := range l.ids {
		l.holding.Go(func() { l.hold(holding, i, began.Add(time.Duration(i+1)*l.turn)) })
	}
	for {
		err := step.Sleep(ctx, nap/4)
		l.mu.Lock()
		taken, err := l.taken || time.Since(began) > l.turn, cmp.Or(err, l.lost)
		l.mu.Unlock()
		switch {
		case err != nil:
			_ = l.Release(ctx) // it never fails
			if hasCode(err, codeSameQueryID) {
				return false, nil
			}
			return false, err
		case taken:
			return true, nil
		}
	}
}

// hold keeps one of the IDs busy. Its first query is to end at end.
func (l *queryLock) hold(ctx context.Context, i int, end time.Time) {
	settings := ch.Settings{"max_block_size": 1, "max_execution_time": 0, "replace_running_query": 0, "use_query_cache": 0}
	for {
		for !time.Now().Before(end) {
			end = end.Add(2 * l.turn)
		}
		seeking, stop := context.WithCancel(ctx)
		var sought sync.WaitGroup
		sought.Go(func() { l.seek(seeking, i, end) })
		query := fmt.Sprintf("SELECT count() FROM (SELECT sleep(%g) AS s FROM numbers(%d)) WHERE s = 0", nap.Seconds(), time.Until(end)/nap+1)
		err := l.runWith(withID(ctx, l.ids[i]), query, settings)
		stop()
		sought.Wait()
		if ctx.Err() != nil || !l.note(i, time.Time{}, err) || err != nil && step.Sleep(ctx, nap) != nil {
			return
		}
	}
}

// seek waits until the query is seen to run, since it says nothing until it ends. It takes more than
// one sight, as another run's question has the ID for a moment too.
func (l *queryLock) seek(ctx context.Context, i int, end time.Time) {
	const sights = 3
	for seen, pause := 0, nap; seen < sights; {
		if step.Sleep(ctx, pause) != nil {
			return
		}
		if running, _ := l.running(ctx, l.ids[i]); running {
			seen, pause = seen+1, nap
		} else {
			seen, pause = 0, min(2*pause, l.turn/8)
		}
	}
	l.note(i, end, nil)
}

// note records until when an ID is held, and reports whether the other has kept the lock meanwhile.
func (l *queryLock) note(i int, until time.Time, err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until[i] = until
	switch {
	case l.lost != nil:
	case !l.taken:
		l.lost, l.taken = err, !l.until[0].IsZero() && !l.until[1].IsZero()
	case time.Now().After(l.until[1-i]):
		l.lost = errors.Join(errLockLost, err)
	}
	return l.lost == nil
}

func (l *queryLock) Check(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); l.taken && l.lost == nil && now.After(l.until[0]) && now.After(l.until[1]) {
		l.lost = errLockLost
	}
	return l.lost
}

func (l *queryLock) Release(context.Context) error {
	if l.stop != nil {
		l.stop()
		l.holding.Wait()
	}
	return nil
}

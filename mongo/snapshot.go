package mongo

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
)

// majorityWait bounds the wait for most members to have a moment, which they may never do while one is down.
const majorityWait = 5 * time.Second

// snapshotGoneCodes are SnapshotTooOld and SnapshotUnavailable.
var snapshotGoneCodes = []int{239, 246}

// moment is the cluster time at which a run's readers of one server read. It is zero until the first split.
type moment struct {
	mu sync.Mutex
	at bson.Timestamp
}

type momentOf struct{ server string }

// snapshot is one collection's use of a moment, which the server keeps for five minutes by default.
type snapshot struct {
	env haul.Env

	mu    sync.Mutex
	asked bool
	at    *bson.Timestamp
	// missed says that some documents were read as they were later.
	missed atomic.Bool
}

func (s *snapshot) held() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at != nil && !s.missed.Load()
}

// moment returns nil if the documents are to be read as they are now.
func (s *source) moment(ctx context.Context) (_ *bson.Timestamp, err error) {
	if s.snapshot == nil || s.snapshot.missed.Load() {
		return nil, nil
	}
	s.snapshot.mu.Lock()
	defer s.snapshot.mu.Unlock()
	if !s.snapshot.asked {
		s.snapshot.at, err = s.findMoment(ctx)
		s.snapshot.asked = err == nil
	}
	return s.snapshot.at, err
}

// findMoment takes the last write, and not the last that most members have, which may be long ago.
func (s *source) findMoment(ctx context.Context) (*bson.Timestamp, error) {
	g, err := s.hello(ctx, s.member)
	if err != nil || g.Applied.IsZero() {
		return nil, err
	}
	shared := s.snapshot.env.Shared(momentOf{g.server()}, new(moment)).(*moment)
	shared.mu.Lock()
	if shared.at.IsZero() {
		shared.at = g.Applied
	}
	at := shared.at
	shared.mu.Unlock()

	probing, cancel := context.WithTimeout(ctx, majorityWait)
	defer cancel()
	first := options.Find().SetHint(idIndex).SetProjection(idIndex).SetLimit(1)
	err = s.scan(probing, search{filter: bson.D{}, opts: first, at: &at}, func([]byte) error { return nil })
	_, refused := errors.AsType[driver.ServerError](err)
	switch {
	case err == nil:
		return &at, nil
	case ctx.Err() != nil, probing.Err() == nil && (!refused || driver.IsNetworkError(err)):
		return nil, err
	}
	s.log.Info("the collection is not read at one moment", "collection", s.name(), "cause", err)
	return nil, nil
}

// readRange reads at the run's moment for as long as the server has it, and then goes on from the
// last _id. A query that is left to its own index has no such order to go on in, and is read as it is now.
func (s *source) readRange(ctx context.Context, bounds idRange, use func(document []byte) error) error {
	at, err := s.moment(ctx)
	if err != nil {
		return err
	}
	if at != nil && bounds.From == nil && bounds.Before == nil && len(s.where) > 0 {
		s.snapshot.missed.Store(true)
		at = nil
	}
	if at == nil {
		return s.scanRange(ctx, bounds, nil, use)
	}
	s = new(*s)
	s.needsID = true
	var last bson.RawValue
	err = s.scanRange(ctx, bounds, at, func(document []byte) error {
		id := bson.Raw(document).Lookup("_id")
		last.Type, last.Value = id.Type, append(last.Value[:0], id.Value...)
		return use(document)
	})
	if !hasCode(err, snapshotGoneCodes...) {
		return err
	}
	if !s.snapshot.missed.Swap(true) {
		s.log.Warn("the server no longer has the moment at which the run began, so the rest is read as it is now; "+
			"minSnapshotHistoryWindowInSeconds says how long it keeps one", "collection", s.name())
	}
	switch last.Type {
	case 0:
	case bson.TypeMaxKey:
		return nil
	default:
		if bounds.From, err = bson.Marshal(byID(last)); err != nil {
			return err
		}
	}
	return s.scanRange(ctx, bounds, nil, func(document []byte) error {
		if last.Type != 0 && last.Equal(bson.Raw(document).Lookup("_id")) {
			return nil
		}
		return use(document)
	})
}

func (s *source) scanRange(ctx context.Context, bounds idRange, at *bson.Timestamp, use func(document []byte) error) error {
	for _, search := range s.searches(bounds) {
		search.at = at
		if at != nil {
			search.opts.SetHint(idIndex)
		}
		if err := s.scan(ctx, search, use); err != nil {
			return err
		}
	}
	return nil
}

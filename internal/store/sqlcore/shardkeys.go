package sqlcore

import (
	"context"
	"database/sql"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

var _ connector.ShardChecker = (*reader)(nil)

const (
	// sampledKeys is how many of each shard's lowest keys are compared. Shards that number their rows on their own share those.
	sampledKeys = 1000
	// seedRows is how many rows every shard may have been given at its start.
	seedRows = 100
)

// RepeatsKeys first looks past the job's condition, as a row of today may have the key of another shard's older row.
func (r *reader) RepeatsKeys(ctx context.Context) (bool, error) {
	repeats, err := r.repeatedKeys(ctx, "")
	if err == nil && repeats > 0 && repeats <= seedRows && r.Where != "" {
		repeats, err = r.repeatedKeys(ctx, r.where())
	}
	return repeats > 0, err
}

func (r *reader) repeatedKeys(ctx context.Context, where string) (int, error) {
	seen := keySet{shards: map[string]int{}, repeated: map[string]bool{}}
	for i, s := range r.sources {
		if err := r.inspect(ctx, s); err != nil {
			return 0, r.inShard(i, err)
		}
		key := Join(s.schema.Key(), ", ", r.dialect.Quote)
		query := r.dialect.SQL().Page("SELECT "+key+" FROM "+s.from+where, key, 0, sampledKeys)
		seen.shard = i
		err := s.server.withTimeout(ctx, planTimeout, func(ctx context.Context, conn *sql.Conn) error {
			return r.dialect.Scan(ctx, conn, query, nil, &seen)
		})
		if err != nil {
			return 0, r.inShard(i, err)
		}
	}
	return len(seen.repeated), nil
}

// keySet notes in which shard it has seen each key.
type keySet struct {
	shards   map[string]int
	shard    int
	repeated map[string]bool
}

func (k *keySet) Emit(record haul.Record) error {
	key := Join(record, "\x00", haul.Value.String) + "\x00" // a copy, also of one value
	if shard, seen := k.shards[key]; seen && shard != k.shard {
		k.repeated[key] = true
	}
	k.shards[key] = k.shard
	return nil
}

func (*keySet) Reject(haul.Record, error) error { return nil }
func (*keySet) Note(string, int64)              {}

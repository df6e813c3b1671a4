package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
)

// displace makes room for a mirror's documents whose value in a further unique index another still has, and
// reports whether it has. That other is gone from the source or has changed there, so it is due to be deleted or
// rewritten anyway. If the source itself has the value twice, the count at the end of the run fails it.
func (s *sink) displace(ctx context.Context, refusals []driver.BulkWriteError) (bool, error) {
	duplicate := func(r driver.BulkWriteError) bool { return r.Code == codeDuplicateKey }
	if s.mode != Mirror || s.config.Mode != Replace || s.env.Lenient || s.env.Distributed || !slices.ContainsFunc(refusals, duplicate) {
		return false, nil
	}
	if countable, err := s.countable(ctx); !countable {
		return false, err
	}
	indexes, err := s.indexes(ctx)
	// The server tells only a collation's sort key, and a partial index does not hold all that have the value.
	if err != nil || slices.ContainsFunc(indexes, func(i index) bool { return i.Collation != nil || i.Unique && i.Partial != nil }) {
		return false, err
	}
	var deleted int64
	for _, r := range refusals {
		value, _ := r.Raw.Lookup("keyValue").DocumentOK()
		fields, _ := value.Elements()
		var filter bson.D
		for _, field := range fields {
			filter = append(filter, bson.E{Key: field.Key(), Value: bson.D{{Key: "$eq", Value: field.Value()}, {Key: "$exists", Value: true}}})
		}
		if !duplicate(r) || len(filter) == 0 {
			continue
		}
		result, err := s.collection.DeleteOne(ctx, filter)
		if err != nil {
			return false, s.fail("delete from", err)
		}
		deleted += result.DeletedCount
	}
	if deleted > 0 {
		s.task.Note("documents deleted early, since another has taken their unique value", deleted)
	}
	return deleted > 0, nil
}

package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
)

const (
	// planTimeout bounds each step of planning.
	planTimeout  = time.Minute
	minSplitRows = 1000

	samplesPerSplit = 200
	maxSamples      = 20_000
	// sampleShare keeps a sample under the twentieth of a collection from which the server stops
	// picking at random, and scans.
	sampleShare = 25
	// selectiveShare: ranges of _id visit every document and use no other index, which does not pay
	// for a query that matches fewer than one in this many.
	selectiveShare = 5
)

var idIndex = bson.D{{Key: "_id", Value: 1}}

// idRange is a split's body. Its bounds are documents {_id: value} in BSON, and either may be absent.
//
// They are positions in the _id index, not a filter: $gte and $lt match one BSON type only, while
// the index orders all types, under the collection's collation.
type idRange struct {
	Version int    `json:"version"`
	From    []byte `json:"from,omitempty"`
	Before  []byte `json:"before,omitempty"`
	// Since is an incremental load's filter, in BSON.
	Since []byte `json:"since,omitempty"`
	// Collection is the UUID of the collection that was cut, if the user may know it.
	Collection []byte `json:"collection,omitempty"`
}

// search is one find command.
type search struct {
	filter bson.D
	opts   *options.FindOptionsBuilder
	// at is the moment to read at, if not now.
	at *bson.Timestamp
}

// searches returns the commands that together read the range.
func (s *source) searches(r idRange) []search {
	opts := s.findOptions()
	searches := []search{{filter: s.where, opts: opts}}
	if r.From != nil {
		opts.SetHint(idIndex).SetMin(bson.Raw(r.From))
	}
	if r.Before != nil {
		opts.SetHint(idIndex).SetMax(bson.Raw(r.Before))
	} else if r.From != nil {
		// Even an open range ends before MaxKey, which may be an _id too.
		last := bson.D{{Key: "_id", Value: bson.MaxKey{}}}
		opts.SetMax(last)
		searches = append(searches, search{filter: both(last, s.where), opts: s.findOptions()})
	}
	return searches
}

// Split cuts at the quantiles of a random sample, so its cost does not grow with the collection.
func (s *source) Split(ctx context.Context, req haul.SplitRequest) ([]haul.Split, error) {
	since, err := s.since(req.Range)
	if err != nil {
		return nil, err
	}
	var whole haul.Split
	if since != nil {
		if whole, err = haul.NewSplit(idRange{Version: formatVersion, Since: since}); err != nil {
			return nil, err
		}
	}
	if s.kind != "collection" {
		return []haul.Split{whole}, nil
	}
	planning, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	splits, err := s.narrowed(since).cut(planning, req, whole)
	if err == nil {
		return splits, nil
	}
	// Some queries, such as $text, cannot run on a sample, and some collections have no _id index.
	_, refused := errors.AsType[driver.ServerError](err)
	if ctx.Err() != nil || !refused && planning.Err() == nil {
		return nil, s.fail("split", err)
	}
	s.log.Warn("one worker reads the collection, because it cannot be split", "collection", s.name(), "cause", err)
	return []haul.Split{whole}, nil
}

func (s *source) cut(ctx context.Context, req haul.SplitRequest, whole haul.Split) ([]haul.Split, error) {
	total, err := s.collection.EstimatedDocumentCount(ctx)
	if err != nil {
		return nil, err
	}
	pieces := int64(req.Pieces(total, minSplitRows))
	size := min(pieces*samplesPerSplit, maxSamples, total/sampleShare)
	if pieces == 1 || size == 0 {
		if len(s.where) == 0 {
			whole.Rows = total
		}
		return []haul.Split{whole}, nil
	}
	ids, err := s.sample(ctx, size)
	if err != nil {
		return nil, err
	}
	rows, matches := total, int64(len(ids))
	if len(s.where) > 0 {
		rows = total * matches / size
	}
	if matches*selectiveShare < size && (req.MaxRows == 0 || rows <= req.MaxRows) {
		s.log.Info("one worker reads the collection, because the query matches little of it", "collection", s.name())
		whole.Rows = rows
		return []haul.Split{whole}, nil
	}
	probe := options.FindOne().SetHint(idIndex).SetMin(ids[0]).SetProjection(idIndex)
	if err := s.collection.FindOne(ctx, bson.D{}, probe).Err(); err != nil && !errors.Is(err, driver.ErrNoDocuments) {
		return nil, err
	}

	all := idRange{Version: formatVersion}
	if err := whole.Decode(&all); err != nil {
		return nil, err
	}
	if all.Collection, err = s.uuid(ctx); err != nil {
		return nil, err
	}
	splits := make([]haul.Split, min(req.Pieces(rows, minSplitRows), len(ids)))
	for i := range splits {
		bounds := all
		if i > 0 {
			bounds.From = ids[i*len(ids)/len(splits)]
		}
		if i+1 < len(splits) {
			bounds.Before = ids[(i+1)*len(ids)/len(splits)]
		}
		if splits[i], err = haul.NewSplit(bounds); err != nil {
			return nil, err
		}
		splits[i].Rows = rows / int64(len(splits))
	}
	return splits, nil
}

// uuid tells a collection from another that takes its name. It is nil if the user may not list collections.
func (c *connection) uuid(ctx context.Context) ([]byte, error) {
	found, err := c.collection.Database().ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: c.collection.Name()}})
	switch {
	case hasCode(err, codeUnauthorized):
		return nil, nil
	case err != nil:
		return nil, err
	case len(found) == 0 || found[0].UUID == nil:
		return []byte{}, nil
	}
	return found[0].UUID.Data, nil
}

// checkSameCollection refuses to mix the ranges of two collections, in which one document may have two ids.
func (s *source) checkSameCollection(ctx context.Context, then []byte) error {
	if then == nil {
		return nil
	}
	switch now, err := s.uuid(ctx); {
	case err != nil:
		return s.fail("look up", err)
	case now != nil && !slices.Equal(now, then):
		return fmt.Errorf("%w: collection %s was dropped or replaced", haul.ErrSourceChanged, s.name())
	}
	return nil
}

// sample draws documents, and returns the distinct _id of those that match, in the server's order.
func (s *source) sample(ctx context.Context, size int64) (ids []bson.Raw, _ error) {
	cursor, err := s.collection.Aggregate(ctx, driver.Pipeline{
		{{Key: "$sample", Value: bson.D{{Key: "size", Value: size}}}},
		{{Key: "$match", Value: s.where}},
		{{Key: "$group", Value: bson.D{{Key: "_id", Value: "$_id"}}}},
		{{Key: "$sort", Value: idIndex}},
	})
	if err != nil {
		return nil, err
	}
	err = cursor.All(ctx, &ids)
	// No range can begin at MaxKey.
	return slices.DeleteFunc(ids, func(id bson.Raw) bool { return id.Lookup("_id").Type == bson.TypeMaxKey }), err
}

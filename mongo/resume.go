package mongo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// A resumable run has a collection of markers: one for each split that was begun, and one that says
// that the run is open. An attempt takes its split's marker over, and may write while it owns it.
// It makes the _id of documents that have none, in series that it lists in the marker before their
// first use. So what an attempt that did not commit has left can be found and deleted.

const (
	// formatVersion is that of splits, markers, tokens and receipts.
	formatVersion = 1
	// stagedVersion is that of a staged load's token, which no release may take for one that writes in place.
	stagedVersion = 2
	openMarker    = "open"
	markersPrefix = "haul_"
)

var errSuperseded = haul.Retryable(errors.New("another attempt has taken the split over, or the run has ended"))

type marker struct {
	Version int           `bson:"version"`
	Owner   bson.ObjectID `bson:"owner"`
	// Series are those of every attempt, and Kept those of the one that committed.
	Series  []series `bson:"series"`
	Kept    []series `bson:"kept"`
	Summary string   `bson:"summary"`
}

type receipt struct {
	Version int      `json:"version"`
	Series  []series `json:"series"`
}

func byID(id any) bson.D { return bson.D{{Key: "_id", Value: id}} }

func (t *target) openMarkers(ctx context.Context) error {
	err := t.markers.Drop(ctx) // those of an earlier run with this ID would pass for commits
	if err == nil {
		open := bson.D{{Key: "version", Value: formatVersion}, {Key: "collection", Value: t.collection.Name()}}
		if t.replaces() || t.mode == Refresh || t.mode == Mirror {
			open = append(open, bson.E{Key: "scope", Value: t.scope})
		}
		_, err = t.markers.InsertOne(ctx, append(byID(openMarker), open...))
	}
	if err != nil {
		return t.fail("create "+t.markers.Name()+", which resuming needs, beside", err)
	}
	return nil
}

func (t *target) checkOpen(ctx context.Context) error {
	switch err := t.markers.FindOne(ctx, byID(openMarker)).Err(); {
	case errors.Is(err, driver.ErrNoDocuments):
		return fmt.Errorf("%w: the run has ended, a later one has replaced %s, or the collection %s was dropped", haul.ErrSuperseded, t.name(), t.markers.Name())
	case err != nil:
		return t.fail("read the markers of", err)
	}
	return nil
}

// FindCommit trusts only the marker, which a failover cannot keep without the documents before it.
func (t *target) FindCommit(ctx context.Context, task haul.Task, _ *haul.Commit) (*haul.Commit, error) {
	var m marker
	switch err := t.markers.FindOne(ctx, byID(task.Split.Index)).Decode(&m); {
	case errors.Is(err, driver.ErrNoDocuments):
		return nil, nil
	case err != nil:
		return nil, t.fail("read the markers of", err)
	case m.Version > formatVersion || m.Summary == "":
		return nil, table.CheckVersion("marker", m.Version, formatVersion)
	}
	kept, err := json.Marshal(receipt{formatVersion, m.Kept})
	return &haul.Commit{Receipt: kept, Summary: json.RawMessage(m.Summary)}, err
}

func (t *target) Forget(ctx context.Context, load haul.Load) error {
	if err := t.markers.Drop(ctx); err != nil {
		return t.fail("drop the markers of", err)
	}
	if tok, _ := parseToken(load); tok.Staged != nil || load.Token == nil {
		if err := t.dropStage(ctx); !hasCode(err, codeUnauthorized) {
			return err
		}
	}
	return nil
}

// deleteUncommitted deletes what attempts that did not commit have left, even in writes that arrived late.
func (t *target) deleteUncommitted(ctx context.Context, load haul.Load) error {
	if !load.Resumable {
		return nil
	}
	var markers []marker
	cursor, err := t.markers.Find(ctx, bson.D{}, options.Find().SetProjection(bson.D{{Key: "summary", Value: 0}}))
	if err == nil {
		err = cursor.All(ctx, &markers)
	}
	if err != nil {
		return t.fail("read the markers of", err)
	}
	for _, m := range markers {
		if err := table.CheckVersion("marker", m.Version, formatVersion); err != nil {
			return err
		}
		if err := t.erase(ctx, slices.DeleteFunc(m.Series, func(s series) bool { return slices.Contains(m.Kept, s) })); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) erase(ctx context.Context, stale []series) error {
	if len(stale) == 0 {
		return nil
	}
	if _, err := t.collection.DeleteMany(ctx, within(stale)); err != nil {
		return t.fail("delete an unfinished split's documents from", err)
	}
	return nil
}

// acquireMarker takes the split's marker over, and deletes the documents whose _id earlier attempts made.
func (s *sink) acquireMarker(ctx context.Context) error {
	owner := bson.NewObjectID()
	s.owned = append(byID(s.task.Split.Index), bson.E{Key: "owner", Value: owner})
	var before marker
	err := s.markers.FindOneAndUpdate(ctx, append(byID(s.task.Split.Index), bson.E{Key: "summary", Value: nil}),
		bson.D{{Key: "$set", Value: bson.D{{Key: "version", Value: formatVersion}, {Key: "owner", Value: owner}}}},
		options.FindOneAndUpdate().SetUpsert(true)).Decode(&before)
	s.redo = err == nil
	switch {
	case hasCode(err, codeDuplicateKey):
		return errSuperseded
	case err != nil && !errors.Is(err, driver.ErrNoDocuments):
		return s.fail("mark a split of", err)
	}
	if err := s.checkOpen(ctx); errors.Is(err, haul.ErrSuperseded) {
		return errors.Join(err, s.markers.Drop(ctx)) // the upsert has made the collection anew
	} else if err != nil {
		return err
	}
	return s.erase(ctx, before.Series)
}

// updateMarker updates the marker, if this attempt still owns it.
func (s *sink) updateMarker(ctx context.Context, operator string, fields bson.D) error {
	result, err := s.markers.UpdateOne(ctx, s.owned, bson.D{{Key: operator, Value: fields}})
	switch {
	case err != nil:
		return s.fail("mark a split of", err)
	case result.MatchedCount == 0:
		return s.undo(ctx)
	}
	return nil
}

// confirm fails if this attempt no longer owns its split.
func (s *sink) confirm(ctx context.Context) error {
	if !s.task.Resumable {
		return nil
	}
	switch err := s.markers.FindOne(ctx, s.owned, options.FindOne().SetProjection(idIndex)).Err(); {
	case errors.Is(err, driver.ErrNoDocuments):
		return s.undo(ctx)
	case err != nil:
		return s.fail("read the markers of", err)
	}
	return nil
}

// undo deletes this attempt's documents, since nobody else may come after it.
func (s *sink) undo(ctx context.Context) error {
	return errors.Join(errSuperseded, s.erase(ctx, s.ids.series))
}

func (s *sink) Commit(ctx context.Context) (haul.Receipt, error) {
	if s.task.Resumable {
		summary, err := s.task.Seal()
		if err != nil {
			return nil, err
		}
		s.committing = true
		err = s.updateMarker(ctx, "$set", bson.D{{Key: "summary", Value: string(summary)}, {Key: "kept", Value: s.ids.series}})
		if errors.Is(err, errSuperseded) {
			return nil, err
		} else if err != nil {
			return nil, haul.OutcomeUnknown(err)
		}
	}
	return json.Marshal(receipt{formatVersion, s.ids.series})
}

// dropOwnDuplicates returns the refusals without the duplicates that an earlier attempt stored just as they are.
func (s *sink) dropOwnDuplicates(ctx context.Context, models []driver.WriteModel, refusals []driver.BulkWriteError) ([]driver.BulkWriteError, error) {
	document := func(r driver.BulkWriteError) bson.Raw {
		return models[r.Index].(*driver.InsertOneModel).Document.(bson.Raw)
	}
	var ids bson.A
	for _, r := range refusals {
		if r.Code == codeDuplicateKey {
			ids = append(ids, document(r).Lookup("_id"))
		}
	}
	if len(ids) == 0 {
		return refusals, nil
	}
	stored := map[string][]byte{}
	cursor, err := s.collection.Find(ctx, byID(bson.D{{Key: "$in", Value: ids}}))
	if err == nil {
		defer cleanUp(ctx, cursor.Close)
		for cursor.Next(ctx) {
			stored[string(cursor.Current.Lookup("_id").Value)] = slices.Clone(cursor.Current)
		}
		err = cursor.Err()
	}
	if err != nil {
		return nil, s.fail("look up duplicates in", err)
	}
	return slices.DeleteFunc(refusals, func(r driver.BulkWriteError) bool {
		return r.Code == codeDuplicateKey && bytes.Equal(stored[string(document(r).Lookup("_id").Value)], appendOrdered(nil, document(r), true))
	}), nil
}

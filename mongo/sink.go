package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
)

// commandBytes and commandRows keep a bulk write within one message, so that it has one outcome.
const (
	commandBytes = 4 << 20
	commandRows  = 100_000
)

// storeTries lets a mirror's document meet others in several unique indexes.
const storeTries = 4

// sink holds nothing back: when Write returns, the server has acknowledged or refused each record.
type sink struct {
	*target
	encoder *encoder
	task    haul.Task
	// spellsKeys says that a key finds only a document with the same text.
	spellsKeys bool
	guard      *keyGuard // nil as a rule

	// Only in a load that is resumed or verified.
	needsID    bool // documents are looked up by the _id that they come with
	ids        idMaker
	listed     int    // how many series the marker has
	owned      bson.D // matches the marker while it is this attempt's
	redo       bool   // an earlier attempt may have written
	committing bool   // the documents may count, even if the marker is gone

	buffer  []byte
	models  []driver.WriteModel
	records []haul.Record // those of the models
}

func (s *sink) Write(ctx context.Context, batch []haul.Record) error {
	defer s.encoder.report(s.task)
	for _, record := range batch {
		if err := s.add(record); err != nil {
			if err := s.task.Reject(record, err); err != nil {
				return err
			}
		} else if rows := len(s.models); rows == s.config.BatchRows || rows == commandRows || len(s.buffer) >= commandBytes {
			if err := s.send(ctx); err != nil {
				return err
			}
		}
	}
	return s.send(ctx)
}

func (s *sink) add(record haul.Record) error {
	buffer, err := s.encoder.appendDocument(s.buffer, record)
	if err != nil {
		return err
	}
	if s.config.Mode == Insert && (s.task.Resumable || s.task.Verify) && bsoncore.Document(buffer[len(s.buffer):]).Lookup("_id").Type == 0 {
		buffer = s.ids.insert(buffer, len(s.buffer))
	}
	document := bson.Raw(buffer[len(s.buffer):])
	var model driver.WriteModel
	if s.config.Mode == Replace {
		if buffer, err = s.encoder.appendFilter(buffer, document); err != nil {
			return err
		}
		filter := bson.Raw(buffer[len(s.buffer)+len(document):])
		replace := &driver.ReplaceOneModel{Filter: filter, Replacement: document, Upsert: new(true)}
		model = replace
		if s.spellsKeys {
			replace.Filter = spelled(filter, document, s.encoder.keys)
		}
		if s.mode == Update && !s.encoder.whole() {
			model = &driver.UpdateOneModel{Filter: replace.Filter, Update: s.encoder.setting(document), Upsert: new(true)}
		}
	} else {
		model = &driver.InsertOneModel{Document: document}
	}
	if s.guard != nil {
		s.guard.add(record, document)
	}
	s.buffer, s.models, s.records = buffer, append(s.models, model), append(s.records, record)
	return nil
}

func (s *sink) send(ctx context.Context) error {
	models, records := s.models, s.records
	s.buffer, s.models, s.records = s.buffer[:0], models[:0], records[:0]
	if len(models) == 0 {
		return nil
	}
	if s.needsID && len(s.ids.series) > 0 {
		return errNoID
	}
	if s.guard != nil {
		if err := s.guard.check(ctx); err != nil {
			return err
		}
	}
	if fresh := s.ids.series[s.listed:]; s.task.Resumable && len(fresh) > 0 {
		if err := s.updateMarker(ctx, "$addToSet", bson.D{{Key: "series", Value: bson.D{{Key: "$each", Value: fresh}}}}); err != nil {
			return err
		}
		s.listed += len(fresh)
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	return s.store(ctx, models, records, storeTries)
}

func (s *sink) store(ctx context.Context, models []driver.WriteModel, records []haul.Record, tries int) error {
	var result *driver.BulkWriteResult
	err := s.supervise(ctx, func(ctx context.Context) (err error) {
		result, err = s.collection.BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
		return err
	})
	failed, partly := errors.AsType[driver.BulkWriteException](err)
	switch {
	case err != nil && !partly:
		return s.fail("write to", err)
	case failed.WriteConcernError != nil:
		return s.fail("write to", fmt.Errorf("the write concern was not met, so documents that show now may not last: %w",
			driver.WriteException{WriteConcernError: failed.WriteConcernError}))
	case !result.Acknowledged:
		return errUnacknowledged
	}
	for _, refusal := range failed.WriteErrors {
		if !slices.Contains(documentCodes, refusal.Code) {
			return s.fail("write to", refusal.WriteError)
		}
	}
	stored := result.InsertedCount + result.MatchedCount + result.UpsertedCount
	if stored+int64(len(failed.WriteErrors)) != int64(len(models)) {
		return fmt.Errorf("write to %s: of %d documents, the server stored %d and refused %d", s.name(), len(models), stored, len(failed.WriteErrors))
	}
	refusals := failed.WriteErrors
	if tries > 1 {
		if room, err := s.displace(ctx, refusals); err != nil {
			return err
		} else if room { // replacing the others again does no harm
			return s.store(ctx, models, records, tries-1)
		}
	}
	if s.redo && s.config.Mode == Insert {
		if refusals, err = s.dropOwnDuplicates(ctx, models, refusals); err != nil {
			return err
		}
	}
	for _, refusal := range refusals {
		if err := s.task.Reject(records[refusal.Index], haul.BadRow(blame(refusal.WriteError), s.advise(refusal.WriteError))); err != nil {
			return err
		}
	}
	return nil
}

// advise explains a duplicate in a unique index with a field that is not written, as when the source has dropped it.
func (s *sink) advise(refusal driver.WriteError) error {
	index, _ := refusal.Raw.Lookup("keyPattern").DocumentOK()
	for name := range elements(index) {
		if field := string(name); field != "_id" && !slices.ContainsFunc(s.encoder.fields, func(f Field) bool { return f.supplies(field) }) {
			pattern, _ := appendJSON(nil, bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: index}, false)
			return fmt.Errorf("%w; the source has no %s, and to a unique index two missing fields are equal: run dropIndex(%s) on %s", refusal, field, pattern, s.name())
		}
	}
	return refusal
}

// blame names the one field that a unique index or a validator found fault with, if the server tells.
func blame(refusal driver.WriteError) string {
	if index, ok := refusal.Raw.Lookup("keyPattern").DocumentOK(); ok {
		if fields, err := index.Elements(); err == nil && len(fields) == 1 {
			return fields[0].Key()
		}
	}
	name, _ := refusal.Raw.Lookup("errInfo", "details", "schemaRulesNotSatisfied", "0", "propertiesNotSatisfied", "0", "propertyName").StringValueOK()
	return name
}

// Abort leaves the documents to the next attempt, unless that has come already.
func (s *sink) Abort(ctx context.Context) error {
	if len(s.ids.series) > 0 && !s.committing {
		cleanUp(ctx, s.confirm)
	}
	return nil
}

package mongo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/lease"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/record"
)

// Writer writes one document for each record, and creates the collection if there is none.
// Unless the load is a [Refresh], documents show as they arrive, and stay if the run fails.
type Writer struct {
	// URI, the login, Timeout and Client are as in [Reader]. The write concern is the URI's or the
	// client's, or else a cluster's default. A standalone server is asked to journal each write.
	URI                          string
	User, Password, AuthDatabase string
	Timeout                      time.Duration
	Client                       *driver.Client

	// Database defaults to the one in the URI's path.
	Database, Collection string
	// Columns has a field for each column of the source, in order. By default they keep their names; see also [AllFields].
	Columns []Field
	Mode    Mode
	// Key names the fields by which a document is found. The default is _id, or for [Update] and [Mirror]
	// the source's primary key if no _id is written.
	// Unless a unique index backs them, one worker writes, since two could both insert one key.
	Key []string
	// Drop drops the collection, with its indexes, before the first write.
	Drop bool
	// Delete, if it is not nil, deletes the documents that match before the first write.
	// An empty bson.D matches all. Like Drop, it keeps other such runs out until the end.
	Delete bson.D
	// InPlace runs Drop, or a Delete of all, as it is written. By default such a load is a [Refresh] where that is safe.
	InPlace bool
	// CreateTable gives a missing collection the source's keys and indexes, and with whole documents its options too.
	CreateTable bool
	// BatchRows caps the documents in one command. The default is as many as the reader hands over.
	BatchRows int
	// Lenient changes and counts some values that are otherwise bad rows, or stored as they are:
	// a time is cut to milliseconds, and empty text stays text whatever the field's type. For a field
	// with a Separator, NULL becomes an empty array and empty items at the end are dropped.
	Lenient bool
	// Exact leaves of Lenient only what changes no value: empty text stays text. Unlike turning
	// Lenient off, it lets an unfinished run resume.
	Exact bool

	keepEmpty bool
	all       bool // Columns was AllFields
}

// Field says how a column is stored. NULL is stored as null.
type Field struct {
	// Name is a field, or a path such as "address.city" that makes sub-documents. [WholeDocument]
	// is for an only column that holds the document as JSON.
	Name string
	// Type is what values are converted to: TypeString, TypeInt32, TypeInt64, TypeDouble,
	// TypeDecimal128, TypeBoolean, TypeDateTime, TypeBinary or TypeObjectID of package bson.
	// By default it follows each value's kind.
	Type bson.Type
	// KeepText stores a string as it is, whatever the Type, and counts it.
	KeepText bool
	// Separator splits text into an array, whose items have the Type.
	Separator string
	// JSON parses text as [ParseQuery] does, into a sub-document, an array or any other value.
	JSON bool

	// unquote is for a JSON field whose source is another collection, where a string still holds JSON to parse.
	unquote bool
	// plain stores a verbatim value as it would be if it were not.
	plain bool
	// shadow is for a column that repeats a part of the whole document, and is not stored beside it.
	shadow bool
	// literal is for a name whose dots make no path.
	literal bool
	// source is where a JSON field's values come from.
	source record.Native
}

func (w Writer) fieldNames() (names []string) {
	for _, f := range w.Columns {
		names = append(names, f.Name)
	}
	return names
}

// Mode says what becomes of the old documents, or of a record whose key the collection already has.
type Mode = table.Mode

// The modes.
const (
	// Insert makes it a bad row, if a unique index says so.
	Insert = table.Insert
	// Replace puts it in the place of the whole stored document. A split can then be redone.
	Replace = table.Replace
	// Update sets its fields in the stored document, and leaves the others. A whole document replaces it.
	Update = table.Update
	// Refresh loads a new collection like the old, and puts it in its place at one moment.
	Refresh = table.Refresh
	// Mirror replaces the documents that differ, and deletes those that the source lacks. With no key it is Refresh.
	Mirror = table.Mirror
)

var (
	_ haul.Writer           = Writer{}
	_ haul.WriterStarter    = Writer{}
	_ haul.Checker          = (*target)(nil)
	_ haul.Publisher        = (*target)(nil)
	_ connector.Targeter    = (*target)(nil)
	_ connector.Switcher    = (*target)(nil)
	_ connector.Mirrorer    = (*target)(nil)
	_ haul.Resumer          = (*target)(nil)
	_ haul.Verifier         = (*target)(nil)
	_ haul.KeyFinder        = (*target)(nil)
	_ haul.WriterWithTraits = (*target)(nil)
)

// Open fails: the writer that [Writer.StartWriter] returns does the work.
func (Writer) Open(context.Context, haul.Task) (haul.Sink, error) { return nil, oneshot.ErrNotStarted }

// StartWriter implements [haul.WriterStarter].
func (w Writer) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	if err := w.Mode.Check(Insert, Replace, Update, Refresh, Mirror); err != nil {
		return nil, err
	}
	switch {
	case (w.Mode == Insert || w.Mode == Refresh) && len(w.Key) > 0:
		return nil, errors.New("a Key is only for the modes Replace, Update and Mirror")
	case (w.Mode == Refresh || w.Mode == Mirror) && (w.Drop || w.Delete != nil || w.InPlace):
		return nil, fmt.Errorf("the mode %s removes the old documents by itself: leave out preSql and inPlace (in Go, Drop, Delete and InPlace)", w.Mode)
	case w.Drop && w.Delete != nil:
		return nil, errors.New("either Drop or Delete may be set, not both")
	case w.BatchRows < 0:
		return nil, errors.New("the batch size is negative")
	case w.Mode == Replace && len(w.Key) == 0:
		w.Key = []string{"_id"}
	}
	if len(w.Columns) == 1 && w.Columns[0] == (Field{Name: AllFields}) {
		w.Columns, w.all = nil, true
	}
	c, err := address{w.URI, w.User, w.Password, w.AuthDatabase, w.Timeout, w.Client, w.Database, w.Collection}.connect(ctx)
	if err != nil {
		return nil, err
	}
	durable, err := c.durable(ctx)
	if err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	c.collection, c.member = c.collection.Clone(durable), readpref.Primary()
	namesakes{c.name()}.in(env).Store(c, nil)
	upserts := w.Mode == Replace || w.Mode == Update
	t := &target{
		connection: c, config: w, mode: w.Mode, env: env, durable: durable, patience: lease.Patience,
		traits:   haul.WriterTraits{Idempotent: upserts, Keyed: upserts, Creates: w.CreateTable},
		lackedID: new(atomic.Bool), storedKeys: new(storedKeys), verdict: new(verdict),
	}
	t.config.Mode = Replace
	if w.Mode == Insert || w.Mode == Refresh {
		t.config.Mode = Insert
	}
	t.markers = t.beside(markersPrefix + env.RunID)
	env.Shared(ownMarkers{t.markers.Name()}, true)
	if t.traits.Identity, err = t.identify(); err == nil {
		t.scope, err = spellScope(w)
	}
	t.config.Lenient, t.config.keepEmpty = w.Lenient && !w.Exact, w.Lenient
	switch {
	case err != nil:
	case c.kind == "view":
		err = fmt.Errorf("%s is a view, which cannot be written to", c.name())
	case t.config.Mode == Replace:
		err = t.inspectKey(ctx, env.Logger)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	return t, nil
}

// target is the Writer of one run.
type target struct {
	*connection
	// config has the mode in which each document is written, Insert or Replace, and mode is the job's.
	config  Writer
	mode    Mode
	env     haul.Env
	traits  haul.WriterTraits
	markers *driver.Collection
	durable *options.CollectionOptionsBuilder
	// scope is the filter of the documents that are deleted, unless that is all or none.
	scope    string
	patience time.Duration
	// collated says that the collection may take different texts for one key.
	collated bool
	// lackedID says that a whole document with no _id was seen in the source of a comparison.
	lackedID *atomic.Bool
	// borrowsKey says that the key is the source's primary key.
	borrowsKey bool

	storedKeys *storedKeys
	verdict    *verdict
}

func (t *target) WriterTraits() haul.WriterTraits { return t.traits }

// inspectKey finds how the server compares keys, and allows parallel sinks only if it keeps them unique.
func (t *target) inspectKey(ctx context.Context, log *slog.Logger) error {
	var indexes []index
	if !t.config.Drop {
		s, err := t.settingsOf(ctx, t.collection.Name())
		if err != nil {
			return err
		}
		t.collated = s == nil || s.Collation != nil
		if indexes, err = t.indexes(ctx); err != nil && !hasCode(err, codeUnauthorized) {
			return err
		}
	}
	if len(t.config.Key) == 0 || slices.Contains(t.config.Key, "_id") { // no two of the source's rows have one primary key
		return nil
	}
	outsideKey := func(field bson.E) bool { return !slices.Contains(t.config.Key, field.Key) }
	advice := "the key has no index, so one worker writes and each document costs a scan of the collection"
	for _, index := range indexes {
		if index.Unique && index.Partial == nil && !slices.ContainsFunc(index.Key, outsideKey) {
			return nil
		} else if !outsideKey(index.Key[0]) {
			advice = "the key has no unique index, so one worker writes"
		}
	}
	log.Warn(advice, "collection", t.name(), "key", t.config.Key)
	t.traits.MaxSinks = 1
	return nil
}

func (t *target) Check(ctx context.Context, load haul.Load) error {
	t = t.keyed(load)
	if t.mode == Update && t.config.Mode == Insert && len(load.Schema) > 0 {
		return errNoKey
	}
	if t.mode == Mirror && t.kind == "timeseries" {
		return fmt.Errorf("%s is a time series, whose documents cannot be replaced, and so cannot be mirrored", t.name())
	}
	if _, err := t.stages(ctx, load); err != nil {
		return err
	}
	if t.borrowsKey && t.kind == "collection" && !t.config.Drop {
		indexes, err := t.indexes(ctx)
		if err == nil && !slices.ContainsFunc(indexes, func(i index) bool { return slices.Contains(t.config.Key, i.Key[0].Key) }) {
			t.env.Logger.Warn("the key has no index, so each document costs a scan of the collection", "collection", t.name(), "key", t.config.Key)
		}
	}
	if t.kind == "timeseries" && !t.config.Drop && (load.Resumable || load.Verify) {
		return fmt.Errorf("%s is a time series, which has no index of _id, so a load into it can be neither resumed nor verified: run without these", t.name())
	}
	if load.Verify {
		if _, err := t.isEmpty(ctx); err != nil {
			return err
		}
	}
	e, err := newEncoder(t.config, load.Schema, t.env)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(e.fields, func(f Field) bool { return f.literal }); at >= 0 && t.mode == Update {
		return fmt.Errorf("an update would take the name %q for a path: list the writer's columns, with another name for it, or use another mode", e.fields[at].Name)
	}
	return t.checkKeyTypes(ctx, load, e)
}

func (t *target) Prepare(ctx context.Context, load haul.Load) (_ json.RawMessage, err error) {
	t = t.keyed(load)
	load.Token = nil
	stages, err := t.stages(ctx, load)
	if err != nil {
		return nil, err
	}
	if load.Resumable {
		if err := t.openMarkers(ctx); err != nil {
			return nil, err
		}
	}
	if stages {
		staged, err := t.prepareStage(ctx, load)
		if err != nil {
			return nil, err
		}
		return json.Marshal(token{Version: stagedVersion, Empty: true, Staged: staged})
	}
	if err := t.prepareInPlace(ctx, load); err != nil {
		return nil, err
	}
	tok := token{Version: formatVersion}
	if load.Verify {
		if tok.Empty, err = t.isEmpty(ctx); err != nil {
			return nil, err
		}
	}
	return json.Marshal(tok)
}

func (t *target) prepareInPlace(ctx context.Context, load haul.Load) (err error) {
	if t.onlyEmpties() || t.mode == Mirror {
		err = t.dropStages(ctx)
	}
	if err == nil && (t.replaces() || t.mode == Mirror) {
		err = t.fence(ctx)
	}
	if err == nil && t.replaces() {
		err = t.empty(ctx)
	}
	if err != nil || t.kind != "" && !t.config.Drop || !t.config.CreateTable && !t.borrowsKey {
		return err
	}
	d, err := t.newDefinition(load)
	if err != nil {
		return err
	}
	return t.create(ctx, d)
}

func (t *target) empty(ctx context.Context) error {
	verb, remove := "drop", func(ctx context.Context) error { return t.collection.Drop(ctx) }
	if !t.config.Drop {
		verb, remove = "delete from", func(ctx context.Context) error {
			_, err := t.collection.DeleteMany(ctx, t.config.Delete)
			return err
		}
	}
	if err := t.supervise(ctx, remove); err != nil {
		return t.fail(verb, err)
	}
	return nil
}

func (t *target) Publish(ctx context.Context, load haul.Load, receipts []haul.Receipt) error {
	if tok, err := parseToken(load); err != nil || tok.Staged != nil {
		return err
	}
	return t.settle(ctx, load, receipts)
}

// settle leaves only the documents of the attempts that have committed.
func (t *target) settle(ctx context.Context, load haul.Load, receipts []haul.Receipt) error {
	for _, text := range receipts {
		if _, err := table.Decode[receipt]("receipt", text, formatVersion); err != nil {
			return err
		}
	}
	if load.Resumable {
		if err := t.checkOpen(ctx); err != nil {
			return err
		}
	}
	return t.deleteUncommitted(ctx, load)
}

func (t *target) Rollback(ctx context.Context, load haul.Load) error {
	if tok, err := parseToken(load); err == nil && tok.Staged != nil {
		return t.dropStage(ctx)
	}
	return t.deleteUncommitted(ctx, load)
}

func (t *target) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	t = t.keyed(task.Load)
	e, err := newEncoder(t.config, task.Schema, task.Env)
	if err != nil {
		return nil, err
	}
	tok, err := parseToken(task.Load)
	if err != nil {
		return nil, err
	}
	if tok.Staged != nil {
		stage, err := t.holder(ctx, tok)
		if err == nil && stage == t {
			err = errSuperseded
		}
		if err != nil {
			return nil, err
		}
		t = stage
	}
	s := &sink{target: t, encoder: e, task: task, needsID: task.Verify && !tok.Empty && e.whole()}
	s.spellsKeys = t.mustSpellKeys(task.Schema, e.fields)
	if s.guard, err = t.newKeyGuard(ctx, task.Load); err != nil {
		return nil, err
	}
	if task.Resumable {
		if err := s.acquireMarker(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

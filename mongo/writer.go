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
// Documents show as they arrive, and stay if the run fails.
type Writer struct {
	// URI, the login, Timeout and Client are as in [Reader]. The write concern is the URI's or the
	// client's, or else a cluster's default. A standalone server is asked to journal each write.
	URI                          string
	User, Password, AuthDatabase string
	Timeout                      time.Duration
	Client                       *driver.Client

	// Database defaults to the one in the URI's path.
	Database, Collection string
	// Columns has a field for each column of the source, in order. By default they keep their names.
	Columns []Field
	Mode    Mode
	// Key names the fields by which [Replace] finds a document. The default is _id.
	// Unless a unique index backs them, one worker writes, since two could both insert one key.
	Key []string
	// Drop drops the collection, with its indexes, before the first write.
	Drop bool
	// Delete, if it is not nil, deletes the documents that match before the first write.
	// An empty bson.D matches all. Like Drop, it keeps other such runs out until the end.
	Delete bson.D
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
	// source is where a JSON field's values come from.
	source record.Native
}

func (w Writer) fieldNames() (names []string) {
	for _, f := range w.Columns {
		names = append(names, f.Name)
	}
	return names
}

// Mode says what becomes of a record whose key the collection already has.
type Mode = table.Mode

// The modes.
const (
	// Insert makes it a bad row, if a unique index says so.
	Insert = table.Insert
	// Replace puts it in the place of the whole stored document. A split can then be redone.
	Replace = table.Replace
)

var (
	_ haul.Writer           = Writer{}
	_ haul.WriterStarter    = Writer{}
	_ haul.Checker          = (*target)(nil)
	_ haul.Publisher        = (*target)(nil)
	_ connector.Targeter    = (*target)(nil)
	_ haul.Resumer          = (*target)(nil)
	_ haul.Verifier         = (*target)(nil)
	_ haul.KeyFinder        = (*target)(nil)
	_ haul.WriterWithTraits = (*target)(nil)
)

// Open fails: the writer that [Writer.StartWriter] returns does the work.
func (Writer) Open(context.Context, haul.Task) (haul.Sink, error) { return nil, oneshot.ErrNotStarted }

// StartWriter implements [haul.WriterStarter].
func (w Writer) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	if err := w.Mode.Check(Insert, Replace); err != nil {
		return nil, err
	}
	switch {
	case w.Mode == Insert && len(w.Key) > 0:
		return nil, errors.New("a Key is only for the mode Replace")
	case w.Drop && w.Delete != nil:
		return nil, errors.New("either Drop or Delete may be set, not both")
	case w.BatchRows < 0:
		return nil, errors.New("the batch size is negative")
	case w.Mode == Replace && len(w.Key) == 0:
		w.Key = []string{"_id"}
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
	t := &target{
		connection: c, config: w, env: env, durable: durable, patience: lease.Patience,
		traits: haul.WriterTraits{Idempotent: w.Mode == Replace, Keyed: w.Mode == Replace},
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
	case w.Mode == Replace:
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
	config  Writer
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
	lackedID atomic.Bool

	storedKeys storedKeys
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
	if slices.Contains(t.config.Key, "_id") {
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
	if t.kind == "timeseries" && !t.config.Drop && (load.Resumable || load.Verify) {
		return fmt.Errorf("%s is a time series, which has no index of _id, so a load into it can be neither resumed nor verified: run without these", t.name())
	}
	if load.Verify {
		if _, err := t.isEmpty(ctx); err != nil {
			return err
		}
	}
	_, err := newEncoder(t.config, load.Schema, t.env)
	return err
}

func (t *target) Prepare(ctx context.Context, load haul.Load) (_ json.RawMessage, err error) {
	if load.Resumable {
		if err := t.openMarkers(ctx); err != nil {
			return nil, err
		}
	}
	if t.replaces() {
		if err := t.empty(ctx); err != nil {
			return nil, err
		}
	}
	tok := token{Version: formatVersion}
	if load.Verify {
		if tok.Empty, err = t.isEmpty(ctx); err != nil {
			return nil, err
		}
	}
	return json.Marshal(tok)
}

func (t *target) empty(ctx context.Context) error {
	if err := t.fence(ctx); err != nil {
		return err
	}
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
	return t.deleteUncommitted(ctx, load)
}

func (t *target) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	e, err := newEncoder(t.config, task.Schema, task.Env)
	if err != nil {
		return nil, err
	}
	tok, err := parseToken(task.Load)
	if err != nil {
		return nil, err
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

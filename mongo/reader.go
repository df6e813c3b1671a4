package mongo

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/record"
)

// Reader reads a collection or a view. Several workers share a collection by ranges of _id.
// On a replica set they read one moment, for as long as the server keeps it. It needs only the privilege to find.
type Reader struct {
	// URI is a connection string, which also sets TLS, the replica set and the read preference.
	// Its scheme may be left out: "db1:27017,db2:27017".
	URI string
	// User, Password and AuthDatabase take the place of the URI's. If neither names the database in
	// which the user was created, it is the one in the URI's path, or else admin.
	User, Password, AuthDatabase string
	// Timeout bounds connecting, and finding a server. The default is 10 seconds.
	Timeout time.Duration
	// Client is used instead of URI and the login, and stays open.
	Client *driver.Client

	// Database defaults to the one in the URI's path.
	Database, Collection string
	// Columns defaults to [WholeDocument] in canonical form, which a [Writer] stores unchanged.
	Columns []Column
	// Where keeps only the documents that match; see also [ParseQuery].
	Where bson.D
	// Lenient joins an array even if an item contains the separator, and counts such items.
	// Otherwise the row is bad, since it could not be taken apart again.
	Lenient bool
	// Exact overrides Lenient. Unlike turning that off, it lets an unfinished run resume, and keeps an increment's watermark.
	Exact bool
}

// Column is a field to read. A document that lacks it gives NULL.
type Column struct {
	// Name is a field, a path such as "address.city" or "items.0.price", [WholeDocument] or [AllFields].
	// A path through an array with no position, "items.price", gives an array.
	Name string
	// Kind is what every value is converted to. By default each keeps the kind that it is stored
	// as. A target that takes its types from the schema, such as an ORC file, needs a Kind, and
	// for a decimal also Precision and Scale.
	Kind             haul.Kind
	Precision, Scale int
	// Declared converts nothing. It gives a column with no Kind its type in a table that a writer creates.
	Declared haul.Kind
	// Separator joins the items of an array. Without one, an array is JSON, as a sub-document is.
	Separator string
	// Canonical asks for canonical Extended JSON, which unlike the relaxed form tells a 32-bit
	// integer from a 64-bit one.
	Canonical bool
	// DoubleAsDecimal reads a finite double as its shortest decimal, whose text has no exponent.
	DoubleAsDecimal bool
}

var (
	_ haul.Reader             = Reader{}
	_ haul.ReaderStarter      = Reader{}
	_ connector.Describer     = (*source)(nil)
	_ haul.Splitter           = (*source)(nil)
	_ connector.Sourcer       = (*source)(nil)
	_ connector.HorizonFinder = (*source)(nil)
	_ connector.VerbatimMaker = (*source)(nil)
	_ haul.MaxFinder          = (*source)(nil)
	_ haul.ReaderWithTraits   = (*source)(nil)
)

// Schema implements [haul.Reader].
func (r Reader) Schema(ctx context.Context) (haul.Schema, error) { return oneshot.Schema(ctx, r) }

// Read implements [haul.Reader].
func (r Reader) Read(ctx context.Context, s haul.Split, out haul.Emitter) error {
	return oneshot.Read(ctx, r, s, out)
}

// StartReader implements [haul.ReaderStarter]. It fails if the collection does not exist.
func (r Reader) StartReader(ctx context.Context, env haul.Env) (haul.ReadCloser, error) {
	s := &source{columns: r.Columns, where: append(bson.D{}, r.Where...), lenient: r.Lenient, zone: env.Zone, notation: env.Notation, log: env.Logger, keepAlive: keepAliveEvery}
	if len(s.columns) == 0 {
		s.columns = []Column{{Name: WholeDocument, Kind: haul.KindString, Canonical: true}}
	}
	s.columns, s.all = expandAll(s.columns)
	var err error
	if s.paths, err = newPathTree(s.columns); err != nil {
		return nil, err
	}
	s.connection, err = address{r.URI, r.User, r.Password, r.AuthDatabase, r.Timeout, r.Client, r.Database, r.Collection}.connect(ctx)
	if err != nil {
		return nil, err
	}
	if s.kind == "" {
		err = fmt.Errorf("collection %s does not exist, or this user may not read it", s.name())
	} else {
		s.identity, err = s.identify()
	}
	s.lenient = r.Lenient && !r.Exact
	if s.kind == "collection" && !env.Distributed {
		s.snapshot = &snapshot{env: env}
	}
	if err != nil {
		_ = s.Close(ctx) // it never fails
		return nil, err
	}
	s.env = env
	namesakes{s.name()}.in(env).Store(s.connection, nil)
	return s, nil
}

// source is the Reader of one run.
type source struct {
	*connection
	env       haul.Env
	columns   []Column
	paths     *pathTree
	where     bson.D
	lenient   bool
	identity  string
	zone      *time.Location
	notation  *haul.Notation
	log       *slog.Logger
	keepAlive time.Duration
	snapshot  *snapshot // nil if there can be none
	all       bool      // the columns began with AllFields
	needsID   bool      // to go on from
}

func (s *source) ReaderTraits() haul.ReaderTraits {
	held := s.snapshot != nil && s.snapshot.held()
	return haul.ReaderTraits{Replayable: true, Snapshot: held, SnapshotHeld: held, AllColumns: s.all, Identity: s.identity}
}

// Schema has the server accept the query, so that a wrong one fails before the target is touched.
func (s *source) Schema(ctx context.Context) (haul.Schema, error) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	// With a batch of no documents, the server plans the query and scans nothing.
	cursor, err := s.collection.Find(ctx, s.where, s.findOptions().SetBatchSize(0))
	if err != nil {
		return nil, s.fail("query", err)
	}
	cleanUp(ctx, cursor.Close)

	schema := make(haul.Schema, len(s.columns))
	for i, c := range s.columns {
		schema[i] = haul.Column{Name: c.Name, Kind: c.Kind, Declared: c.Declared, Precision: c.Precision, Scale: c.Scale}
		if c.Kind == haul.KindNull && c.Separator == "" {
			schema[i].Native = record.Native{Store: store, Type: anyType}
		} else if c.Kind == haul.KindLong && c.Separator == "" {
			schema[i].Native = record.Native{Store: store, Type: longType}
		}
		if c.Name == "_id" && s.kind == "collection" {
			schema[i].Unique = 1 // not a Key, which a table would take over, since 1 and "1" may be read alike
			if err := s.describeIDs(ctx, &schema[i]); err != nil {
				return nil, s.fail("query", err)
			}
		}
		if c.Scale == 0 && (c.Kind == haul.KindInstant || c.Kind == haul.KindDateTime) {
			schema[i].Scale = 3
		}
	}
	if s.all {
		describeAll(schema)
	}
	return schema, nil
}

func (s *source) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	d := newDecoder(s.columns, s.paths, s.lenient)
	d.exports = s.all
	defer d.report(out)
	for i := range s.columns {
		d.verbatim = append(d.verbatim, connector.IsVerbatim(out, i))
	}
	return s.each(ctx, split, func(document []byte) error {
		row, err := d.decode(document)
		if err != nil {
			return out.Reject(row, err)
		}
		return out.Emit(row)
	})
}

// each calls use for every document of the split.
func (s *source) each(ctx context.Context, split haul.Split, use func(document []byte) error) error {
	bounds, err := table.Decode[idRange]("split", split.Body, formatVersion)
	if err != nil {
		return err
	}
	if err := s.checkSameCollection(ctx, bounds.Collection); err != nil {
		return err
	}
	return s.narrowed(bounds.Since).readRange(ctx, bounds, use)
}

func (s *source) findOptions() *options.FindOptionsBuilder {
	opts := options.Find()
	if projection := s.paths.projection(); projection != nil {
		if s.needsID && s.paths.children["_id"] == nil {
			projection[0].Value = 1
		}
		opts.SetProjection(projection)
	}
	return opts
}

package mongo

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

var errNoID = errors.New("a whole document with no _id can be verified only in a collection that began empty")

type token struct {
	Version int `json:"version"`
	// Empty means that a load which is verified began with no documents in the collection.
	Empty bool `json:"empty,omitempty"`
	// Staged is nil for a load that writes in place.
	Staged *stagedToken `json:"staged,omitempty"`
}

func parseToken(load haul.Load) (token, error) {
	return table.Decode[token]("token", load.Token, stagedVersion)
}

func (t *target) isEmpty(ctx context.Context) (bool, error) {
	err := t.collection.FindOne(ctx, bson.D{}).Err()
	if err != nil && !errors.Is(err, driver.ErrNoDocuments) {
		return false, t.fail("verifying must read", err)
	}
	return err != nil, nil
}

// keyEncoder returns an encoder of only the fields that make up the key, and their positions.
// There are none if documents are inserted with no _id.
func (t *target) keyEncoder(load haul.Load) (_ *encoder, columns []int, err error) {
	all, err := newEncoder(t.config, load.Schema, t.env)
	if err != nil || len(load.Schema) == 0 {
		return nil, nil, err
	}
	w := Writer{Key: t.config.Key, Lenient: t.config.Lenient, keepEmpty: t.config.keepEmpty}
	if t.config.Mode == Insert {
		w.Key = []string{"_id"}
	}
	byShadow := slices.Equal(w.Key, []string{"_id"}) && slices.ContainsFunc(all.fields, func(f Field) bool { return f.shadow && f.Name == "_id" })
	for i, field := range all.fields {
		if slices.ContainsFunc(w.Key, field.supplies) && field.shadow == byShadow && (!byShadow || field.Name == "_id") {
			field.shadow = false
			w.Columns, columns = append(w.Columns, field), append(columns, i)
		}
	}
	e, err := newEncoder(w, nil, t.env)
	return e, columns, err
}

func (t *target) Comparison(_ context.Context, load haul.Load) (c haul.Comparison, err error) {
	t = t.keyed(load)
	tok, err := parseToken(load)
	if err != nil {
		return c, err
	}
	e, err := newEncoder(t.config, load.Schema, t.env)
	if err != nil {
		return c, err
	}
	for i, column := range load.Schema {
		c.Columns = append(c.Columns, t.form(e.fields[i], column))
	}
	if _, c.Key, err = t.keyEncoder(load); err != nil || len(c.Key) == 0 {
		return c, err
	}
	for _, column := range c.Key {
		if form := &c.Columns[column]; form.Label == nil && (t.mode == Mirror || t.mode == Refresh) { // it may be stored in another type
			form.Label = func(v haul.Value) haul.Value { return label(v, false) }
		}
	}
	// Rows with one key become one document when they are replaced, or inserted by a redone split.
	c.ByKey = !tok.Empty || t.config.Mode == Replace || load.Resumable && !e.whole()
	if !c.ByKey && load.Token != nil && c.Columns[c.Key[0]].Kind == haul.KindBytes {
		c.Key = nil // a range of these would tell the user nothing
	}
	return c, nil
}

// ReadBack gives only the documents whose _id the load made, if the collection had others before.
func (t *target) ReadBack(ctx context.Context, load haul.Load, receipts []haul.Receipt) (haul.Reader, error) {
	t = t.keyed(load)
	tok, err := parseToken(load)
	if err == nil && receipts != nil {
		t, err = t.holder(ctx, tok)
	}
	if err != nil {
		return nil, err
	}
	back, err := t.newReadBack(load)
	if err != nil {
		return nil, err
	}
	if receipts == nil {
		back.madeID = func([]byte) bool { return t.lackedID.Load() }
		return back, nil
	}
	var all []series
	made := map[series]bool{}
	for _, text := range receipts {
		r, err := table.Decode[receipt]("receipt", text, formatVersion)
		if err != nil {
			return nil, err
		}
		for _, s := range r.Series {
			all, made[s] = append(all, s), true
		}
	}
	back.madeID = func(id []byte) bool { return made[seriesOf(id)] }
	if !tok.Empty {
		back.where = within(all)
	}
	return back, nil
}

func (t *target) FindKeys(ctx context.Context, load haul.Load, _ int, keys []haul.Record, found func(haul.Record) error) error {
	tok, err := parseToken(load)
	if err == nil {
		t, err = t.keyed(load).holder(ctx, tok)
	}
	if err != nil {
		return err
	}
	e, _, err := t.keyEncoder(load)
	if err != nil {
		return err
	}
	back, err := t.newReadBack(load)
	if err != nil {
		return err
	}
	e.takesForms = true
	var filters bson.A
	for _, key := range keys {
		document, err := e.appendDocument(nil, key)
		if err != nil {
			continue // so it was a bad row
		}
		if t.config.Mode == Replace {
			if filter, err := e.appendFilter(nil, document); err == nil {
				filters = append(filters, bson.Raw(filter))
			}
		} else if id := bson.Raw(document).Lookup("_id"); id.Type != 0 {
			filters = append(filters, byID(bson.D{{Key: "$eq", Value: id}}))
		} else {
			return errNoID
		}
	}
	if len(filters) == 0 {
		return nil
	}
	d := newDecoder(back.columns, back.paths, false)
	return back.scan(ctx, search{filter: bson.D{{Key: "$or", Value: filters}}, opts: back.findOptions()}, func(document []byte) error {
		return found(back.record(d, document))
	})
}

// readBack reads the fields that a load wrote, in the forms in which they are compared.
type readBack struct {
	*source
	fields []Field
	// blind leaves out the _id of whole documents, and madeID those ObjectIds that were not the source's.
	blind  bool
	madeID func(id []byte) bool
	// shape, if not nil, has the only fields that a document may have. One with others shows that in the column marked.
	shape  *slot
	marked int
	// columnTypes, set with shape, has the types that each column is written in.
	columnTypes []columnType
}

func (t *target) newReadBack(load haul.Load) (*readBack, error) {
	e, err := newEncoder(t.config, load.Schema, t.env)
	if err != nil {
		return nil, err
	}
	s := &source{connection: t.connection, where: bson.D{}, log: t.env.Logger, keepAlive: keepAliveEvery, paths: new(pathTree)}
	for i, field := range e.fields {
		steps, err := field.steps()
		if err != nil {
			return nil, err
		}
		s.paths.add(i, steps)
		s.columns, s.paths.unprojected = append(s.columns, Column{Name: field.Name}), s.paths.unprojected || field.literal
	}
	back := &readBack{source: s, fields: e.fields, blind: t.blindToID(), madeID: func([]byte) bool { return false }}
	if (t.mode == Mirror || t.mode == Refresh) && e.root.children != nil {
		back.shape, s.paths.unprojected = &e.root, true
		back.marked = max(0, slices.IndexFunc(e.fields, func(f Field) bool { return !slices.ContainsFunc(t.config.Key, f.supplies) }))
		back.columnTypes = t.columnTypes(e, load.Schema)
	}
	return back, nil
}

func (r *readBack) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	d := newDecoder(r.columns, r.paths, false)
	return r.each(ctx, split, func(document []byte) error { return out.Emit(r.record(d, document)) })
}

// record leaves it to the comparison to notice a value that cannot be decoded.
func (r *readBack) record(d *decoder, document []byte) haul.Record {
	clear(d.found)
	d.text = d.text[:0]
	d.find(d.paths, bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: document})
	for i, v := range d.found {
		if !r.fields[i].comparedInBSON() {
			d.record[i], _ = d.value(v, &d.columns[i])
			continue
		}
		start := len(d.text)
		if r.fields[i].Name == WholeDocument {
			id := bsoncore.Document(document).Lookup("_id")
			d.text = appendOrdered(appendBSONHead(d.text, v.Type), document, !r.blind && (id.Type != bsoncore.TypeObjectID || !r.madeID(id.Data)))
		} else {
			d.text = append(appendBSONHead(d.text, v.Type), v.Data...)
		}
		d.record[i] = haul.Bytes(d.text[start:])
	}
	if r.shape != nil && (r.markRetyped(d) || !r.shape.fits(document, true)) {
		d.record[r.marked] = haul.Bytes(append(appendBSONHead(nil, typeMisshapen), document...))
	}
	return d.record
}

package mongo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// A staged load goes to a collection beside the target, which is then renamed to it. A rename keeps the
// UUID, by which any process can tell whether that is done, and that no late write has made the collection anew.

const stagePrefix = "haul_stage_v1_"

// stagedToken is the token's part for a staged load.
type stagedToken struct {
	UUID []byte `json:"uuid"`
	// Shape is a hash of the target's definition.
	Shape string `json:"shape"`
}

func shortHash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// stagesPrefix begins the names of all runs' staging collections for this target.
func (t *target) stagesPrefix() string { return stagePrefix + shortHash(t.collection.Name()) + "_" }

// stage returns the writer as it is for the staging collection.
func (t *target) stage() *target {
	staged := *t
	staged.connection = new(*t.connection)
	staged.collection, staged.shown = t.beside(t.stagesPrefix()+shortHash(t.env.RunID)), t.name()
	return &staged
}

// holder returns the writer for the collection that has the load's documents by now.
func (t *target) holder(ctx context.Context, tok token) (*target, error) {
	if tok.Staged == nil {
		return t, nil
	}
	for _, candidate := range []*target{t.stage(), t} {
		if uuid, err := candidate.uuid(ctx); err != nil {
			return nil, t.fail("look up", err)
		} else if bytes.Equal(uuid, tok.Staged.UUID) {
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("%w: %s, in which the documents for %s were staged, has been dropped, as a later run does",
		haul.ErrSuperseded, t.stage().collection.Name(), t.name())
}

func (t *target) prepareStage(ctx context.Context, load haul.Load) (_ *stagedToken, err error) {
	if err := t.dropStages(ctx); err != nil {
		return nil, err
	}
	d, shape, err := t.shape(ctx)
	if err == nil && (t.config.Drop || t.kind == "") {
		d, err = t.newDefinition(load)
	}
	if err != nil {
		return nil, err
	}
	stage := t.stage()
	staged := &stagedToken{Shape: shape}
	if err = stage.create(ctx, d); err == nil {
		staged.UUID, err = stage.uuid(ctx)
	}
	if err == nil && len(staged.UUID) == 0 {
		err = fmt.Errorf("the server tells no UUID of the staging collection for %s: empty it in place, with inPlace", t.name())
	}
	if err != nil {
		cleanUp(ctx, t.dropStage)
		return nil, err
	}
	return staged, nil
}

// shape is empty if the job drops the collection, and so keeps nothing of it.
func (t *target) shape(ctx context.Context) (d definition, hash string, err error) {
	if t.config.Drop {
		return d, "", nil
	}
	if d, err = t.definition(ctx); err != nil {
		return d, "", err
	}
	text, err := d.text()
	return d, shortHash(text), err
}

// dropStages drops what other runs have staged for the target. The lock shows that none of them is running.
func (t *target) dropStages(ctx context.Context) error {
	names, err := t.collectionsFrom(ctx, t.stagesPrefix())
	for i := 0; err == nil && i < len(names); i++ {
		err = t.beside(names[i]).Drop(ctx)
	}
	if err != nil {
		return t.fail("drop an earlier run's staging collection for", err)
	}
	return nil
}

func (t *target) dropStage(ctx context.Context) error {
	if err := t.stage().collection.Drop(ctx); err != nil {
		return t.fail("drop the staging collection of", err)
	}
	return nil
}

// Switch implements [connector.Switcher].
func (t *target) Switch(ctx context.Context, load haul.Load, staged connector.Staged) error {
	tok, err := parseToken(load)
	if err != nil || tok.Staged == nil {
		return err
	}
	t = t.keyed(load)
	stage, err := t.holder(ctx, tok)
	if err != nil || stage == t {
		return err
	}
	if err := stage.settle(ctx, load, staged.Receipts); err != nil {
		return err
	}
	if err := stage.checkHolds(ctx, staged.Written); err != nil {
		return err
	}
	if _, shape, err := t.shape(ctx); err != nil {
		return err
	} else if shape != tok.Staged.Shape {
		return fmt.Errorf("%w: the options or indexes of %s have changed since the run began, and would be lost", haul.ErrSuperseded, t.name())
	}
	if err := t.fence(ctx); err != nil {
		return err
	}
	g, err := t.hello(ctx, t.member)
	if err != nil {
		return err
	}
	rename := bson.D{
		{Key: "renameCollection", Value: t.collection.Database().Name() + "." + stage.collection.Name()},
		{Key: "to", Value: t.name()}, {Key: "dropTarget", Value: true},
	}
	if t.defaultConcern && g.SetName == "" && g.Router == "" {
		rename = append(rename, bson.E{Key: "writeConcern", Value: bson.D{{Key: "j", Value: true}}})
	}
	if err = t.supervise(ctx, func(ctx context.Context) error { return t.admin().RunCommand(ctx, rename).Err() }); err == nil {
		return nil
	}
	if now, _ := t.holder(ctx, tok); now == t && isPassing(err) { // only the reply was lost
		return nil
	}
	return t.fail("put the staging collection in the place of", err)
}

// checkHolds keeps a staging collection that is short or doubled from taking the target's place.
func (t *target) checkHolds(ctx context.Context, written int64) error {
	if expires, err := t.expires(ctx); err != nil || expires {
		return err
	}
	count, err := t.count(ctx, bson.D{}, math.MaxInt64)
	least := written
	if t.config.Mode != Insert {
		least = min(least, 1)
	}
	if err == nil && (count < least || count > written) {
		return fmt.Errorf("%w: %d documents were staged for %s, and %d are there: the collection is capped, the source has changed since a split was begun, or someone has written to %s",
			haul.ErrSuperseded, written, t.name(), count, t.collection.Name())
	}
	return err
}

func isOwnCollection(name string) bool {
	return strings.HasPrefix(name, stagePrefix) || lockName.MatchString(name)
}

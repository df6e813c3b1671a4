package mongo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/watch"
)

// killTimeout bounds the wait for the server to stop a command.
const killTimeout = 2 * time.Second

// supervise runs commands in a session, by which they are found on the server. It gives up on a frozen
// connection, and stops them if ctx ends: the server would go on with a write whose client has gone.
func (c *connection) supervise(ctx context.Context, do func(context.Context) error) error {
	session, err := c.collection.Database().Client().StartSession(options.Session().SetCausalConsistency(false))
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	watched, w := c.watch(ctx, session)
	defer w.Stop()
	if err = do(watched); err == nil || watched.Err() == nil {
		return err
	}
	if err := c.kill(ctx, session.ID()); err != nil {
		return haul.OutcomeUnknown(fmt.Errorf("%w, and the server may still be running the command: %s", context.Cause(watched), err.Error()))
	}
	return context.Cause(watched)
}

// watch returns the context for the session's commands.
func (c *connection) watch(ctx context.Context, session *driver.Session) (context.Context, *watch.Watch) {
	id := session.ID()
	ctx, w := watch.Start(ctx, c.askEvery, func(ctx context.Context) bool {
		if c.member.Mode() != readpref.PrimaryMode {
			return true // another member may have it; the driver notices one that is frozen as a whole
		}
		running, err := c.runs(ctx, id)
		return running || err != nil && !errors.Is(classify(err), haul.ErrRetryable)
	})
	return driver.NewSessionContext(ctx, session), w
}

// runs reports whether the server is running a command of the session. Users may see their own.
func (c *connection) runs(ctx context.Context, session bson.Raw) (bool, error) {
	cursor, err := c.admin().Aggregate(ctx, driver.Pipeline{
		{{Key: "$currentOp", Value: bson.D{}}},
		{{Key: "$match", Value: bson.D{{Key: "lsid.id", Value: session.Lookup("id")}}}},
		{{Key: "$count", Value: "commands"}},
	})
	if err != nil {
		return false, err
	}
	defer cleanUp(ctx, cursor.Close)
	return cursor.Next(ctx), cursor.Err()
}

func (c *connection) kill(ctx context.Context, session bson.Raw) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	return c.admin().RunCommand(ctx, bson.D{{Key: "killSessions", Value: bson.A{session}}}).Err()
}

func (c *connection) admin() *driver.Database {
	return c.collection.Database().Client().Database("admin")
}

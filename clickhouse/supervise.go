package clickhouse

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/internal/store/retry"
	"github.com/rowhaul/haul/internal/store/watch"
)

// killTimeout bounds the wait for the server to stop a query.
const killTimeout = 2 * time.Second

type queryID struct{}

// withID names the next query. The server refuses two with one ID at once.
func withID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, queryID{}, id)
}

// supervise runs one query. It gives up on a frozen connection, and stops a query that is left
// unfinished: over HTTP the server would go on with it.
func (c *client) supervise(ctx context.Context, do func(context.Context, *watch.Watch) (finished bool, _ error)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	id, named := ctx.Value(queryID{}).(string)
	if !named {
		id = "haul_" + rand.Text()
	}
	watched, w := watch.Start(withID(ctx, id), c.askEvery, func(ctx context.Context) bool { return c.busy(ctx, id) })
	defer w.Stop()
	finished, err := do(watched, w)
	if !finished || err != nil && watched.Err() != nil {
		c.kill(ctx, id)
	}
	return err
}

// running needs no privilege, unlike a look at system.processes.
func (c *client) running(ctx context.Context, id string) (bool, error) {
	err := c.send(withID(ctx, id), "SELECT 1", ch.Settings{"replace_running_query": 0})
	if hasCode(err, codeSameQueryID) {
		return true, nil
	}
	return false, err
}

// busy reports whether a server may be working on the query. In a cluster, that need not be the one that answers.
func (c *client) busy(ctx context.Context, id string) bool {
	if running, err := c.running(ctx, id); running || err != nil {
		return running || answered(err)
	}
	others, err := c.lookup(ctx, "SELECT 1 FROM system.clusters WHERE NOT is_local AND host_address NOT LIKE '127.%' AND host_address != '::1' LIMIT 1")
	return len(others) > 0 || answered(err)
}

func answered(err error) bool {
	_, ok := errors.AsType[*ch.Exception](err)
	return ok
}

// kill stops a query and waits for that, as far as it can in a short time.
func (c *client) kill(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	// Taking a query's ID over needs no privilege, but a read-only user may not change that setting.
	statement, as := "SELECT 1", id
	if c.profile["readonly"] == "1" {
		statement, as = "KILL QUERY WHERE query_id = "+native.QuoteString(id), ""
	}
	if c.send(withID(ctx, as), statement, ch.Settings{"replace_running_query": 1}) != nil {
		return
	}
	_ = retry.Policy{First: 20 * time.Millisecond}.Until(ctx, func() (bool, error) { // the caller has an error of its own
		running, err := c.running(ctx, id)
		return !running, err
	})
}

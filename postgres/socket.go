package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowhaul/haul/internal/store/watch"
)

// boundWaits heeds socket_timeout, a parameter of ours that pgx would pass on to the server.
func boundWaits(config *pgconn.Config) error {
	given, found := config.RuntimeParams["socket_timeout"]
	delete(config.RuntimeParams, "socket_timeout")
	seconds, err := strconv.ParseUint(given, 10, 31)
	switch {
	case found && err != nil:
		return errors.New("socket_timeout must be whole seconds")
	case seconds == 0:
		return nil
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &boundedConn{Conn: conn, limit: time.Duration(seconds) * time.Second}
		c.idle = watch.NewIdle(c.limit, func() {
			c.silent.Store(true)
			_ = conn.Close() // the call that waits reports it
		})
		return c, nil
	}
	return nil
}

// boundedConn closes when a call waits and nothing moves in either direction. Deadlines would not
// do: pgx cancels by them, and reads all the while that it writes a COPY.
type boundedConn struct {
	net.Conn
	limit  time.Duration
	idle   *watch.Idle
	silent atomic.Bool
}

func (c *boundedConn) Read(p []byte) (int, error)  { return c.watch(c.Conn.Read, p) }
func (c *boundedConn) Write(p []byte) (int, error) { return c.watch(c.Conn.Write, p) }

func (c *boundedConn) watch(call func([]byte) (int, error), p []byte) (int, error) {
	c.idle.Begin()
	defer c.idle.End()
	n, err := call(p)
	if err != nil && c.silent.Load() {
		err = fmt.Errorf("no answer for %v: %w", c.limit, net.ErrClosed)
	}
	return n, err
}

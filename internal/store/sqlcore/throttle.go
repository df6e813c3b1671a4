package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
)

const (
	throttlePeriod = time.Second
	// rowPause is the pause after each row while a limit is passed. Reading never stops, so that neither
	// the servers nor the engine take it for a stall.
	rowPause = 10 * time.Millisecond
)

// LoadLimit is one bound on a server's load.
type LoadLimit struct {
	// DSN is the server. By default it is each one that is read.
	DSN string
	// Excess says how the bound is passed, or nothing if it is not.
	Excess func(ctx context.Context, conn *sql.Conn) (string, error)
}

type boundLimit struct {
	LoadLimit
	server *server
}

// throttle slows a reader's splits while a limit is passed, or cannot be read.
type throttle struct {
	dialect ReadDialect
	logger  *slog.Logger
	limits  []boundLimit
	others  []*server // those that are not read

	on atomic.Bool

	mu                 sync.Mutex
	lookedAt, closedAt time.Time
}

func newThrottle(dialect ReadDialect, limits []LoadLimit, sources []*server, env haul.Env) (*throttle, error) {
	g := &throttle{dialect: dialect, logger: env.Logger}
	for _, given := range limits {
		servers := sources
		if given.DSN != "" {
			other, err := openServer(env, dialect, Shard{DSN: given.DSN})
			if err != nil {
				return nil, errors.Join(fmt.Errorf("gate: %w", err), closeAll(g.others))
			}
			servers, g.others = []*server{other}, append(g.others, other)
		}
		for _, s := range servers {
			if pool := s.poolSize(); pool > 0 && pool <= env.Workers {
				return nil, errors.Join(fmt.Errorf("the gate takes a connection of its own, and the pool's %d are for the workers", pool), closeAll(g.others))
			}
			g.limits = append(g.limits, boundLimit{given, s})
		}
	}
	return g, nil
}

// measure returns an excess, if there is any.
func (g *throttle) measure(ctx context.Context) (excess string, _ error) {
	for _, boundLimit := range g.limits {
		err := within(ctx, connectTimeout, func(ctx context.Context) error {
			return boundLimit.server.with(ctx, func(conn *sql.Conn) error {
				found, err := boundLimit.Excess(ctx, conn)
				if found != "" {
					excess = boundLimit.server.name(g.dialect) + ": " + found
				}
				return err
			})
		})
		if err != nil {
			return "", fmt.Errorf("gate: %s: %w", boundLimit.server.name(g.dialect), err)
		}
	}
	return excess, nil
}

// look turns the throttle on or off, unless another split has just done so. Only a first look returns an error.
func (g *throttle) look(ctx context.Context) error {
	if len(g.limits) == 0 || !g.mu.TryLock() {
		return nil
	}
	defer g.mu.Unlock()
	if time.Since(g.lookedAt) < throttlePeriod {
		return nil
	}
	excess, err := g.measure(ctx)
	switch {
	case ctx.Err() != nil || err != nil && g.lookedAt.IsZero():
		return err
	case err != nil:
		excess = err.Error()
	}
	g.lookedAt = time.Now()
	switch closed := excess != ""; {
	case g.on.Swap(closed) == closed:
	case closed:
		g.closedAt = g.lookedAt
		g.logger.Warn("the gate slows reading", "reason", excess)
	default:
		g.logger.Info("the gate is open again", "after", g.lookedAt.Sub(g.closedAt).Round(time.Second))
	}
	return nil
}

// pass runs one split's read behind the throttle.
func (g *throttle) pass(ctx context.Context, out haul.Emitter, read func(haul.Emitter) error) error {
	if len(g.limits) == 0 {
		return read(out)
	}
	if err := g.look(ctx); err != nil {
		return err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		for step.Sleep(watching, throttlePeriod/4) == nil {
			_ = g.look(watching) // the first look is over, or another split reports its error
		}
	})
	return read(throttled{out, ctx, g})
}

type throttled struct {
	haul.Emitter
	ctx      context.Context
	throttle *throttle
}

func (g throttled) IsVerbatim(column int) bool { return connector.IsVerbatim(g.Emitter, column) }

func (g throttled) Emit(record haul.Record) error {
	if g.throttle.on.Load() {
		if err := step.Sleep(g.ctx, rowPause); err != nil {
			return err
		}
	}
	return g.Emitter.Emit(record)
}

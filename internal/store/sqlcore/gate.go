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
	"github.com/rowhaul/haul/internal/store/remote"
)

const (
	gatePeriod = time.Second
	// trickle is the pause after each row at a closed gate. Reading never stops, so that neither
	// the servers nor the engine take it for a stall.
	trickle = 10 * time.Millisecond
)

// Gauge is one bound on a server's load.
type Gauge struct {
	// DSN is the server. By default it is each one that is read.
	DSN string
	// Excess says how the bound is passed, or nothing if it is not.
	Excess func(ctx context.Context, conn *sql.Conn) (string, error)
}

type gauge struct {
	Gauge
	server *server
}

// gate slows a reader's splits while a gauge is passed, or cannot be read.
type gate struct {
	dialect ReadDialect
	logger  *slog.Logger
	gauges  []gauge
	others  []*server // those that are not read

	closed atomic.Bool

	mu                 sync.Mutex
	lookedAt, closedAt time.Time
}

func newGate(dialect ReadDialect, gauges []Gauge, sources []*server, env haul.Env) (*gate, error) {
	g := &gate{dialect: dialect, logger: env.Logger}
	for _, given := range gauges {
		servers := sources
		if given.DSN != "" {
			other, err := openServer(dialect, Shard{DSN: given.DSN})
			if err != nil {
				return nil, errors.Join(fmt.Errorf("gate: %w", err), closeAll(g.others))
			}
			servers, g.others = []*server{other}, append(g.others, other)
		}
		for _, s := range servers {
			if pool := s.poolSize(); pool > 0 && pool <= env.Workers {
				return nil, errors.Join(fmt.Errorf("the gate takes a connection of its own, and the pool's %d are for the workers", pool), closeAll(g.others))
			}
			g.gauges = append(g.gauges, gauge{given, s})
		}
	}
	return g, nil
}

// measure returns an excess, if there is any.
func (g *gate) measure(ctx context.Context) (excess string, _ error) {
	for _, gauge := range g.gauges {
		err := within(ctx, connectTimeout, func(ctx context.Context) error {
			return gauge.server.with(ctx, func(conn *sql.Conn) error {
				found, err := gauge.Excess(ctx, conn)
				if found != "" {
					excess = gauge.server.name(g.dialect) + ": " + found
				}
				return err
			})
		})
		if err != nil {
			return "", fmt.Errorf("gate: %s: %w", gauge.server.name(g.dialect), err)
		}
	}
	return excess, nil
}

// look opens or closes the gate, unless another split has just done so. Only a first look returns an error.
func (g *gate) look(ctx context.Context) error {
	if len(g.gauges) == 0 || !g.mu.TryLock() {
		return nil
	}
	defer g.mu.Unlock()
	if time.Since(g.lookedAt) < gatePeriod {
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
	case g.closed.Swap(closed) == closed:
	case closed:
		g.closedAt = g.lookedAt
		g.logger.Warn("the gate slows reading", "reason", excess)
	default:
		g.logger.Info("the gate is open again", "after", g.lookedAt.Sub(g.closedAt).Round(time.Second))
	}
	return nil
}

// pass runs one split's read behind the gate.
func (g *gate) pass(ctx context.Context, out haul.Emitter, read func(haul.Emitter) error) error {
	if len(g.gauges) == 0 {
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
		for remote.Sleep(watching, gatePeriod/4) == nil {
			_ = g.look(watching) // the first look is over, or another split reports its error
		}
	})
	return read(gated{out, ctx, g})
}

type gated struct {
	haul.Emitter
	ctx  context.Context
	gate *gate
}

func (g gated) Emit(record haul.Record) error {
	if g.gate.closed.Load() {
		if err := remote.Sleep(g.ctx, trickle); err != nil {
			return err
		}
	}
	return g.Emitter.Emit(record)
}

package sqlcore

import (
	"context"
	"database/sql"
)

// Limits is what one server lacks of what its dialect takes for granted. The zero value lacks nothing.
type Limits struct {
	// NoMoments means that each statement sees its own moment, and NoTableLocks that a [Locker] would not keep writers out.
	NoMoments, NoTableLocks bool
	// MissesTruncate means that a table which is truncated after a transaction began shows as empty in it, with no error.
	MissesTruncate bool
	// NoNamedLocks means that a [SessionLocker] cannot have its lock.
	NoNamedLocks bool
	// ShareLock takes the place of that in [MarkerSQL].
	ShareLock string
	// TransactionRows and TransactionBytes lower the bounds on a transaction.
	TransactionRows, TransactionBytes int64
}

// Limiter is a [Dialect] whose servers differ.
type Limiter interface {
	// Limits returns those of a connection that has been set up.
	Limits(conn *sql.Conn) Limits
}

type addressKey struct{}

// AddressIn tells [Dialect.SetUp] where its connection leads, so that a run need ask each server only once.
func AddressIn(ctx context.Context) Shard {
	address, _ := ctx.Value(addressKey{}).(Shard)
	return address
}

func (s *server) setUp(ctx context.Context, conn *sql.Conn) error {
	if err := s.dialect.SetUp(context.WithValue(ctx, addressKey{}, s.address()), conn); err != nil {
		return err
	}
	s.learnLimits(conn)
	return nil
}

func (s *server) learnLimits(conn *sql.Conn) {
	if limiter, ok := s.dialect.(Limiter); ok {
		s.learnt.Store(new(limiter.Limits(conn)))
	}
}

// limits are known once there has been a connection.
func (s *server) limits() Limits {
	if learnt := s.learnt.Load(); learnt != nil {
		return *learnt
	}
	return Limits{}
}

// lower returns the lower of two bounds, of which zero is none.
func lower(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
